//! Filters, which change the events on their way to a sink.
//!
//! A filter owns only its state. Its method `before` joins it to a sink, for one event or many.
//! With both filters, [`MinDuration`] comes first, so that it judges whole ranges and only those
//! that stay are split.

mod held;
mod min_duration;
mod thread_lanes;

pub use held::{HeldEvent, Labels};
pub use min_duration::MinDuration;
pub use thread_lanes::ThreadLanes;

use crate::model::EventSink;

/// Any filter. Its owner then carries no code of its own to drop one.
pub(crate) trait Filter: Send {
    /// Has `events` send through the filter to `sink`.
    fn send(&mut self, sink: &mut dyn EventSink, events: &mut dyn FnMut(&mut dyn EventSink));

    /// See [`MinDuration::release_old_ranges`].
    fn release(&mut self, _time: u64, _sink: &mut dyn EventSink) -> bool {
        true
    }
}

impl Filter for MinDuration {
    fn send(&mut self, sink: &mut dyn EventSink, events: &mut dyn FnMut(&mut dyn EventSink)) {
        events(&mut self.before(sink));
    }

    fn release(&mut self, time: u64, sink: &mut dyn EventSink) -> bool {
        self.release_old_ranges(time, sink)
    }
}

impl Filter for ThreadLanes {
    fn send(&mut self, sink: &mut dyn EventSink, events: &mut dyn FnMut(&mut dyn EventSink)) {
        events(&mut self.before(sink));
    }
}
