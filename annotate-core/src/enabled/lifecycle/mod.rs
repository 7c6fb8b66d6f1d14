//! The life of the library in a process: load, attach and detach, `fork`, and exit.

mod attach;
#[cfg(target_os = "linux")]
mod copies;
mod exit;
mod load;
mod pools;

pub(super) use attach::{attach_flight, attach_recorder, detach_recorder};
pub(super) use load::ensure_started;
pub(super) use pools::withdraw_gate;
