//! The backend that needs no profiler: thread → buffer → writer → formats → files.
//!
//! Each thread appends records to a buffer of its own (`producer`, `buffer`, `ring`), lent by the
//! `buffer_pool`. One thread drains them all (`writer_thread`) and replays them (`writer`) into each
//! recording (`session`), whose trace goes through `trace_output` and `file_sink` to an
//! `output_file`, and whose summary goes to a `summary_output`. The `file_thread` keeps a write that
//! blocks from holding up other outputs. A worker that may never exit normally has `write_through`
//! and `left_tables`.

mod buffer;
mod buffer_pool;
pub(super) mod clock;
mod file_sink;
mod file_thread;
mod late_fields;
mod left_tables;
mod memory;
pub(super) mod output_file;
pub(super) mod process_info;
mod producer;
mod replacement;
mod ring;
mod session;
mod slow_output;
mod summary_output;
mod trace_output;
mod watchdog;
mod write_through;
mod writer;
mod writer_thread;

use std::io;
use std::path::PathBuf;
// `ring` takes it from here, so that the model checker can put its own in its place.
use std::sync::atomic::AtomicU64;

use annotate_trace::encoder::TraceOptions;
use annotate_trace::summary::SummaryRow;

use self::session::Session;
use self::writer::Writer;
use self::writer_thread::WriterThread;
use crate::enabled::config::{self, Config, PathPattern, SummaryTarget};
use crate::enabled::sys::{os, report};

pub(crate) use producer::Recorder;
pub(crate) use session::SessionId;
pub(crate) use write_through::ask_of_open_ranges;

/// Claims the files that the environment names. Returns whether there is anything to record to.
pub(crate) fn start_from_environment(config: &Config) -> bool {
    if config.trace.is_none() && config.trace_options != TraceOptions::default() {
        report::log(format_args!(
            "recorder: ANNOTATE_LANES, ANNOTATE_MIN_DURATION and ANNOTATE_MAX_SIZE act only on ANNOTATE_TRACE, which is not set"
        ));
    }
    if config.trace.is_none() && config.summary.is_none() {
        report::log(format_args!(
            "recorder: neither ANNOTATE_TRACE nor ANNOTATE_SUMMARY is set"
        ));
        return false;
    }
    let Some(session) = Session::from_environment(config, write_through::find_origin()) else {
        return false;
    };
    WriterThread::get().add_without_starting(session);
    true
}

/// Starts the session of a `Recording`.
pub(crate) fn start(trace: Option<PathPattern>, options: TraceOptions) -> io::Result<SessionId> {
    let session = Session::from_code(trace, options)?;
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

pub(crate) fn rows_so_far(id: SessionId) -> io::Result<Vec<SummaryRow>> {
    WriterThread::get().run(move |writer| writer.rows_so_far(id))?
}

pub(crate) fn trace_path(id: SessionId) -> Option<PathBuf> {
    WriterThread::get()
        .run(move |writer| writer.trace_path(id))
        .ok()?
}

pub(crate) fn flush() -> io::Result<()> {
    let Some(thread) = WriterThread::if_recording() else {
        return Ok(());
    };
    let now = os::monotonic_nanos();
    thread.run(move |writer| writer.flush(now))?
}

/// Waits until a summary's file has every range so far. Any trouble is reported at exit.
pub(crate) fn save_summary() {
    if let Some(SummaryTarget::File(_)) = config::get().summary
        && let Some(thread) = WriterThread::if_recording()
    {
        let _ = thread.run(Writer::save_summary);
    }
}

/// Flushes the traces and writes the summary, while exit handlers may yet add to them. Any trouble
/// is reported by [`finish_all`].
pub(crate) fn save_before_exit() {
    print_table(&left_tables::take_tables());
    let Some(thread) = WriterThread::if_recording() else {
        return;
    };
    let (now, exiting) = (os::monotonic_nanos(), os::thread_id());
    let table = thread.run(move |writer| {
        let _ = writer.flush(now);
        writer.save_before_exit(thread.words_appended_by(exiting))
    });
    print_table(&table.unwrap_or_default());
}

/// Completes every output, at exit.
pub(crate) fn finish_all() {
    let Some(thread) = WriterThread::if_recording() else {
        return;
    };
    let exiting = os::thread_id();
    match thread.run(move |writer| writer.finish_all(thread.words_appended_by(exiting))) {
        Ok(table) => print_table(&table),
        Err(error) => thread.warn(&error),
    }
}

/// Not for the writer's thread, where a pager that holds the stream would look like a stuck disk.
fn print_table(table: &str) {
    match config::get().summary {
        Some(SummaryTarget::Stdout) => os::write_stdout(table),
        _ => os::write_stderr(table),
    }
}
