//! The library's allocator, under `loom`, which tries the orders in which threads could see memory.
//!
//! Each word of the chunk is one of `loom`'s atomics, which is a handle of eight bytes. An owner
//! writes its piece as plain memory, so `loom` reports any access that races with that.

use std::ptr::NonNull;

use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;

use free_list::{FreeList, LEAST_SLOT_BYTES, LINK_BYTES};

#[path = "../../annotate-core/src/enabled/sys/free_list.rs"]
mod free_list;

const SLOTS: usize = 4;
const _: () = assert!(size_of::<AtomicU64>() == LINK_BYTES);

#[repr(C, align(64))]
struct Chunk([AtomicU64; SLOTS * LEAST_SLOT_BYTES / LINK_BYTES]);

struct Piece(NonNull<u8>);

impl Piece {
    fn take(list: &FreeList) -> Option<Self> {
        let piece = Self(list.take()?);
        for at in 0..(list.slot_bytes() - LINK_BYTES) / LINK_BYTES {
            let word = piece.0.cast::<AtomicU64>().as_ptr().wrapping_add(at);
            // SAFETY: the word is in the chunk, and a copy of a handle stands for the same atomic.
            unsafe { word.read() }.with_mut(|word| *word = u64::MAX);
        }
        Some(piece)
    }

    fn free(self, list: &FreeList) {
        // SAFETY: the piece is from this list, and is given up.
        unsafe { list.add(self.0) };
    }
}

/// Runs both beside each other, on a list of three pieces. Each returns the pieces that it keeps.
fn assert_each_piece_has_one_owner(works: [fn(&FreeList) -> Vec<Piece>; 2]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let chunk = Box::new(Chunk(std::array::from_fn(|_| AtomicU64::new(0))));
        let list = Arc::new(FreeList::new(AtomicU64::new(0), LEAST_SLOT_BYTES));
        // SAFETY: the chunk is aligned, and outlives the threads.
        let first =
            unsafe { list.refill_and_take(NonNull::from(&*chunk).cast(), size_of::<Chunk>()) };
        let threads = works.map(|work| {
            let list = Arc::clone(&list);
            loom::thread::spawn(move || work(&list))
        });

        let mut pieces = Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()));
        pieces.extend(std::iter::from_fn(|| Piece::take(&list)).take(SLOTS));
        let offset = |piece: &Piece| piece.0.addr().get() - first.unwrap().addr().get();
        let mut offsets = Vec::from_iter(pieces.iter().map(offset));
        offsets.sort_unstable();
        assert_eq!(offsets, [1, 2, 3].map(|nth| nth * LEAST_SLOT_BYTES));
    });
}

fn take_one(list: &FreeList) -> Vec<Piece> {
    vec![Piece::take(list).unwrap()]
}

#[test]
fn the_loser_of_a_race_reads_nothing_that_the_winner_writes() {
    assert_each_piece_has_one_owner([take_one, take_one]);
}

#[test]
fn a_freed_piece_passes_whole_to_its_next_owner() {
    let take_and_free = |list: &FreeList| {
        Piece::take(list).unwrap().free(list);
        Vec::new()
    };
    assert_each_piece_has_one_owner([take_and_free, take_and_free]);
}

#[test]
fn a_piece_that_has_come_and_gone_fails_an_exchange() {
    let keep_the_second = |list: &FreeList| {
        let (first, second) = (Piece::take(list).unwrap(), take_one(list));
        first.free(list);
        second
    };
    assert_each_piece_has_one_owner([take_one, keep_the_second]);
}
