//! A pool's blocks and slots under `loom`, which tries the orders in which threads could see memory.
//!
//! The writers are the library's own code, and so is the reader of blocks.
#![allow(
    dead_code,
    reason = "the model needs only part of the files that it includes"
)]

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::fetch::{Chunk, Fetcher, Rest};
use annotate_trace::pool::layout::{Layout, SLOT_BEING_WRITTEN, SLOT_WORDS, counter};
use loom::sync::Arc;
use loom::sync::atomic::{AtomicU64, fence};
use loom::thread;

use blocks::{Blocks, Claim};
use slots::Slots;

#[path = "../../annotate-core/src/enabled/backend/pools/blocks.rs"]
mod blocks;
#[path = "../../annotate-core/src/enabled/backend/pools/slots.rs"]
mod slots;

/// Two blocks, each of a count and two words, and one slot.
const LAYOUT: Layout = Layout {
    block_words: 3,
    blocks: 2,
    slots: 1,
    label_words: 0,
};

#[derive(Clone)]
struct Pool(Arc<Vec<AtomicU64>>);

impl PoolBytes for Pool {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        for (bytes, word) in into.chunks_mut(8).zip(&self.0[offset as usize / 8..]) {
            bytes.copy_from_slice(&word.load(Relaxed).to_le_bytes());
        }
        fence(Acquire);
        Ok(())
    }
}

impl Pool {
    fn new() -> Self {
        let words = (0..LAYOUT.words()).map(|_| AtomicU64::new(0));
        Self(Arc::new(words.collect()))
    }

    fn blocks(&self, keeps_unread: bool) -> Blocks<'_> {
        Blocks {
            words: &self.0,
            layout: LAYOUT,
            keeps_unread,
        }
    }
}

/// Moves on from the block `old` as a thread does, and writes `first` in the new one.
fn begin_block(blocks: Blocks<'_>, old: Option<Claim>, first: u64) -> Option<Claim> {
    let claim = match blocks.keeps_unread {
        true => blocks.claim_drained(|_| true)?,
        false => blocks.claim_oldest()?,
    };
    append(blocks, claim, 1, first);
    blocks.publish(claim);
    if let Some(old) = old {
        blocks.release(old, 0);
    }
    Some(claim)
}

fn append(blocks: Blocks<'_>, claim: Claim, at: usize, word: u64) {
    let block = &blocks.words[LAYOUT.block(claim.block)..];
    block[at].store(word, Relaxed);
    blocks::commit(block, at + 1);
}

/// One round of a launcher's.
fn drain(fetcher: &mut Fetcher, pool: &Pool) -> Vec<Chunk> {
    let chunks = fetcher.fetch(pool).unwrap();
    for (block, sequence) in fetcher.drained().enumerate() {
        pool.0[LAYOUT.drained(block)].store(sequence, Release);
    }
    pool.0[counter::PROGRESS].fetch_add(1, Release);
    chunks
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(model);
}

fn words_in(chunks: &[Chunk]) -> Vec<u64> {
    chunks.iter().flat_map(|it| &it.words).copied().collect()
}

/// The writer's third block overwrites its first. Each word is ten times its block's sequence
/// number, plus its place.
#[test]
fn a_reader_gets_no_word_of_a_block_that_overwrites_the_one_it_reads() {
    static WAS_OVERTAKEN: AtomicBool = AtomicBool::new(false);
    check(|| {
        let pool = Pool::new();
        let shared = pool.clone();
        let first = begin_block(pool.blocks(false), None, 11);
        let second = begin_block(pool.blocks(false), first, 21).unwrap();
        let reader = thread::spawn(move || Fetcher::new(LAYOUT).fetch(&shared).unwrap());
        append(pool.blocks(false), second, 2, 22);
        let third = begin_block(pool.blocks(false), Some(second), 31).unwrap();
        assert_eq!((third.block, third.sequence), (0, 3));
        for chunk in reader.join().unwrap() {
            let whole = [1, 2].map(|place| chunk.sequence * 10 + place);
            assert!(whole.starts_with(&chunk.words), "{chunk:?}");
            assert_eq!(chunk.words.is_empty(), chunk.rest == Rest::Lost);
            WAS_OVERTAKEN.fetch_or(chunk.rest == Rest::Lost, Relaxed);
        }
    });
    assert!(
        WAS_OVERTAKEN.load(Relaxed),
        "no order reached the overwrite"
    );
}

