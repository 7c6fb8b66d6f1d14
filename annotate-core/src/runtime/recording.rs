//! Attaching the recorder while it has something to record to.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::control::{self, Switch};
use super::startup;
use crate::backend::{Audience, RECORDER};
use crate::config::{Config, PathPattern};
use crate::local::Inside;
use crate::recorder::{self, Recorder, SessionId};
use crate::{Summary, report};

/// After start-up it changes only under the [`Switch`].
static SESSIONS: AtomicUsize = AtomicUsize::new(0);

fn count_session() -> Audience {
    RECORDER.install("recorder", &Recorder);
    SESSIONS.fetch_add(1, Ordering::Relaxed);
    Audience::RECORDER
}

/// Returns the recorder if `ANNOTATE_TRACE` or `ANNOTATE_SUMMARY` gives it an output.
pub(super) fn start_from_environment(config: &Config) -> Audience {
    if recorder::start_from_environment(config) {
        count_session()
    } else {
        Audience::NOBODY
    }
}

pub(super) fn finish_all() {
    control::detach(Audience::RECORDER);
    recorder::finish_all();
}

pub(crate) fn flush() -> io::Result<()> {
    let _inside = Inside::enter();
    startup::status();
    recorder::flush()
}

/// `None` once it is finished.
pub(crate) struct Recording(Option<SessionId>);

impl Recording {
    pub(crate) fn start(path: Option<&Path>) -> io::Result<Self> {
        let _inside = Inside::enter();
        startup::status();
        let pattern = path.map(|path| {
            PathPattern::from_code(path).map_err(|problem| {
                let message = format!("{}: {problem}", path.display());
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        });
        let session = recorder::start(pattern.transpose()?)?;
        let _switch = Switch::lock();
        startup::attach(count_session());
        Ok(Self(Some(session)))
    }

    pub(crate) fn finish(&mut self) -> io::Result<Summary> {
        let _inside = Inside::enter();
        let Some(session) = self.0.take() else {
            return Ok(Summary { rows: Vec::new() });
        };
        let switch = Switch::lock();
        if SESSIONS.fetch_sub(1, Ordering::Relaxed) == 1 {
            control::detach(Audience::RECORDER);
        }
        drop(switch);
        recorder::finish(session).map(|rows| Summary { rows })
    }

    pub(crate) fn finish_or_report(&mut self) {
        let _inside = Inside::enter();
        if let Err(error) = self.finish() {
            report::warn(format_args!("{error}"));
        }
    }
}
