//! Telling a writer that is slow, which is waited for, from one that is stuck.
//!
//! Patience is counted in naps, not read off a clock, so that time spent stopped in a debugger or
//! by job control does not use it up.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::process::lock;

pub(super) const NAP: Duration = Duration::from_millis(100);
pub(super) const PATIENCE_IN_NAPS: u32 = 100;
pub(super) const NO_PROGRESS: &str = "no progress for 10 s";

static BEATS: AtomicU64 = AtomicU64::new(1);
/// The beat at which someone's patience ran out. Nobody waits again until the next one.
static STUCK_AT: AtomicU64 = AtomicU64::new(0);

/// For the writer: it is getting on.
pub(super) fn beat() {
    BEATS.fetch_add(1, Ordering::Relaxed);
}

/// Nobody waits for the writer until it beats again.
pub(super) fn give_up() {
    STUCK_AT.store(BEATS.load(Ordering::Relaxed), Ordering::Relaxed);
}

/// Waits until `ready` gives a value, or the writer is stuck.
pub(super) fn wait<T, R>(
    mutex: &Mutex<T>,
    changed: &Condvar,
    mut ready: impl FnMut(&mut T) -> Option<R>,
) -> Option<R> {
    let mut state = lock(mutex);
    let (mut last_beat, mut naps) = (0, 0);
    loop {
        if let Some(value) = ready(&mut state) {
            return Some(value);
        }
        let beat = BEATS.load(Ordering::Relaxed);
        if beat != last_beat {
            (last_beat, naps) = (beat, 0);
        }
        if naps == PATIENCE_IN_NAPS {
            STUCK_AT.store(beat, Ordering::Relaxed);
        }
        if STUCK_AT.load(Ordering::Relaxed) == beat {
            return None;
        }
        let woken = changed.wait_timeout(state, NAP);
        let (guard, nap) = woken.unwrap_or_else(PoisonError::into_inner);
        state = guard;
        naps += u32::from(nap.timed_out());
    }
}
