//! Copies blocks out of a pool whose process may be overwriting them.
//!
//! `tests/suites/pool_model.rs` checks this against the process's side.

use std::io;

use crate::pool::bytes::{PoolBytes, read_word, read_words};
use crate::pool::layout::{DirectoryEntry, Layout, counter};

/// Words that one block has gained since the fetch before.
#[derive(Debug)]
pub struct Chunk {
    /// The block's sequence number.
    pub sequence: u64,
    /// Whole records and memos.
    pub words: Vec<u64>,
    /// What comes after them.
    pub rest: Rest,
}

/// What follows a [`Chunk`] in its block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rest {
    /// More may be added.
    Pending,
    /// Nothing: the block is complete.
    Nothing,
    /// Whatever it was, it has been overwritten.
    Lost,
}

/// Remembers how much of each block has been copied.
#[derive(Debug)]
pub struct Fetcher {
    layout: Layout,
    /// By block, as far as blocks are in use.
    progress: Vec<Progress>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    sequence: u64,
    words: usize,
    is_pending: bool,
}

impl Fetcher {
    /// Nothing has been copied.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            progress: Vec::new(),
        }
    }

    /// All that is new, in order of sequence, and so in the order in which each thread wrote it.
    pub fn fetch(&mut self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<Vec<Chunk>> {
        // A thread publishes a block before it releases the one before. So the block after one that
        // is complete in `earlier` is within `newest`, and the block before one that is within
        // `newest` is in `later`.
        let earlier = self.read_directory(pool)?;
        let newest = read_word(pool, counter::SEQUENCE)?;
        let later = self.read_directory(pool)?;

        let (mut chunks, mut wanted) = (Vec::new(), Vec::new());
        for (block, progress) in self.progress.iter_mut().enumerate() {
            let earlier = earlier.get(block).copied().unwrap_or_default();
            let [earlier, entry] = [earlier, later[block]].map(DirectoryEntry::from_word);
            let is_same = entry.sequence == progress.sequence;
            if progress.is_pending && !(is_same && entry.is_readable()) {
                chunks.push(progress.lose());
            }
            if entry.is_readable() && entry.sequence <= newest && (!is_same || progress.is_pending)
            {
                let is_complete = earlier.sequence == entry.sequence && earlier.is_complete();
                wanted.push((entry.sequence, block, is_complete));
            }
        }
        // Newest first: if the process overtakes us, it is the oldest that are lost.
        wanted.sort_unstable();
        for &(sequence, block, is_complete) in wanted.iter().rev() {
            chunks.push(self.copy(pool, block, sequence, is_complete)?);
        }
        chunks.sort_by_key(|chunk| chunk.sequence);
        Ok(chunks)
    }

    /// The entries of the blocks that are in use, each of which then has its progress.
    fn read_directory(&mut self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<Vec<u64>> {
        let untouched = read_word(pool, counter::UNTOUCHED_BLOCKS)?;
        let in_use = self
            .layout
            .blocks_in_use(untouched)
            .max(self.progress.len());
        self.progress.resize(in_use, Progress::default());
        read_words(pool, self.layout.directory(0), in_use)
    }

    fn copy(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        block: usize,
        sequence: u64,
        is_complete: bool,
    ) -> io::Result<Chunk> {
        let (start, progress) = (self.layout.block(block), &mut self.progress[block]);
        if progress.sequence != sequence {
            (progress.sequence, progress.words) = (sequence, 0);
        }
        let written = usize::try_from(read_word(pool, start)?).unwrap_or(usize::MAX);
        if !(progress.words..self.layout.block_words).contains(&written) {
            return Ok(progress.lose());
        }
        let words = read_words(pool, start + 1 + progress.words, written - progress.words)?;
        // Whoever overwrites a block changes its entry first.
        let entry = DirectoryEntry::from_word(read_word(pool, self.layout.directory(block))?);
        if entry.sequence != sequence {
            return Ok(progress.lose());
        }
        (progress.words, progress.is_pending) = (written, !is_complete);
        let rest = if is_complete {
            Rest::Nothing
        } else {
            Rest::Pending
        };
        Ok(Chunk {
            sequence,
            words,
            rest,
        })
    }

    /// For each block that is in use, its sequence number if all of it has been copied, or else 0.
    pub fn drained(&self) -> impl Iterator<Item = u64> {
        let drained = |it: &Progress| if it.is_pending { 0 } else { it.sequence };
        self.progress.iter().map(drained)
    }
}

impl Progress {
    fn lose(&mut self) -> Chunk {
        self.is_pending = false;
        Chunk {
            sequence: self.sequence,
            words: Vec::new(),
            rest: Rest::Lost,
        }
    }
}
