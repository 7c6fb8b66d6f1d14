//! A thread's open push/pop ranges, with which each of its blocks begins.

use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::meters::Meters;
use annotate_trace::model::{DomainId, RangeId};
use annotate_trace::record::RecordKind;

use super::pool::Pool;
use crate::enabled::backend::Record;
use crate::enabled::catalog::Label;
use crate::enabled::sys::own_vec::OwnVec;

/// The length of a record that has only its header and its ticks.
pub(super) const BARE_WORDS: usize = 2;
/// A copy of a longer record is shortened to this.
pub(super) const MAX_COPY_WORDS: usize = 64;
/// The copies take at most this much of a block: the innermost 200 ranges with static names.
const MAX_WORDS: usize = 400;
/// So many of the innermost ranges are copied with the meters that they began with.
const MAX_METERED: usize = 16;

/// So many of the newest ranges can go without a copy.
const MAX_UNCOPIED: usize = 16;

pub(super) struct OpenRanges {
    /// As the thread's records have them. They change only while no range is uncopied.
    pub(super) meters: Meters,
    /// The newest ranges, whose records are still in the thread's block. Most end while they are.
    uncopied: [Option<Uncopied>; MAX_UNCOPIED],
    uncopied_count: usize,
    /// The others, oldest first.
    ranges: OwnVec<OpenRange>,
    /// The records of those that have more than a label and a time.
    records: OwnVec<u64>,
}

#[derive(Clone, Copy)]
struct Uncopied {
    label: &'static Label,
    /// Where in the block the last word of its record is, and how long that is.
    last: usize,
    words: usize,
}

#[derive(Clone, Copy)]
struct OpenRange {
    label: &'static Label,
    ticks: u64,
    id: RangeId,
    meters: Meters,
    /// How much of `records` is its own.
    record_words: u16,
}

impl OpenRange {
    fn new(label: &'static Label, ticks: u64, meters: Meters, record_words: u16) -> Self {
        Self {
            label,
            ticks,
            id: RangeId::NONE,
            meters,
            record_words,
        }
    }

    fn identify_record(&self) -> Option<Record<'static>> {
        Some(Record {
            id: Some(self.id.get()?.0),
            ..Record::new(RecordKind::Identify, 0)
        })
    }

    fn copy_words(&self) -> usize {
        let identify = self.identify_record().map_or(0, |it| it.word_count());
        usize::from(self.record_words).max(BARE_WORDS) + identify as usize
    }
}

impl OpenRanges {
    pub(super) const fn new() -> Self {
        Self {
            meters: Meters::UNKNOWN,
            uncopied: [None; MAX_UNCOPIED],
            uncopied_count: 0,
            ranges: OwnVec::new(),
            records: OwnVec::new(),
        }
    }

    /// Adds a range whose record is about to be written to the block, in at most [`MAX_COPY_WORDS`]
    /// up to `last`. Returns whether it could.
    #[inline(always)]
    pub(super) fn try_push(&mut self, label: &'static Label, last: usize, words: usize) -> bool {
        let Some(place) = self.uncopied.get_mut(self.uncopied_count) else {
            return false;
        };
        *place = Some(Uncopied { label, last, words });
        self.uncopied_count += 1;
        true
    }

    pub(super) fn is_newest_in(&self, domain: DomainId) -> bool {
        let label = match self.uncopied[..self.uncopied_count].last() {
            Some(newest) => newest.map(|it| it.label),
            None => self.ranges.last().map(|it| it.label),
        };
        label.is_some_and(|label| label.domain.id == domain)
    }

    #[inline(always)]
    pub(super) fn pop_newest(&mut self) {
        // One instruction subtracts and compares.
        self.uncopied_count = self.uncopied_count.wrapping_sub(1);
        if self.uncopied_count.cast_signed() >= 0 {
            return;
        }
        self.uncopied_count = 0;
        if let Some(newest) = self.ranges.pop() {
            let others = self.records.len().wrapping_sub(newest.record_words.into());
            self.records.truncate(others);
        }
    }

    #[inline]
    pub(super) fn has_uncopied(&self) -> bool {
        self.uncopied_count > 0
    }

