//! A hash table that only grows. It never locks or waits, so a forked child can go on using it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

/// It takes values until half of its `SLOTS` are filled, so that every search is short.
pub(crate) struct Table<T, const SLOTS: usize> {
    slots: [OnceBox<T>; SLOTS],
    filled: AtomicUsize,
}

impl<T, const SLOTS: usize> Table<T, SLOTS> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: [const { OnceBox::new() }; SLOTS],
            filled: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn at(&self, slot: usize) -> Option<&T> {
        self.slots.get(slot)?.get()
    }

    /// The value that `matches`, with its slot. If there is none and there is room, `make` is
    /// asked for it. Threads that race may each call `make`, and all get the first one's value.
    #[inline(always)]
    pub(crate) fn find_or_add(
        &self,
        hash: u64,
        matches: impl Fn(&T) -> bool,
        make: impl Fn() -> Option<T>,
    ) -> Option<(usize, &T)> {
        const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;

        let first = (hash.wrapping_mul(SCATTER) >> (u64::BITS - SLOTS.ilog2())) as usize;
        for slot in (first..first + SLOTS).map(|slot| slot % SLOTS) {
            let value = self.at(slot).or_else(|| self.fill(slot, &make))?;
            if matches(value) {
                return Some((slot, value));
            }
        }
        None
    }

    #[cold]
    fn fill(&self, slot: usize, make: &dyn Fn() -> Option<T>) -> Option<&T> {
        if self.filled.load(Ordering::Relaxed) < SLOTS / 2
            && let Some(value) = make()
            && self.slots[slot].set(Box::new(value)).is_ok()
        {
            self.filled.fetch_add(1, Ordering::Relaxed);
        }
        self.at(slot)
    }
}

/// For a key that is not a number already.
pub(crate) fn hash_of(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}
