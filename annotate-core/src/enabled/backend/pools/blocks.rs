//! How threads take and give back a pool's blocks, while a reader copies them.
//!
//! Nothing that is read back from the pool is trusted, since others can write to its file.
//! `tests/suites/pool_model.rs` checks the orderings, against the real reader.

use std::sync::atomic::Ordering;

use annotate_trace::pool::layout::{BlockState, DirectoryEntry, Layout, counter};

use super::{AtomicU64, fence};

#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    /// The whole pool.
    pub(super) words: &'a [AtomicU64],
    pub(super) layout: Layout,
    /// Whether a block may be overwritten only once a launcher has read it.
    pub(super) keeps_unread: bool,
}

/// One use of a block.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) block: usize,
    pub(super) sequence: u64,
}

impl<'a> Blocks<'a> {
    /// Takes the oldest block that can be overwritten. Readers ignore it until it is published.
    pub(super) fn claim(&self) -> Option<Claim> {
        // In the first lap, every free block may be resting.
        (0..2 * self.layout.blocks).find_map(|_| self.try_next_block())
    }

    fn try_next_block(&self) -> Option<Claim> {
        // A reader that sees this number then sees all that the thread has written so far.
        let taken = self.words[counter::SEQUENCE].fetch_add(1, Ordering::Release);
        let claim = Claim {
            block: (taken % self.layout.blocks as u64) as usize,
            sequence: taken.wrapping_add(1),
        };
        let word = self.entry_of(claim.block).load(Ordering::Relaxed);
        let found = DirectoryEntry::from_word(word);
        let (sequence, state) = match found.state {
            BlockState::Claimed | BlockState::Owned => return None,
            _ if self.keeps_unread && !self.is_drained(claim.block, found) => return None,
            BlockState::Resting => (found.sequence, BlockState::Released),
            BlockState::Unused | BlockState::Released => (claim.sequence, BlockState::Claimed),
        };
        let entry = DirectoryEntry { sequence, state }.to_word();
        // Pairs with the release of the block's last owner.
        self.entry_of(claim.block)
            .compare_exchange(word, entry, Ordering::Acquire, Ordering::Relaxed)
            .ok()?;
        // A reader that copies any of our words then finds the entry changed.
        fence(Ordering::Release);
        (state == BlockState::Claimed).then_some(claim)
    }

    fn is_drained(&self, block: usize, entry: DirectoryEntry) -> bool {
        self.words[self.layout.drained(block)].load(Ordering::Acquire) == entry.sequence
    }

    fn entry_of(&self, block: usize) -> &AtomicU64 {
        &self.words[self.layout.directory(block)]
    }

    /// The claim on a block that is owned.
    pub(super) fn claim_on(&self, block: usize) -> Claim {
        let entry = DirectoryEntry::from_word(self.entry_of(block).load(Ordering::Relaxed));
        Claim {
            block,
            sequence: entry.sequence,
        }
    }

    /// The block's words, for its owner to [`commit`].
    pub(super) fn words_of(&self, claim: Claim) -> &'a [AtomicU64] {
        &self.words[self.layout.block(claim.block)..][..self.layout.block_words]
    }

    /// To be called once the block's beginning is committed.
    pub(super) fn publish(&self, claim: Claim) {
        self.set_state(claim, BlockState::Owned);
    }

    /// To be called once the thread's next block is published. `events` began in this one.
    pub(super) fn release(&self, claim: Claim, events: u64) {
        let newest = self.words[counter::SEQUENCE].load(Ordering::Relaxed);
        let is_old = newest.wrapping_sub(claim.sequence) > self.layout.blocks as u64 / 2;
        let state = if is_old && !self.keeps_unread {
            BlockState::Resting
        } else {
            BlockState::Released
        };
        self.set_state(claim, state);
        // A reader that counts these events finds the block released, or overwritten.
        self.words[counter::RELEASED_EVENTS].fetch_add(events, Ordering::Release);
    }

    fn set_state(&self, Claim { block, sequence }: Claim, state: BlockState) {
        let entry = DirectoryEntry { sequence, state };
        self.entry_of(block)
            .swap(entry.to_word(), Ordering::Release);
    }
}

/// Hands readers the words of a block before `end`. The block's first word counts the others.
#[inline(always)]
pub(super) fn commit(block: &[AtomicU64], end: usize) {
    if let Some(count) = block.first() {
        count.store(end as u64 - 1, Ordering::Release);
    }
}
