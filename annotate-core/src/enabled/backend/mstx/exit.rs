//! Keeping threads out of the tool while the process exits.
//!
//! MSPTI and msprof hold their tables in C++ statics, which exit handlers destroy while other
//! threads run on. Handlers run newest first, and a static gets its own as it is first used. So ours
//! is registered again after each call that may have been such a first use.

use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::enabled::sys::os;

/// A call may never return, as when a signal handler calls `exit` on top of it.
const PATIENCE: Duration = Duration::from_secs(1);

// Both are sequentially consistent: either a call sees the stop, or the stop sees the call.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Until the tool collects, its functions return before they reach its tables.
static HAS_COLLECTED: AtomicBool = AtomicBool::new(false);

/// Calls of one kind take the same way through the tool.
#[derive(Clone, Copy)]
pub(super) enum CallKind {
    CreateDomain,
    Mark,
    MarkOnStream,
    Start,
    StartOnStream,
    End,
}

/// Makes a call to the tool, unless the exit has begun.
pub(super) fn unless_exiting<R>(kind: CallKind, call: impl FnOnce() -> Option<R>) -> Option<R> {
    // Busy threads would otherwise keep the count from ever being seen at 0.
    if IS_STOPPED.load(Ordering::Relaxed) {
        return None;
    }
    CALLS_UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    let mut result = None;
    if !IS_STOPPED.load(Ordering::SeqCst) {
        result = call();
        register_after_first(kind);
    }
    CALLS_UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
    result
}

/// To be called when the tool has given a range an id.
pub(super) fn note_collecting() {
    // The load spares later calls a write to shared memory.
    if !HAS_COLLECTED.load(Ordering::Relaxed) {
        HAS_COLLECTED.store(true, Ordering::Relaxed);
    }
}

/// The threads that were in the tool are not in the child.
pub(super) fn forked() {
    CALLS_UNDER_WAY.store(0, Ordering::SeqCst);
}

fn register_after_first(kind: CallKind) {
    /// Two bits for each kind: before the tool collected, and since.
    static SEEN: AtomicU16 = AtomicU16::new(0);

    let bit = 1 << (2 * kind as u16 + u16::from(HAS_COLLECTED.load(Ordering::Relaxed)));
    if SEEN.load(Ordering::Relaxed) & bit == 0 && SEEN.fetch_or(bit, Ordering::Relaxed) & bit == 0 {
        os::at_exit(stop);
    }
}

extern "C" fn stop() {
    if IS_STOPPED.swap(true, Ordering::SeqCst) {
        return;
    }
    let began = Instant::now();
    while CALLS_UNDER_WAY.load(Ordering::SeqCst) != 0 && began.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(100));
    }
}
