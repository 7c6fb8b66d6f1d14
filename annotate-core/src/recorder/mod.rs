//! The backend that needs no profiler: thread → buffer → writer → formats → files.
//!
//! Each thread appends records to a buffer of its own (`producer`, `record`, `ring`). One thread
//! drains them all (`hub`), decodes them (`writer`) and feeds every recording's outputs
//! (`session`, `trace`, `format`, `outlet`, `file`).

mod buffer;
mod clock;
mod file;
mod format;
mod hub;
mod outlet;
mod producer;
mod pulse;
mod record;
mod ring;
mod session;
mod trace;
mod writer;

use std::io;
// `ring` takes it from here, so that the model checker can put its own in its place.
use std::sync::atomic::AtomicU64;

use self::hub::Hub;
use self::session::{Plan, Session};
use crate::config::{Config, PathPattern};
use crate::{SummaryRow, os, report};

pub(crate) use format::write_table;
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
    let session = Session::from_environment(config);
    session
        .map(|session| Hub::get().add_parked(session))
        .is_some()
}

pub(crate) fn start(trace: Option<PathPattern>) -> io::Result<SessionId> {
    let session = Session::from_code(trace)?;
    let plan = session.plan().clone();
    let id = plan.id;
    if let Err(error) = Hub::get().run(|writer| writer.add(session)) {
        // A writer that comes unstuck would add it after all, and nobody else would finish it.
        let _ = finish(id);
        return Err(error);
    }
    Hub::get().remember(plan);
    Ok(id)
}

pub(crate) fn finish(id: SessionId) -> io::Result<Vec<SummaryRow>> {
    let finished = Hub::get().run(move |writer| writer.finish(id));
    Hub::get().forget(id);
    finished?
}

pub(crate) fn flush() -> io::Result<()> {
    match Hub::if_recording() {
        Some(hub) => hub.run(|writer| writer.flush())?,
        None => Ok(()),
    }
}

/// Completes every output, at exit.
pub(crate) fn finish_all() {
    let Some(hub) = Hub::if_recording() else {
        return;
    };
    match hub.run(|writer| writer.finish_all()) {
        // Not on the writer's thread, where a pager that holds stderr would look like a stuck disk.
        Ok(table) => os::write_stderr(&table),
        Err(error) => report::warn(format_args!("{error}")),
    }
}

/// The traces of these plans, for a message.
fn describe(plans: &[Plan]) -> String {
    let traces = plans.iter().filter_map(|plan| plan.trace.as_ref());
    let paths: Vec<_> = traces
        .map(|trace| trace.path().display().to_string())
        .collect();
    match paths.is_empty() {
        true => "the summary".to_owned(),
        false => paths.join(" or "),
    }
}
