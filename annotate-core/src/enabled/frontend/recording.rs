//! The recorder, driven from code.

use std::io;
use std::path::Path;

use annotate_trace::summary::SummaryRow;

use crate::enabled::backend::recorder::{self, SessionId};
use crate::enabled::config;
use crate::enabled::lifecycle;
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::sys::report;

pub(crate) fn flush() -> io::Result<()> {
    let _reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    recorder::flush()
}

/// `None` once it is finished.
pub(crate) struct Recording(Option<SessionId>);

impl Recording {
    pub(crate) fn start(path: Option<&Path>) -> io::Result<Self> {
        let _reentry = ReentryGuard::enter();
        lifecycle::ensure_started();
        let pattern = path.map(|path| {
            config::trace_path_from_code(path).map_err(|problem| {
                let message = format!("{}: {problem}", path.display());
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        });
        let session = recorder::start(pattern.transpose()?)?;
        lifecycle::attach_recorder();
        Ok(Self(Some(session)))
    }

    pub(crate) fn finish(&mut self) -> io::Result<Vec<SummaryRow>> {
        let _reentry = ReentryGuard::enter();
        let Some(session) = self.0.take() else {
            return Ok(Vec::new());
        };
        lifecycle::detach_recorder();
        recorder::finish(session)
    }

    pub(crate) fn finish_or_report(&mut self) {
        let _reentry = ReentryGuard::enter();
        if let Err(error) = self.finish() {
            report::warn(format_args!("{error}"));
        }
    }
}
