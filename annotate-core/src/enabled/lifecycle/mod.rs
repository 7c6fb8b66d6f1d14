//! The life of the library in a process: load, attach and detach, `fork`, and exit.

mod attach;
#[cfg(target_os = "linux")]
mod copies;
mod exit;
mod load;
mod pools;

pub(super) use attach::{attach_flight, stay_until_exit};
pub(super) use load::ensure_started;
pub(super) use pools::withdraw_gate;
