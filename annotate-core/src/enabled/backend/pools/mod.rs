//! The backend that writes to *pools*: memory that someone else reads. It has no thread.
//!
//! A process has up to three (`registry`): the `flight` recorder's, a `launcher`'s and a `watcher`'s.
//! Each thread's `writer` has a `cursor` in each `pool`, which takes `blocks` and `slots` there.
//! `docs/flight-format.md` describes the format and the protocols.

mod blocks;
mod cursor;
#[cfg(target_os = "linux")]
mod dead_files;
mod descriptor;
#[cfg(target_os = "linux")]
mod door;
mod flight;
#[cfg(target_os = "linux")]
mod flight_file;
mod held_block;
#[cfg(target_os = "linux")]
mod launcher;
#[cfg(target_os = "linux")]
mod launcher_folder;
mod mapping;
mod memory;
mod open_ranges;
mod pool;
mod registry;
mod slots;
mod startup;
mod supervision;
#[cfg(target_os = "linux")]
mod watcher;
mod writer;

// `blocks` and `slots` take these from here, so that the model checker can put its own in their place.
use std::sync::atomic::{AtomicU64, fence};

pub(crate) use descriptor::publish_descriptor;
#[cfg(target_os = "linux")]
pub(crate) use door::{open_door, renew_door};
pub(crate) use flight::flight_path;
#[cfg(target_os = "linux")]
pub(crate) use flight_file::note_sign_of_clean_exit;
#[cfg(target_os = "linux")]
pub(crate) use launcher::leave_if_launcher_is_gone;
pub(crate) use registry::{is_any_wanted, on_close};
#[cfg(target_os = "linux")]
pub(crate) use startup::open_due_launcher_pool;
pub(crate) use startup::{after_fork_in_child, flight_pool, start_flight, start_from_environment};
#[cfg(target_os = "linux")]
pub(crate) use watcher::{answer_watcher, end_attachment, refuse_further_watchers};
pub(crate) use writer::Pools;

/// Whether this process is under a launcher, and is not the first there to have the library.
pub(crate) fn is_later_in_launch() -> bool {
    #[cfg(target_os = "linux")]
    return launcher::is_later_process();
    #[cfg(not(target_os = "linux"))]
    false
}
