//! Tells a writer that is slow, which is waited for, from one that is stuck.
//!
//! A wait is counted in checks, not read off a clock, so that time spent stopped in a debugger or
//! by job control does not use it up.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::enabled::sys::fork::lock;

pub(super) const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A wait ends after this many checks without progress.
pub(super) const MAX_CHECKS: u32 = 100;
pub(super) const NO_PROGRESS: &str = "no progress for 10 s";

/// Rises whenever the writer gets something done.
static PROGRESS: AtomicU64 = AtomicU64::new(1);
/// The progress at which a wait timed out. Nobody waits again until there is more.
static STUCK_AT: AtomicU64 = AtomicU64::new(0);
/// How many of the program's threads are in `wait`.
static WAITERS: AtomicU64 = AtomicU64::new(0);

/// For a new process: its parent's writer may have been stuck, and waited for.
pub(super) fn reset() {
    note_progress();
    WAITERS.store(0, Ordering::Relaxed);
}

pub(super) fn is_program_waiting() -> bool {
    WAITERS.load(Ordering::Relaxed) > 0
}

pub(super) fn note_progress() {
    PROGRESS.fetch_add(1, Ordering::Relaxed);
}

/// Nobody waits for the writer until it makes progress again.
pub(super) fn note_stuck() {
    STUCK_AT.store(PROGRESS.load(Ordering::Relaxed), Ordering::Relaxed);
}

/// Waits until `ready` gives a value, or the writer is stuck.
pub(super) fn wait<T, R>(
    mutex: &Mutex<T>,
    changed: &Condvar,
    mut ready: impl FnMut(&mut T) -> Option<R>,
) -> Option<R> {
    let mut state = lock(mutex);
    let (mut last_progress, mut checks) = (0, 0);
    loop {
        if let Some(value) = ready(&mut state) {
            return Some(value);
        }
        let progress = PROGRESS.load(Ordering::Relaxed);
        if progress != last_progress {
            (last_progress, checks) = (progress, 0);
        }
        if checks == MAX_CHECKS {
            STUCK_AT.store(progress, Ordering::Relaxed);
        }
        if STUCK_AT.load(Ordering::Relaxed) == progress {
            return None;
        }
        WAITERS.fetch_add(1, Ordering::Relaxed);
        let woken = changed.wait_timeout(state, CHECK_INTERVAL);
        WAITERS.fetch_sub(1, Ordering::Relaxed);
        let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
        state = guard;
        checks += u32::from(wait.timed_out());
    }
}
