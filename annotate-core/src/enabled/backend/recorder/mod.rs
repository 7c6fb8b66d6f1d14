//! The backend that needs no profiler: thread → buffer → writer → formats → files.
//!
//! Each thread appends records to a buffer of its own (`producer`, `buffer`, `ring`), lent by the
//! `buffer_pool`. One thread drains them all (`writer_thread`) and replays them (`writer`) into each
//! recording (`session`), whose trace goes through `trace_output` and `file_sink` to an
//! `output_file`. The `file_thread` keeps a write that blocks from holding up other outputs.

mod buffer;
mod buffer_pool;
pub(super) mod clock;
mod file_sink;
mod file_thread;
mod late_fields;
mod memory;
pub(super) mod output_file;
pub(super) mod process_info;
mod producer;
mod ring;
mod session;
mod slow_output;
mod trace_output;
mod watchdog;
mod writer;
mod writer_thread;

use std::io;
// `ring` takes it from here, so that the model checker can put its own in its place.
use std::sync::atomic::AtomicU64;

use annotate_trace::summary::SummaryRow;

use self::session::Session;
use self::writer_thread::WriterThread;
use crate::enabled::config::{self, Config, PathPattern, SummaryTarget};
use crate::enabled::sys::{os, report};

pub(crate) use producer::Recorder;
pub(crate) use session::SessionId;

/// Claims the files that the environment names. Returns whether there is anything to record to.
pub(crate) fn start_from_environment(config: &Config) -> bool {
    if config.trace.is_none() && config.summary.is_none() {
        report::log(format_args!(
            "recorder: neither ANNOTATE_TRACE nor ANNOTATE_SUMMARY is set"
        ));
        return false;
    }
    let Some(session) = Session::from_environment(config) else {
        return false;
    };
    WriterThread::get().add_without_starting(session);
    true
}

/// Starts the session of a `Recording`.
pub(crate) fn start(trace: Option<PathPattern>) -> io::Result<SessionId> {
    let session = Session::from_code(trace)?;
    let settings = session.settings().clone();
    let id = settings.id;
    if let Err(error) = WriterThread::get().run(|writer| writer.add(session)) {
        // After a timeout the `add` job is still queued. Queue `finish` too, so that the session
        // cannot leak.
        let _ = finish(id);
        return Err(error);
    }
    WriterThread::get().remember(settings);
    Ok(id)
}

pub(crate) fn finish(id: SessionId) -> io::Result<Vec<SummaryRow>> {
    let finished = WriterThread::get().run(move |writer| writer.finish(id));
    WriterThread::get().forget(id);
    finished?
}

pub(crate) fn flush() -> io::Result<()> {
    match WriterThread::if_recording() {
        Some(thread) => thread.run(|writer| writer.check())?,
        None => Ok(()),
    }
}

/// Completes every output, at exit.
pub(crate) fn finish_all() {
    let Some(thread) = WriterThread::if_recording() else {
        return;
    };
    match thread.run(|writer| writer.finish_all()) {
        // The table is not printed on the writer's thread, where a pager that holds stderr would
        // look like a stuck disk.
        Ok(table) if config::get().summary == Some(SummaryTarget::Stdout) => {
            os::write_stdout(&table)
        }
        Ok(table) => os::write_stderr(&table),
        Err(error) => thread.warn(&error),
    }
}
