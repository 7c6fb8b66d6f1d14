//! Attaching backends, and detaching the recorder when it has nothing left to record to.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::{exit, pools};
use crate::enabled::backend::recorder::{self, Recorder};
use crate::enabled::backend::{self, BackendId, BackendSet};
use crate::enabled::config::FlightSettings;
use crate::enabled::runtime;
use crate::enabled::sys::fork::{self, PerProcess};
use crate::enabled::sys::os;

/// How many sessions the recorder has. After start-up it changes only under [`lock_sessions`].
static SESSIONS: AtomicUsize = AtomicUsize::new(0);

/// Attaches what start-up has found.
pub(super) fn attach(backends: BackendSet) {
    stay_until_exit();
    runtime::attach(backends);
}

/// Notes a new session of the recorder, and returns the set to attach for it.
pub(super) fn count_session() -> BackendSet {
    BackendId::RECORDER.install("recorder", &Recorder);
    recorder::ask_of_open_ranges(runtime::is_inside_recorded_range);
    SESSIONS.fetch_add(1, Ordering::Relaxed);
    BackendSet::RECORDER
}

/// To be called when a `Recording` has started.
pub(crate) fn attach_recorder() {
    stay_until_exit();
    let _lock = lock_sessions();
    runtime::attach(count_session());
}

/// To be called when a `Recording` is about to finish. The recorder stays for other sessions.
pub(crate) fn detach_recorder() {
    let _lock = lock_sessions();
    if SESSIONS.fetch_sub(1, Ordering::Relaxed) == 1 {
        runtime::detach(BackendSet::RECORDER);
    }
}

/// Starts the flight recorder, for the rest of the process's life.
pub(crate) fn attach_flight(settings: FlightSettings) -> io::Result<()> {
    stay_until_exit();
    backend::pools::start_flight(settings)?;
    pools::follow_pools();
    Ok(())
}

/// It calls the loader, so no lock of ours may be held.
fn stay_until_exit() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Ordering::Relaxed) {
        os::pin_module();
        exit::register();
    }
}

fn lock_sessions() -> MutexGuard<'static, ()> {
    static LOCK: PerProcess<Mutex<()>> = PerProcess::new();
    fork::lock(LOCK.get_or_init(|_| Mutex::new(())))
}
