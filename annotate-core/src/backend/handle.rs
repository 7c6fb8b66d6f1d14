//! What each backend has made for a domain, category or label.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::thread;

use super::{SLOTS, Slot};
use crate::process;

/// One cached value for each backend. A forked child makes its own: a tool's handles mean
/// something else there.
pub(crate) struct Handles([Handle; SLOTS]);

struct Handle {
    /// The generation in which `value` was made, or is being made if [`MAKING`] is set.
    state: AtomicU32,
    value: AtomicU64,
}

const MAKING: u32 = 1 << 31;

impl Handles {
    pub(crate) const fn new() -> Self {
        Self(
            [const {
                Handle {
                    state: AtomicU32::new(0),
                    value: AtomicU64::new(0),
                }
            }; SLOTS],
        )
    }

    /// The backend's value. One thread at a time calls `make`, until it gives one.
    #[inline]
    pub(crate) fn get(&self, slot: Slot, make: impl FnOnce() -> Option<u64>) -> Option<u64> {
        self.if_made(slot)
            .or_else(|| self.0.get(slot.index())?.make(make))
    }

    #[inline]
    pub(crate) fn if_made(&self, slot: Slot) -> Option<u64> {
        let handle = self.0.get(slot.index())?;
        // Pairs with the release in `make`.
        let is_made = handle.state.load(Ordering::Acquire) == process::generation();
        is_made.then(|| handle.value.load(Ordering::Relaxed))
    }
}

impl Handle {
    #[cold]
    #[inline(never)]
    fn make(&self, make: impl FnOnce() -> Option<u64>) -> Option<u64> {
        let made = process::generation();
        let claim = |state| (state & !MAKING != made).then_some(made | MAKING);
        while let Err(state) = self
            .state
            .fetch_update(Ordering::Acquire, Ordering::Acquire, claim)
        {
            if state == made {
                return Some(self.value.load(Ordering::Relaxed));
            }
            thread::yield_now();
        }
        let value = make();
        self.value.store(value.unwrap_or(0), Ordering::Relaxed);
        self.state
            .store(value.map_or(0, |_| made), Ordering::Release);
        value
    }
}
