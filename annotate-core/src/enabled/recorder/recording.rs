//! The recorder, driven from code.

use std::io;
use std::path::PathBuf;

use annotate_trace::encoder::TraceOptions;
use annotate_trace::format;
use annotate_trace::summary::SummaryRow;

use super::life;
use super::session::{Session, SessionId};
use super::writer_thread::WriterThread;
use crate::enabled::config::{PathPattern, invalid};
use crate::enabled::runtime::{self, ReentryGuard};
use crate::enabled::sys::report;
use crate::types::recording::{Lanes, RecordingSettings};

/// `None` once it is finished.
pub(crate) struct Recording(Option<SessionId>);

/// `before_attaching` runs only if the recording has started.
pub(crate) fn start(chosen: RecordingSettings, before_attaching: fn()) -> io::Result<Recording> {
    let max_size = chosen.max_size;
    let options = TraceOptions {
        lanes: match chosen.lanes {
            Lanes::Domain => format::Lanes::Domain,
            Lanes::Thread => format::Lanes::Thread,
        },
        min_duration: chosen.min_duration,
        max_size,
    };
    (options.check()).map_err(|problem| invalid(format!("max_size({max_size}): {problem}")))?;
    let pattern = (chosen.path).map(|path| PathPattern::from_code(&path, PathPattern::parse));
    let session = Session::from_code(pattern.transpose()?, options)?;
    let settings = session.settings().clone();
    let id = settings.id;
    if let Err(error) = WriterThread::get().run(|writer| writer.add(session)) {
        // After a timeout the `add` job is still queued. Queue `finish` too, so that the session
        // cannot leak.
        let _ = finish(id);
        return Err(error);
    }
    WriterThread::get().remember(settings);
    before_attaching();
    life::attach();
    Ok(Recording(Some(id)))
}

fn finish(id: SessionId) -> io::Result<Vec<SummaryRow>> {
    let finished = WriterThread::get().run(move |writer| writer.finish(id));
    WriterThread::get().forget(id);
    finished?
}

impl Recording {
    pub(crate) fn summary(&self) -> io::Result<Vec<SummaryRow>> {
        let _reentry = ReentryGuard::enter();
        let rows = |id| WriterThread::get().run(move |writer| writer.rows_so_far(id))?;
        self.0.map_or(Ok(Vec::new()), rows)
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        let (_reentry, id) = (ReentryGuard::enter(), self.0?);
        (WriterThread::get().run(move |writer| writer.trace_path(id))).ok()?
    }

    pub(crate) fn finish(&mut self) -> io::Result<Vec<SummaryRow>> {
        let reentry = ReentryGuard::enter();
        let Some(session) = self.0.take() else {
            return Ok(Vec::new());
        };
        runtime::drain_streams(&reentry);
        life::detach();
        finish(session)
    }

    pub(crate) fn finish_or_report(&mut self) {
        let _reentry = ReentryGuard::enter();
        if let Err(error) = self.finish() {
            report::warn(format_args!("{error}"));
        }
    }
}
