//! Memory that never comes from the program's allocator, with no lock.
//!
//! A watcher can attach at any annotated call, even one that the allocator makes under its own lock.
//! So whatever a range needs on its way into a pool comes from here.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use allocator_api2::alloc::{AllocError, Allocator};

use super::free_list::{FreeList, LEAST_SLOT_BYTES, LINK_BYTES};
use super::os;

/// Smaller slots are cut from a mapping of this size.
const CHUNK_BYTES: usize = 16 << 10;

/// Slots' sizes are powers of two. Larger pieces than these hold go straight to the system, and back.
static FREE: [FreeList; 11] = {
    let mut lists = [const { FreeList::new(AtomicU64::new(0), 0) }; 11];
    let mut nth = 0;
    while nth < lists.len() {
        lists[nth] = FreeList::new(AtomicU64::new(0), LEAST_SLOT_BYTES << nth);
        nth += 1;
    }
    lists
};

fn list_for(layout: Layout) -> Option<&'static FreeList> {
    let least_slots = (layout.size() + LINK_BYTES).div_ceil(LEAST_SLOT_BYTES);
    FREE.get(least_slots.next_power_of_two().ilog2() as usize)
}

#[cold]
fn refill_and_take(list: &FreeList) -> Option<NonNull<u8>> {
    let bytes = list.slot_bytes().max(CHUNK_BYTES);
    // SAFETY: the mapping is new and is never unmapped, and both sizes are powers of two.
    unsafe { list.refill_and_take(os::map_memory(bytes)?, bytes) }
}

/// The allocator of [`OwnBox`] and [`OwnVec`](super::own_vec::OwnVec).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OwnMemory;

// SAFETY: a piece has one owner from `allocate` to `deallocate`, whichever copy of the value is asked.
unsafe impl Allocator for OwnMemory {
    #[inline(never)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let piece = match list_for(layout) {
            _ if layout.align() > LEAST_SLOT_BYTES => None,
            Some(list) => list.take().or_else(|| refill_and_take(list)),
            None => os::map_memory(layout.size()),
        };
        let piece = piece.ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(piece, layout.size()))
    }

    #[inline(never)]
    unsafe fn deallocate(&self, piece: NonNull<u8>, layout: Layout) {
        match list_for(layout) {
            // SAFETY: `allocate` chose the same list for this layout.
            Some(list) => unsafe { list.add(piece) },
            // SAFETY: a piece of this size is a whole mapping.
            None => unsafe { os::unmap_memory(piece, layout.size()) },
        }
    }
}

/// Make one with [`try_box`]: the constructors without `try` abort if there is no memory.
pub(crate) type OwnBox<T> = allocator_api2::boxed::Box<T, OwnMemory>;

/// Gives the value back if there is no memory.
pub(crate) fn try_box<T>(value: T) -> Result<OwnBox<T>, T> {
    match OwnBox::try_new_uninit_in(OwnMemory) {
        Ok(place) => Ok(OwnBox::write(place, value)),
        Err(AllocError) => Err(value),
    }
}

/// Keeps `value` for good. Only if the system refuses memory does it ask the program's allocator.
pub(crate) fn keep<T>(value: T) -> &'static T {
    match try_box(value) {
        Ok(kept) => OwnBox::leak(kept),
        Err(value) => Box::leak(Box::new(value)),
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::{OwnMemory, try_box};

    #[test]
    fn no_piece_has_two_owners() {
        thread::scope(|scope| {
            for owner in 0..4_u64 {
                scope.spawn(move || {
                    for round in 0..20_000 {
                        let held = [0, 1, 2].map(|nth| try_box([owner, round, nth]).unwrap());
                        for (nth, piece) in (0..).zip(held) {
                            assert_eq!(*piece, [owner, round, nth]);
                        }
                    }
                });
            }
        });
    }

    #[test]
    fn a_piece_of_any_size_ends_before_its_link() {
        for size in (6..18).flat_map(|power| (1 << power) - 9..=(1 << power) + 1) {
            let filled = |byte| allocator_api2::vec![in OwnMemory; byte; size];
            let (first, second) = (filled(1_u8), filled(2));
            drop(filled(3));
            assert!(first.iter().all(|&it| it == 1) && second.iter().all(|&it| it == 2));
            let room = super::list_for(std::alloc::Layout::for_value(&*first));
            assert!(room.is_none_or(|list| size + super::LINK_BYTES <= list.slot_bytes()));
        }
    }
}
