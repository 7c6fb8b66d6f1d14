//! A pool's table of open start/end ranges, which are on no thread's stack.

use std::sync::atomic::Ordering;

use annotate_trace::pool::layout::{Layout, SLOT_BEING_WRITTEN, SLOT_WORDS, counter};

use super::{AtomicU64, fence};

/// A range tries so many slots without a call. Any others are far from it.
const NEAR_PROBES: u64 = 16;
/// The most far slots that it tries, which are all the slots of a pool of the default size.
const FAR_PROBES: usize = 4096;
/// Ranges that stay open often have consecutive ids, so each probe jumps far.
const STRIDE: u64 = 1031;
/// A thread's consecutive ids all try one slot first, which stays in the processor's cache.
const IDS_PER_HOT_SLOT: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    /// As many as there are slots: a power of two.
    ids: &'a [AtomicU64],
    slots: &'a [[AtomicU64; SLOT_WORDS]],
    without_slot: &'a AtomicU64,
    is_full: &'a AtomicU64,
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
            without_slot: &words[counter::RANGES_WITHOUT_SLOT],
            is_full: &words[counter::SLOTS_ARE_FULL],
        }
    }

    /// The first of the slots near `id` whose own id word passes `test`.
    #[inline(always)]
    fn probe_near(self, id: u64, test: impl Fn(&AtomicU64) -> bool) -> Option<Slot<'a>> {
        for nth in 0..NEAR_PROBES {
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

    /// The same for the far slots. Each id has a stride of its own, so that taken slots form no
    /// runs. It is odd, and so reaches every slot.
    #[cold]
    fn probe_far(self, id: u64, test: impl Fn(&AtomicU64) -> bool) -> Option<Slot<'a>> {
        let hash = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (first, stride) = ((hash >> 48) as usize, (hash >> 32) as u16 as usize | 1);
        (0..self.ids.len().min(FAR_PROBES))
            .map(|nth| (first + nth * stride) & (self.ids.len() - 1))
            .find(|&at| test(&self.ids[at]))
            .map(|at| Slot {
                id: &self.ids[at],
                words: &self.slots[at],
            })
    }

    /// A free slot near the range, which must then be [filled](Slot::fill).
    #[inline(always)]
    pub(super) fn claim_near(self, id: u64) -> Option<Slot<'a>> {
        self.probe_near(id, |word| claim(word, id))
    }

    /// The same for any slot. A range that gets none is counted until
    /// [`end_without_slot`](Self::end_without_slot).
    pub(super) fn claim(self, id: u64) -> Option<Slot<'a>> {
        let slot = self.claim_near(id).or_else(|| self.claim_far(id));
        if slot.is_none() {
            self.without_slot.fetch_add(1, Ordering::Relaxed);
        }
        slot
    }

    /// A full table is searched once, and not again before [`note_room`](Self::note_room).
    fn claim_far(self, id: u64) -> Option<Slot<'a>> {
        if self.is_full.load(Ordering::Relaxed) != 0 {
            return None;
        }
        let slot = self.probe_far(id, |word| claim(word, id));
        if slot.is_none() {
            self.is_full.store(1, Ordering::Relaxed);
        }
        slot
    }

    /// To be called after freeing a slot that was far from its range, or had been taken for long.
    pub(super) fn note_room(self) {
        if self.is_full.load(Ordering::Relaxed) != 0 {
            self.is_full.store(0, Ordering::Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn find_near(self, id: u64) -> Option<Slot<'a>> {
        self.probe_near(id, |word| word.load(Ordering::Relaxed) == id)
    }

    /// It is slow for a range that has no slot.
    pub(super) fn find(self, id: u64) -> Option<Slot<'a>> {
        let far = || self.probe_far(id, |word| word.load(Ordering::Relaxed) == id);
        self.find_near(id).or_else(far)
    }

    /// The range may have been counted in the pool of an earlier watcher.
    pub(super) fn end_without_slot(self) {
        let one_less = |count: u64| count.checked_sub(1);
        let _ = (self.without_slot).fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less);
    }
}

/// Takes the slot whose id word this is, if it is free.
#[inline(always)]
fn claim(word: &AtomicU64, id: u64) -> bool {
    let claimed = id | SLOT_BEING_WRITTEN;
    // Pairs with the release in `free`.
    word.load(Ordering::Relaxed) == 0
        && word
            .compare_exchange(0, claimed, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
}

impl Slot<'_> {
    /// Has `write` fill a slot that was claimed for `id`, and hands it to readers.
    #[inline(always)]
    pub(super) fn fill(self, id: u64, write: impl FnOnce(&[AtomicU64; SLOT_WORDS])) {
        // A reader that copies any of our words then finds the id changed.
        fence(Ordering::Release);
        write(self.words);
        self.id.store(id, Ordering::Release);
    }

    /// To be called once the range's end is committed.
    #[inline(always)]
    pub(super) fn free(self) {
        self.id.store(0, Ordering::Release);
    }
}
