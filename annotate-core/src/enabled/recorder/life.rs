//! Attaching the recorder while it has anything to record to, and completing its outputs at exit.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use annotate_trace::encoder::TraceOptions;

use super::producer::Recorder;
use super::session::Session;
use super::settings::{Settings, SummaryTarget};
use super::writer_thread::WriterThread;
use super::{left_tables, write_through};
use crate::enabled::backend::{BackendId, BackendSet};
use crate::enabled::config::Reader;
use crate::enabled::runtime;
use crate::enabled::sys::fork::PerProcess;
use crate::enabled::sys::{os, report};

/// How many sessions the recorder has. After start-up it changes only under [`SESSIONS_LOCK`].
static SESSIONS: AtomicUsize = AtomicUsize::new(0);
static SESSIONS_LOCK: PerProcess<Mutex<()>> = PerProcess::new();
static PRINTS_TO_STDOUT: AtomicBool = AtomicBool::new(false);

/// Claims the files that the environment names, and returns the backends to attach for them.
pub(crate) fn start_from_environment() -> BackendSet {
    let settings = Settings::read(&Reader::ENVIRONMENT);
    if settings.trace.is_none() && settings.trace_options != TraceOptions::default() {
        report::log(format_args!(
            "recorder: ANNOTATE_LANES, ANNOTATE_MIN_DURATION and ANNOTATE_MAX_SIZE act only on ANNOTATE_TRACE, which is not set"
        ));
    }
    if settings.trace.is_none() && settings.summary.is_none() {
        report::log(format_args!(
            "recorder: neither ANNOTATE_TRACE nor ANNOTATE_SUMMARY is set"
        ));
        return BackendSet::EMPTY;
    }
    PRINTS_TO_STDOUT.store(
        matches!(settings.summary, Some(SummaryTarget::Stdout)),
        Ordering::Relaxed,
    );
    let Some(session) = Session::from_environment(settings, write_through::find_origin()) else {
        return BackendSet::EMPTY;
    };
    WriterThread::get().add_without_starting(session);
    count_session()
}

fn count_session() -> BackendSet {
    BackendId::RECORDER.install("recorder", &Recorder);
    SESSIONS.fetch_add(1, Ordering::Relaxed);
    BackendSet::RECORDER
}

/// To be called when a `Recording` has started.
pub(super) fn attach() {
    let _lock = SESSIONS_LOCK.lock();
    runtime::attach(count_session());
}

/// To be called when a `Recording` is about to finish. The recorder stays for other sessions.
pub(super) fn detach() {
    let _lock = SESSIONS_LOCK.lock();
    if SESSIONS.fetch_sub(1, Ordering::Relaxed) == 1 {
        runtime::detach(BackendSet::RECORDER);
    }
}

pub(crate) fn flush() -> io::Result<()> {
    let Some(thread) = WriterThread::if_recording() else {
        return Ok(());
    };
    let now = os::monotonic_nanos();
    thread.run(move |writer| writer.flush(now))?
}

/// Flushes the traces and writes the summary, while exit handlers may yet add to them. Any trouble
/// is reported by [`finish_at_exit`].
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

/// Completes every output.
pub(crate) fn finish_at_exit() {
    let was_recording = runtime::attached().contains(BackendId::RECORDER) && !runtime::is_paused();
    runtime::detach(BackendSet::RECORDER);
    if let Some(thread) = WriterThread::if_recording() {
        let exiting = os::thread_id();
        match thread.run(move |writer| writer.finish_all(thread.words_appended_by(exiting))) {
            Ok(table) => print_table(&table),
            Err(error) => thread.warn(&error),
        }
    }
    if was_recording {
        runtime::note_outputs_completed();
    }
}

/// Not for the writer's thread, where a pager that holds the stream would look like a stuck disk.
fn print_table(table: &str) {
    match PRINTS_TO_STDOUT.load(Ordering::Relaxed) {
        true => os::write_stdout(table),
        false => os::write_stderr(table),
    }
}
