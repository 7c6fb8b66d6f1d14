//! Attaching backends, and detaching the recorder when it has nothing left to record to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::exit::at_exit;
use crate::enabled::backend::recorder::Recorder;
use crate::enabled::backend::{BackendId, BackendSet};
use crate::enabled::runtime::{self, ControlLock};
use crate::enabled::sys::os;

/// How many sessions the recorder has. After start-up it changes only under the [`ControlLock`].
static SESSIONS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn attach(backends: BackendSet) {
    static HAS_ATTACHED: AtomicBool = AtomicBool::new(false);
    if !HAS_ATTACHED.swap(true, Ordering::Relaxed) {
        os::pin_module();
        os::at_exit(at_exit);
    }
    runtime::attach(backends);
}

/// Notes a new session of the recorder, and returns the set to [`attach`] for it.
pub(super) fn count_session() -> BackendSet {
    BackendId::RECORDER.install("recorder", &Recorder);
    SESSIONS.fetch_add(1, Ordering::Relaxed);
    BackendSet::RECORDER
}

/// To be called when a `Recording` has started.
pub(crate) fn attach_recorder() {
    let _lock = ControlLock::lock();
    attach(count_session());
}

/// To be called when a `Recording` is about to finish. The recorder stays for other sessions.
pub(crate) fn detach_recorder() {
    let _lock = ControlLock::lock();
    if SESSIONS.fetch_sub(1, Ordering::Relaxed) == 1 {
        runtime::detach(BackendSet::RECORDER);
    }
}
