//! The procedural macros behind `annotate-core`, which documents them.
