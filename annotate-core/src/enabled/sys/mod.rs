//! The operating system, and state that stays usable across `fork` and a thread's end.

pub(super) mod fork;
mod free_list;
pub(super) mod loader;
pub(super) mod local;
pub(super) mod os;
pub(super) mod own_memory;
pub(super) mod own_vec;
pub(super) mod report;

// `free_list` takes it from here, so that the model checker can put its own in its place.
use std::sync::atomic::AtomicU64;

/// `std::hint::cold_path`, which Rust 1.88 lacks. In a chain of tests, it keeps those before it first.
#[cold]
#[inline(always)]
pub(super) fn cold_path() {}
