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
