//! The recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use annotate_trace::encoder::TraceOptions;
use annotate_trace::format;
use annotate_trace::summary::SummaryRow;

use crate::enabled::backend::copies::forwarder;
use crate::enabled::backend::recorder::{self, SessionId};
use crate::enabled::config;
use crate::enabled::lifecycle;
use crate::enabled::runtime;
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::sys::report;
use crate::types::lanes::Lanes;

pub(crate) fn flush() -> io::Result<()> {
    let reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    runtime::drain_streams(&reentry);
    recorder::flush().and(forwarder::flush())
}

/// `None` once it is finished.
pub(crate) struct Recording(Option<SessionId>);

impl Recording {
    pub(crate) fn start(
        path: Option<&Path>,
        lanes: Lanes,
        min_duration: Duration,
        max_size: u64,
    ) -> io::Result<Self> {
        let _reentry = ReentryGuard::enter();
        lifecycle::ensure_started();
        let lanes = match lanes {
            Lanes::Domain => format::Lanes::Domain,
            Lanes::Thread => format::Lanes::Thread,
        };
        let options = TraceOptions {
            lanes,
            min_duration,
            max_size,
        };
        options
            .check()
            .map_err(|problem| invalid(format!("max_size({max_size}): {problem}")))?;
        let pattern = path.map(|path| {
            config::trace_path_from_code(path)
                .map_err(|problem| invalid(format!("{}: {problem}", path.display())))
        });
        let session = recorder::start(pattern.transpose()?, options)?;
        lifecycle::attach_recorder();
        Ok(Self(Some(session)))
    }

    pub(crate) fn summary(&self) -> io::Result<Vec<SummaryRow>> {
        let _reentry = ReentryGuard::enter();
        self.0.map_or(Ok(Vec::new()), recorder::rows_so_far)
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        let _reentry = ReentryGuard::enter();
        recorder::trace_path(self.0?)
    }

    pub(crate) fn finish(&mut self) -> io::Result<Vec<SummaryRow>> {
        let reentry = ReentryGuard::enter();
        let Some(session) = self.0.take() else {
            return Ok(Vec::new());
        };
        runtime::drain_streams(&reentry);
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

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
