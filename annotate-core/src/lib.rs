//! One attribute that sends ranges to whichever profiler is attached.
