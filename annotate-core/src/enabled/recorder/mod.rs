//! The backend that needs no profiler: thread → buffer → writer → formats → files.
//!
//! Each thread appends records to a buffer of its own (`producer`, `buffer`, `ring`), lent by
//! `buffers`. One thread drains them all (`writer_thread`) and replays them (`writer`) into each
//! recording (`session`), whose trace goes through `trace_output` and `file_sink` to an
//! `output_file`, and whose summary goes to a `summary_output`. The `file_thread` keeps a write that
//! blocks from holding up other outputs. A worker that may never exit normally has `write_through`
//! and `left_tables`. Beside our NVTX tool, the copies of the library share one recorder (`forwarding`).

mod buffer;
mod buffers;
mod dump;
mod file_sink;
mod file_thread;
#[cfg(target_os = "linux")]
mod forwarding;
mod late_fields;
mod left_tables;
mod life;
mod memory;
mod output_file;
mod producer;
mod recording;
mod replacement;
mod ring;
mod session;
mod settings;
mod slow_output;
mod summary_output;
mod trace_output;
mod watchdog;
mod write_through;
mod writer;
mod writer_thread;

// `ring` takes it from here, so that the model checker can put its own in its place.
use std::sync::atomic::AtomicU64;

// `no_recorder.rs` has the same names.
pub(crate) use annotate_trace::summary::{Measure, SummaryRow, table};
pub(super) use dump::dump;
#[cfg(target_os = "linux")]
pub(super) use forwarding::{flush, for_followers, forward_to, start_from_environment};
pub(super) use life::{finish_at_exit, save_before_exit};
#[cfg(not(target_os = "linux"))]
pub(super) use life::{flush, start_from_environment};
pub(super) use producer::{try_enter, try_enter_with_keys, try_exit};
pub(crate) use recording::Recording;
pub(super) use recording::start;
