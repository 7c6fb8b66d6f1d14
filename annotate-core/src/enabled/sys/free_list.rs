//! A stack of free pieces of memory, with no lock.
//!
//! Each piece is the start of a *slot*, whose last word links it to the next. That word is never
//! lent: a thread may still read it after another has taken the piece and begun to write there.
//! `tests/suites/memory_model.rs` checks this, and the orderings.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;

use super::AtomicU64;

/// The least size of a slot, and the alignment of all. Threads then share no cache line.
pub(super) const LEAST_SLOT_BYTES: usize = 64;
/// How much of a slot is not its piece.
pub(super) const LINK_BYTES: usize = 8;

const ADDRESS_BITS: u32 = 48;
const SHIFT: u32 = u64::BITS - ADDRESS_BITS;
/// The bits of the head that an address leaves free. They count the changes, so that a slot that
/// has come and gone meanwhile fails an exchange.
const COUNT: u64 = ((LEAST_SLOT_BYTES as u64) << SHIFT) - 1;

#[repr(align(64))]
pub(super) struct FreeList {
    /// The first slot's address, and the count.
    head: AtomicU64,
    slot_bytes: usize,
}

impl FreeList {
    /// `slot_bytes` is a multiple of [`LEAST_SLOT_BYTES`]. The caller makes the `zero`, since the
    /// model checker's atomics have no `const` constructor.
    pub(super) const fn new(zero: AtomicU64, slot_bytes: usize) -> Self {
        Self {
            head: zero,
            slot_bytes,
        }
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub(super) fn take(&self) -> Option<NonNull<u8>> {
        let without_first = |head| {
            let first = Some(first_in(head)).filter(|&slot| slot != 0)?;
            // SAFETY: the slot is on this list, or was.
            let next = unsafe { self.link_of(first) }.load(Ordering::Relaxed);
            Some(after(head, next))
        };
        // Pairs with the release in `add`.
        let head = self
            .head
            .fetch_update(Ordering::Acquire, Ordering::Acquire, without_first);
        let first = first_in(head.ok()?);
        NonNull::new(ptr::with_exposed_provenance_mut(first as usize))
    }

    /// # Safety
    ///
    /// `piece` is from this list, and its owner does not use it again.
    pub(super) unsafe fn add(&self, piece: NonNull<u8>) {
        let slot = piece.addr().get() as u64;
        // SAFETY: the caller vouches for the slot.
        let link = unsafe { self.link_of(slot) };
        let with_slot = |head| {
            link.store(first_in(head), Ordering::Relaxed);
            Some(after(head, slot))
        };
        let _ = self
            .head
            .fetch_update(Ordering::Release, Ordering::Relaxed, with_slot);
    }

    /// Cuts `chunk` into slots, and returns the first one's piece. The others go on the list.
    ///
    /// # Safety
    ///
    /// The chunk is aligned and holds a whole number of slots. It is never unmapped, and has no other use.
    pub(super) unsafe fn refill_and_take(
        &self,
        chunk: NonNull<u8>,
        bytes: usize,
    ) -> Option<NonNull<u8>> {
        let start = chunk.as_ptr().expose_provenance();
        // The system gives higher addresses only to those who ask for them.
        if (start + bytes) as u64 >> ADDRESS_BITS != 0 {
            return None;
        }
        for offset in (self.slot_bytes..bytes).step_by(self.slot_bytes) {
            let piece = chunk.map_addr(|start| start.saturating_add(offset));
            // SAFETY: it is a slot of the chunk, which nobody owns yet.
            unsafe { self.add(piece) };
        }
        Some(chunk)
    }

    /// # Safety
    ///
    /// `slot` is the address of a slot in one of this list's chunks.
    unsafe fn link_of(&self, slot: u64) -> &AtomicU64 {
        let link = slot as usize + self.slot_bytes - LINK_BYTES;
        // SAFETY: the word is aligned, is never unmapped, and is reached only as an atomic.
        unsafe { &*ptr::with_exposed_provenance(link) }
    }
}

fn first_in(head: u64) -> u64 {
    (head & !COUNT) >> SHIFT
}

/// The head that follows `head`, with this first slot.
fn after(head: u64, first: u64) -> u64 {
    first << SHIFT & !COUNT | head.wrapping_add(1) & COUNT
}
