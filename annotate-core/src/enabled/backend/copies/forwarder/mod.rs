//! A follower's use of the leader's recorder, in place of one of its own.

#[cfg(target_os = "linux")]
mod backend;

use std::io;

use super::interface::SharedRecorder;
use crate::enabled::backend::{BackendId, BackendSet};
use crate::types::intern::AtomicRef;

static INSTALLED: AtomicRef<(BackendId, &SharedRecorder)> = AtomicRef::new();

/// The backend takes a vendor's id. There is one to spare, since NVTX is off beside our own tool.
#[cfg(target_os = "linux")]
pub(crate) fn install(recorder: &'static SharedRecorder, follower: super::interface::FollowerId) {
    use crate::types::intern::leak;

    if let Some(id) = BackendId::for_vendors().next()
        && let Some(backend) = backend::Forwarder::new(recorder, follower)
    {
        id.install("recorder", leak(backend));
        INSTALLED.get_or_init(|| leak((id, recorder)));
    }
}

/// The set of that backend alone, or an empty one if it is not installed.
pub(crate) fn installed() -> BackendSet {
    (INSTALLED.get()).map_or(BackendSet::EMPTY, |&(id, _)| BackendSet::EMPTY.with(id))
}

/// Flushes the leader's recorder, if this copy's events go there.
pub(crate) fn flush() -> io::Result<()> {
    match INSTALLED.get() {
        Some((_, recorder)) if !(recorder.flush)() => Err(io::Error::other(
            "the process's recorder could not be flushed, and has said why on stderr",
        )),
        _ => Ok(()),
    }
}
