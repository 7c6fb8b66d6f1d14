//! One recorder for all the copies of the library in a process, beside our NVTX tool. Linux only.
//!
//! A `follower` has a backend that takes its events to the `leader`, which has the outputs.

mod follower;
mod leader;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use self::follower::Forwarder;
use super::life;
use crate::enabled::backend::copies::interface::{FollowerId, SharedRecorder};
use crate::enabled::backend::{BackendId, BackendSet};
use crate::types::intern::{AtomicRef, leak};

static LEADERS_RECORDER: AtomicRef<SharedRecorder> = AtomicRef::new();
static HAS_OUTPUTS: AtomicBool = AtomicBool::new(false);

/// The backend comes first, so that all others get the leader's id for a range.
pub(crate) fn forward_to(recorder: &'static SharedRecorder, follower: FollowerId) {
    if let Some(backend) = Forwarder::new(recorder, follower) {
        BackendId::FIRST.install("recorder", leak(backend));
        LEADERS_RECORDER.replace(None, recorder);
    }
}

/// Returns the backends to attach for the outputs that the environment names.
pub(crate) fn start_from_environment() -> BackendSet {
    if LEADERS_RECORDER.get().is_some() {
        return BackendSet::EMPTY.with(BackendId::FIRST);
    }
    let backends = life::start_from_environment();
    HAS_OUTPUTS.store(!backends.is_empty(), Ordering::Relaxed);
    backends
}

pub(crate) extern "C" fn for_followers() -> Option<&'static SharedRecorder> {
    (HAS_OUTPUTS.load(Ordering::Relaxed)).then_some(&leader::SHARED_RECORDER)
}

/// Flushes this copy's recorder, and the leader's if this copy's events go there.
pub(crate) fn flush() -> io::Result<()> {
    life::flush().and(match LEADERS_RECORDER.get() {
        Some(recorder) if !(recorder.flush)() => Err(io::Error::other(
            "the process's recorder could not be flushed, and has said why on stderr",
        )),
        _ => Ok(()),
    })
}