    /// For when the block is no longer mapped.
    pub(super) fn forget_uncopied(&mut self) {
        self.uncopied_count = 0;
    }

    /// To be called before the thread leaves its block or its pool, and before `is_empty`, `push`,
    /// `pop`, `identify` and `copy`, which see only the ranges that have been copied.
    #[inline]
    pub(super) fn copy_from_block(&mut self, block: &[AtomicU64]) {
        for at in 0..std::mem::take(&mut self.uncopied_count) {
            if let Some(Uncopied { label, last, words }) = self.uncopied[at]
                && let Some(record) = block.get(last + 1 - words..=last)
                && self.reserve()
            {
                let word = |word: &AtomicU64| word.load(Ordering::Relaxed);
                let kept = if record.len() > BARE_WORDS {
                    record
                } else {
                    &[]
                };
                kept.iter()
                    .for_each(|it| _ = self.records.push_if_room(word(it)));
                let range = OpenRange::new(label, word(&record[1]), self.meters, kept.len() as u16);
                self.ranges.push_if_room(range);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Whether there is memory for a [`push`](Self::push).
    pub(super) fn reserve(&mut self) -> bool {
        self.ranges.reserve(1) && self.records.reserve(MAX_COPY_WORDS)
    }

    pub(super) fn push(&mut self, label: &'static Label, record: Record<'_>, ticks: u64) {
        let before = self.records.len();
        if record.word_count() as usize > BARE_WORDS {
            record.encode_within(MAX_COPY_WORDS, ticks, &mut |word| {
                self.records.push_if_room(word);
            });
        }
        let record_words = (self.records.len() - before) as u16;
        self.ranges
            .push_if_room(OpenRange::new(label, ticks, self.meters, record_words));
    }

    pub(super) fn pop(&mut self, domain: DomainId) {
        if let Some(at) = self
            .ranges
            .iter()
            .rposition(|it| it.label.domain.id == domain)
        {
            let (start, range) = (self.record_start(at), self.ranges.remove(at));
            self.records
                .remove_range(start..start + usize::from(range.record_words));
        }
    }

    /// Where in `records` the ranges from position `at` on begin.
    fn record_start(&self, at: usize) -> usize {
        let words = self.ranges[at..].iter().map(|it| it.record_words);
        self.records.len() - words.map(usize::from).sum::<usize>()
    }

    pub(super) fn identify(&mut self, newer: usize, id: RangeId) {
        if let Some(range) = self.ranges.iter_mut().nth_back(newer) {
            range.id = id;
        }
    }

    /// Gives `put` the records of the innermost ranges and of the meters, and returns how many ranges are left out.
    /// Those from before the pool began are none of its business.
    pub(super) fn copy(&self, pool: &Pool, mut put: impl FnMut(u64)) -> usize {
        let older = self
            .ranges
            .partition_point(|it| it.ticks < pool.began.ticks);
        let mut words = 0;
        let fitting = self.ranges[older..].iter().rev().take_while(|range| {
            words += range.copy_words();
            words <= MAX_WORDS
        });
        let first = self.ranges.len() - fitting.count();
        let mut records = &self.records[self.record_start(first)..];
        let mut noted = Meters::UNKNOWN;
        for (at, range) in self.ranges.iter().enumerate().skip(first) {
            if at + MAX_METERED >= self.ranges.len() {
                range
                    .meters
                    .encode_changes(&noted, 0, range.ticks, &mut put);
                noted = range.meters;
            }
            let (own, rest) = records.split_at(range.record_words.into());
            let offset = pool.offset_of(range.label);
            match own.split_first() {
                None => Record::new(RecordKind::Push, offset).encode(range.ticks, &mut put),
                Some((&header, body)) => {
                    put(Record::with_subject(header, offset));
                    body.iter().copied().for_each(&mut put);
                }
            }
            if let Some(identify) = range.identify_record() {
                identify.encode(range.ticks, &mut put);
            }
            records = rest;
        }
        self.meters.encode_changes(&noted, 0, 0, &mut put);
        first - older
    }
}
