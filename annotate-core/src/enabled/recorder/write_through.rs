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
static IS_ON: AtomicBool = AtomicBool::new(false);

/// A thread that writes its records the quick way notices when it next reads its meters.
pub(super) fn switch(is_on: bool) {
    IS_ON.store(is_on, Ordering::Relaxed);
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// How a worker was started that has loaded the library by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Forked,
    /// By Python's `multiprocessing`, which sends it `SIGTERM` as soon as it has its results.
    Spawned,
}

/// To be called at load. `None` if this process is no worker.
pub(super) fn find_origin() -> Option<Origin> {
    let is_spawned = || std::env::args_os().any(|it| it == "--multiprocessing-fork");
    let origin = match os::is_forked_without_exec() {
        true => Some(Origin::Forked),
        false => is_spawned().then_some(Origin::Spawned),
    };
    WAS_LOADED_IN_WORKER.store(origin.is_some(), Ordering::Relaxed);
    origin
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
    pub(super) fn is_spent(&self) -> bool {
        self.repaid_at.load(Ordering::Relaxed) > os::monotonic_nanos() + SHARE * BURST_NANOS
    }

    /// A `wait` that fails counts as the longest.
    pub(super) fn spend(&self, wait: impl FnOnce() -> bool) {
        let began = os::monotonic_nanos();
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
