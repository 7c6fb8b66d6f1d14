//! A pool's table of open start/end ranges, which are on no thread's stack.

use std::sync::atomic::Ordering;

use annotate_trace::pool::layout::{Layout, SLOT_BEING_WRITTEN, SLOT_WORDS};

use super::{AtomicU64, fence};

/// A range that finds this many slots taken goes without.
const PROBES: u64 = 16;
/// Ranges that stay open often have consecutive ids, so each probe jumps far.
const STRIDE: u64 = 1031;

#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    /// The whole pool.
    pub(super) words: &'a [AtomicU64],
    pub(super) layout: &'a Layout,
}

/// One range's place in the table.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    id: &'a AtomicU64,
    pub(super) words: &'a [AtomicU64],
}

impl<'a> Slots<'a> {
    /// The first of the slots that `id` may have whose own id word passes `test`.
    #[inline(always)]
    fn probe(self, id: u64, test: impl Fn(&AtomicU64) -> bool) -> Option<Slot<'a>> {
        (0..PROBES).find_map(|nth| {
            let slot = id.wrapping_add(nth * STRIDE) as usize & (self.layout.slots - 1);
            let id = &self.words[self.layout.slot_id(slot)];
            test(id).then(|| Slot {
                id,
                words: &self.words[self.layout.slot(slot)..][..SLOT_WORDS],
            })
        })
    }

    /// Has `write` fill a slot for the range, if one is free.
    #[inline(always)]
    pub(super) fn add(self, id: u64, write: impl FnOnce(&[AtomicU64])) {
        let claim = |word: &AtomicU64| {
            let claimed = id | SLOT_BEING_WRITTEN;
            // Pairs with the release in `free`.
            word.load(Ordering::Relaxed) == 0
                && word
                    .compare_exchange(0, claimed, Ordering::Acquire, Ordering::Relaxed)
                    .is_ok()
        };
        if let Some(slot) = self.probe(id, claim) {
            // A reader that copies any of our words then finds the id changed.
            fence(Ordering::Release);
            write(slot.words);
            slot.id.store(id, Ordering::Release);
        }
    }

    #[inline(always)]
    pub(super) fn find(self, id: u64) -> Option<Slot<'a>> {
        self.probe(id, |word| word.load(Ordering::Relaxed) == id)
    }
}

impl Slot<'_> {
    /// To be called once the range's end is committed.
    #[inline(always)]
    pub(super) fn free(self) {
        self.id.store(0, Ordering::Release);
    }
}