#[test]
fn a_launcher_gets_every_word_once_and_in_order() {
    static HAS_REUSED_BLOCK: AtomicBool = AtomicBool::new(false);
    check(|| {
        let pool = Pool::new();
        pool.blocks(true).mark_untouched();
        let first = begin_block(pool.blocks(true), None, 1).unwrap();
        let shared = pool.clone();
        let launcher = thread::spawn(move || {
            let mut fetcher = Fetcher::new(LAYOUT);
            let chunks = drain(&mut fetcher, &shared);
            (fetcher, chunks)
        });
        append(pool.blocks(true), first, 2, 2);
        let second = begin_block(pool.blocks(true), Some(first), 3);
        let third = begin_block(pool.blocks(true), second, 4);
        let (mut fetcher, mut chunks) = launcher.join().unwrap();
        chunks.extend(fetcher.fetch(&pool).unwrap());
        assert!(chunks.iter().all(|chunk| chunk.rest != Rest::Lost));
        assert_eq!(words_in(&chunks), [1, 2, 3, 4][..3 + third.iter().len()]);
        HAS_REUSED_BLOCK.fetch_or(third.is_some(), Relaxed);
    });
    assert!(HAS_REUSED_BLOCK.load(Relaxed), "no order reused a block");
}

#[test]
fn no_block_has_two_owners() {
    check(|| {
        let pool = Pool::new();
        let taken = begin_block(pool.blocks(false), None, 1).unwrap();
        let claim = |pool: Pool| move || pool.blocks(false).claim_oldest().map(|claim| claim.block);
        let other = thread::spawn(claim(pool.clone()));
        let claims = [claim(pool)(), other.join().unwrap()];
        assert_eq!(
            Vec::from_iter(claims.into_iter().flatten()),
            [1 - taken.block]
        );
    });
}

/// Of the two blocks, one is drained and the other untouched.
#[test]
fn no_block_of_a_launchers_has_two_owners_and_none_is_overlooked() {
    check(|| {
        let pool = Pool::new();
        pool.blocks(true).mark_untouched();
        let first = begin_block(pool.blocks(true), None, 1).unwrap();
        pool.blocks(true).release(first, 0);
        drain(&mut Fetcher::new(LAYOUT), &pool);
        let claim = |pool: Pool| move || pool.blocks(true).claim_drained(|_| true).unwrap().block;
        let other = thread::spawn(claim(pool.clone()));
        let mut blocks = [claim(pool)(), other.join().unwrap()];
        blocks.sort_unstable();
        assert_eq!(blocks, [0, 1]);
    });
}

/// The reader takes the steps of `annotate-trace`'s: the id, the slot, and the id again.
#[test]
fn a_slot_is_read_whole_or_not_at_all() {
    fn slots(pool: &Pool) -> Slots<'_> {
        Slots::in_pool(&pool.0, &LAYOUT)
    }

    fn add(pool: &Pool, id: u64) {
        let fill =
            |slot: &[AtomicU64; SLOT_WORDS]| slot[..2].iter().for_each(|it| it.store(id, Relaxed));
        slots(pool).claim(id).unwrap().fill(id, fill);
    }

    check(|| {
        let pool = Pool::new();
        add(&pool, 1);
        let shared = pool.clone();
        let reader = thread::spawn(move || {
            let read = |at: usize| {
                let mut bytes = [0; 8];
                shared.read_at(at as u64 * 8, &mut bytes).unwrap();
                u64::from_le_bytes(bytes)
            };
            let id = read(LAYOUT.slot_id(0));
            let words = [0, 1].map(|at| read(LAYOUT.slot(0) + at));
            if id != 0 && id & SLOT_BEING_WRITTEN == 0 && read(LAYOUT.slot_id(0)) == id {
                assert_eq!(words, [id; 2]);
            }
        });
        slots(&pool).find(1).unwrap().free();
        add(&pool, 2);
        reader.join().unwrap();
    });
}
