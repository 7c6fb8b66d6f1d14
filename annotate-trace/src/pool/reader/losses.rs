//! What the reader of a pool did not get.

use crate::format::LeftOut;

/// How many kinds of loss there are.
const KINDS: usize = 5;

/// Counts of what is missing. An *event* is a range, a mark or a counter's sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Losses {
    /// Events that were overwritten before they were read.
    pub overwritten: u64,
    /// Events that the process could not write: it had too many threads, or its launcher was stuck.
    pub dropped: u64,
    /// Among the overwritten, ranges that were still open, beneath a stack too deep to copy whole.
    pub hidden_ranges: u64,
    /// Start/end ranges that were still open when events were lost, and had no slot to be known from.
    pub without_slot: u64,
    /// Blocks that could not be understood.
    pub damaged_blocks: u64,
}

impl Losses {
    /// The notes by which a trace says so.
    pub fn notes(&self) -> impl Iterator<Item = LeftOut> + use<> {
        let notes: [fn(u64) -> LeftOut; KINDS] = [
            LeftOut::Overwritten,
            LeftOut::WithoutRoom,
            LeftOut::OuterRanges,
            LeftOut::WithoutSlot,
            LeftOut::DamagedBlocks,
        ];
        let counted = self.counts().into_iter().zip(notes);
        (counted.filter(|&(count, _)| count > 0)).map(|(count, note)| note(count))
    }

    /// Joins each count with its like in `other`, such as by adding them.
    pub fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        let (own, other) = (self.counts(), other.counts());
        Self::from_counts(std::array::from_fn(|at| join(own[at], other[at])))
    }

    pub(super) fn counts(mut self) -> [u64; KINDS] {
        self.counts_mut().map(|count| *count)
    }

    pub(super) fn from_counts(counts: [u64; KINDS]) -> Self {
        let mut losses = Self::default();
        for (own, count) in losses.counts_mut().into_iter().zip(counts) {
            *own = count;
        }
        losses
    }

    fn counts_mut(&mut self) -> [&mut u64; KINDS] {
        [
            &mut self.overwritten,
            &mut self.dropped,
            &mut self.hidden_ranges,
            &mut self.without_slot,
            &mut self.damaged_blocks,
        ]
    }
}
