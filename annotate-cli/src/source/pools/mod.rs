//! The reader of pools, be they flight files or a running process's.
//!
//! A pool is read in *rounds* of the program's own records. Those are played at once, in a stream,
//! or kept in a log, since a pool changes as it is read and a source must give the same events each time.
//!
//! ```text
//! pools ── Collector ──▶ rounds ──▶ (log, in the spool) ──▶ playback ──▶ merge ──▶ window ──▶ census
//! ```

mod catalog;
mod census;
#[cfg(test)]
mod fake_pool;
mod file;
mod merge;
mod playback;
mod process_log;
mod program_log;
mod sample_log;
mod spool;
mod stream;
#[cfg(test)]
mod tests;

pub(super) use file::PoolFile;
pub(super) use merge::Merge;
pub(crate) use process_log::ProcessLog;
pub(crate) use spool::Spool;
pub(super) use spool::Stored;
#[cfg(target_os = "linux")]
pub(super) use {
    file::wall_clock,
    process_log::Snapshot,
    program_log::ProgramLog,
    sample_log::{Kind, SampleLog, ThreadSamples},
    stream::Stream,
};
