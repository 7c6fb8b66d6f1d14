//! A pool's table of open start/end ranges, which are on no thread's stack.

use std::sync::atomic::Ordering;

use annotate_trace::pool::layout::{Layout, SLOT_BEING_WRITTEN, SLOT_WORDS};

use super::{AtomicU64, fence};

/// A range that finds this many slots taken goes without.
const PROBES: u64 = 16;
/// Ranges that stay open often have consecutive ids, so each probe jumps far.
const STRIDE: u64 = 1031;
/// A thread's consecutive ids all try one slot first, which stays in the processor's cache.
const IDS_PER_HOT_SLOT: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    /// As many as there are slots: a power of two.
    ids: &'a [AtomicU64],
    slots: &'a [[AtomicU64; SLOT_WORDS]],
}

/// One range's place in the table.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    id: &'a AtomicU64,
    pub(super) words: &'a [AtomicU64; SLOT_WORDS],
}

impl<'a> Slots<'a> {
    pub(super) fn in_pool(words: &'a [AtomicU64], layout: &Layout) -> Self {
        Self {
            ids: &words[layout.slot_id(0)..layout.slot_id(layout.slots)],
            slots: words[layout.slot(0)..layout.slot(layout.slots)]
                .as_chunks()
                .0,
        }
    }

    /// The first of the slots that `id` may have whose own id word passes `test`.
    #[inline(always)]
    fn probe(self, id: u64, test: impl Fn(&AtomicU64) -> bool) -> Option<Slot<'a>> {
        for nth in 0..PROBES {
            let hash = match nth {
                0 => (id / IDS_PER_HOT_SLOT).wrapping_mul(STRIDE),
                _ => id.wrapping_add(nth * STRIDE),
            };
            let at = hash as usize & self.ids.len().wrapping_sub(1);
            let id = self.ids.get(at)?;
            if test(id) {
                return self.slots.get(at).map(|words| Slot { id, words });
            }
        }
        None
    }

    /// Has `write` fill a slot for the range, if one is free.
    #[inline(always)]
    pub(super) fn add(self, id: u64, write: impl FnOnce(&[AtomicU64; SLOT_WORDS])) {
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
