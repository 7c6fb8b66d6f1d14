//! When a *worker* writes its outputs: a process that is likely to end by `_exit` or by a signal.
//!
//! It has no last moment at which to write. So its thread waits for the writer whenever it leaves its
//! outermost range, for as long as that costs it little.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::enabled::sys::{fork, os};

/// So many waits are made whatever they cost.
const FREE_WAITS: u64 = 64;
/// Further ones take at most one part in so many of the time,
const SHARE: u64 = 20;
/// after this much, which they may take at once.
const BURST_NANOS: u64 = 50_000_000;

static WAS_LOADED_IN_WORKER: AtomicBool = AtomicBool::new(false);

/// To be called at load. Python's `multiprocessing` ends the workers that it has spawned by `SIGTERM`,
/// as soon as it has their results.
pub(super) fn note_whether_worker(is_forked: bool) {
    let is_worker = is_forked || std::env::args_os().any(|it| it == "--multiprocessing-fork");
    WAS_LOADED_IN_WORKER.store(is_worker, Ordering::Relaxed);
}

pub(super) fn is_worker() -> bool {
    fork::is_forked_child() || WAS_LOADED_IN_WORKER.load(Ordering::Relaxed)
}

/// Keeps one kind of wait to a small share of the time.
#[derive(Default)]
pub(super) struct Budget {
    waits: AtomicU64,
    /// The monotonic time by which the waits so far will have been only their share.
    repaid_at: AtomicU64,
}

impl Budget {
    /// Calls `wait`, unless the budget is spent. One that fails counts as the longest.
    #[inline]
    pub(super) fn spend(&self, wait: impl FnOnce() -> bool) {
        let began = os::monotonic_nanos();
        if self.repaid_at.load(Ordering::Relaxed) > began + SHARE * BURST_NANOS {
            return;
        }
        let has_succeeded = wait();
        let cost = match has_succeeded {
            true if self.waits.fetch_add(1, Ordering::Relaxed) < FREE_WAITS => 0,
            // The process may have been stopped meanwhile.
            true => (os::monotonic_nanos() - began).min(BURST_NANOS),
            false => BURST_NANOS,
        };
        let add = |repaid_at: u64| Some(repaid_at.max(began) + SHARE * cost);
        let _ = (self.repaid_at).fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
    }
}
