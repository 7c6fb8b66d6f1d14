//! Running processes: reading their flight recorders, attaching to them, and launching them.
//!
//! `docs/flight-format.md` outlines the protocols.

mod attachment;
mod clock;
mod descendants;
mod door;
mod elf_notes;
mod inbox;
mod launcher;
mod launcher_pools;
mod logs;
mod maps;
mod nvtx_clients;
mod nvtx_tool;
mod rights;
mod sampling;
mod snapshot;
mod stat;
mod streams;
mod target;
mod threads;
mod watch;

pub(crate) use launcher::{Launcher, News, Recorded};
pub(crate) use logs::Logs;
pub(crate) use nvtx_tool::name_nvtx_tool;
pub(crate) use sampling::{Preparation, Sampled, Sampler, blocked_threads, can_be_sampled};
pub(super) use snapshot::snapshots;
pub(crate) use streams::Streams;
pub(crate) use threads::check_proc;
pub(crate) use watch::{Progress, Watch};
