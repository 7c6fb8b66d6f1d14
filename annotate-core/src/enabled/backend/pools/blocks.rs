//! How threads take and give back a pool's blocks, while a reader copies them.
//!
//! Nothing that is read back from the pool is trusted, since others can write to its file.
//! `tests/suites/pool_model.rs` checks the orderings, against the real reader.

use std::sync::atomic::Ordering;

use annotate_trace::pool::layout::{BlockState, DirectoryEntry, Layout, counter};

use super::{AtomicU64, fence};

#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    /// The pool, at least up to its table of drained blocks.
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

impl Blocks<'_> {
    /// Takes the oldest block that can be overwritten. Readers ignore it until it is published.
    pub(super) fn claim_oldest(&self) -> Option<Claim> {
        // In the first lap, every free block may be resting.
        (0..2 * self.layout.blocks).find_map(|_| self.try_next_block())
    }

    fn try_next_block(&self) -> Option<Claim> {
        let sequence = self.next_sequence();
        let block = (sequence.wrapping_sub(1) % self.layout.blocks as u64) as usize;
        let word = self.entry_of(block).load(Ordering::Relaxed);
        let found = DirectoryEntry::from_word(word);
        match found.state {
            BlockState::Claimed | BlockState::Owned => None,
            BlockState::Resting => {
                let state = BlockState::Released;
                self.replace_entry(block, word, DirectoryEntry { state, ..found });
                None
            }
            BlockState::Unused | BlockState::Released => self.take(Claim { block, sequence }, word),
        }
    }

    /// To be called before a pool that keeps what is unread is first used, or read.
    pub(super) fn mark_untouched(&self) {
        self.words[counter::UNTOUCHED_BLOCKS].store(self.layout.blocks as u64, Ordering::Relaxed);
    }

    /// For such a pool: takes a block that the launcher has drained, so that the pool stays small.
    /// Failing that it takes the first untouched one, if `may_touch` allows that block.
    pub(super) fn claim_drained(&self, may_touch: impl Fn(usize) -> bool) -> Option<Claim> {
        self.find_drained().or_else(|| {
            let one_less = |untouched: u64| {
                let block = self.layout.blocks_in_use(untouched);
                untouched.checked_sub(1).filter(|_| may_touch(block))
            };
            // A reader that sees the sequence number also sees this change.
            let untouched = self.words[counter::UNTOUCHED_BLOCKS]
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less)
                .ok()?;
            let (block, sequence) = (self.layout.blocks_in_use(untouched), self.next_sequence());
            self.take(Claim { block, sequence }, 0)
        })
    }

    /// Once a search has failed, there is no other until the launcher has drained more.
    fn find_drained(&self) -> Option<Claim> {
        let load = |at: usize| self.words[at].load(Ordering::Relaxed);
        // The launcher writes it after the blocks that it has freed.
        let progress = self.words[counter::PROGRESS].load(Ordering::Acquire);
        if load(counter::NONE_DRAINED_AT) == progress {
            return None;
        }
        let in_use = self.layout.blocks_in_use(load(counter::UNTOUCHED_BLOCKS));
        let first = load(counter::NEXT_TO_TRY).min(in_use as u64) as usize;
        let mut blocks = (first..in_use).chain(0..first);
        let claim = blocks.find_map(|block| self.take_if_drained(block));
        let (at, word) = match claim {
            Some(claim) => (counter::NEXT_TO_TRY, claim.block as u64 + 1),
            None => (counter::NONE_DRAINED_AT, progress),
        };
        self.words[at].store(word, Ordering::Relaxed);
        claim
    }

    fn take_if_drained(&self, block: usize) -> Option<Claim> {
        let word = self.entry_of(block).load(Ordering::Relaxed);
        let found = DirectoryEntry::from_word(word);
        let drained = self.words[self.layout.drained(block)].load(Ordering::Acquire);
        if !found.is_complete() || drained != found.sequence {
            return None;
        }
        let sequence = self.next_sequence();
        self.take(Claim { block, sequence }, word)
    }

    fn next_sequence(&self) -> u64 {
        // A reader that sees this number then sees all that the thread has written so far.
        let taken = self.words[counter::SEQUENCE].fetch_add(1, Ordering::Release);
        taken.wrapping_add(1)
    }

    /// It fails unless the block's entry is still `found`.
    fn take(&self, claim: Claim, found: u64) -> Option<Claim> {
        let (sequence, state) = (claim.sequence, BlockState::Claimed);
        let is_ours = self.replace_entry(claim.block, found, DirectoryEntry { sequence, state });
        // A reader that copies any of our words then finds the entry changed.
        fence(Ordering::Release);
        is_ours.then_some(claim)
    }

    fn replace_entry(&self, block: usize, found: u64, new: DirectoryEntry) -> bool {
        // Pairs with the release of the block's last owner.
        self.entry_of(block)
            .compare_exchange(found, new.to_word(), Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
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

    /// To be called once the block's beginning is committed.
    pub(super) fn publish(&self, claim: Claim) {
        self.set_state(claim, BlockState::Owned);
    }

    /// To be called once the thread's next block is published, and has a record. `events` began in this one.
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
