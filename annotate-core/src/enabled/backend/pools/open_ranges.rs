//! A thread's open push/pop ranges, with which each of its blocks begins.

use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::model::{DomainId, RangeId};
use annotate_trace::record::RecordKind;

use super::pool::Pool;
use crate::enabled::backend::Record;
use crate::enabled::catalog::Label;
use crate::enabled::sys::own_vec::OwnVec;

/// A copy of a longer record is shortened to this.
pub(super) const MAX_COPY_WORDS: usize = 64;
/// The copies take at most this much of a block: the innermost 200 ranges with static names.
const MAX_WORDS: usize = 400;

pub(super) struct OpenRanges {
    /// Oldest first.
    ranges: OwnVec<OpenRange>,
    /// The records of those that have more than a label and a time.
    records: OwnVec<u64>,
}

#[derive(Clone, Copy)]
struct OpenRange {
    label: &'static Label,
    ticks: u64,
    id: RangeId,
    /// How much of `records` is its own.
    record_words: u16,
}

impl OpenRange {
    #[inline(always)]
    fn new(label: &'static Label, ticks: u64, record_words: u16) -> Self {
        Self {
            label,
            ticks,
            id: RangeId::NONE,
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
        usize::from(self.record_words).max(2) + identify as usize
    }
}

impl OpenRanges {
    pub(super) const fn new() -> Self {
        Self {
            ranges: OwnVec::new(),
            records: OwnVec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Adds a range with a static name and no keys, unless that would need an allocation.
    #[inline(always)]
    pub(super) fn try_push_bare(&mut self, label: &'static Label, ticks: u64) -> bool {
        self.ranges.push_if_room(OpenRange::new(label, ticks, 0))
    }

    pub(super) fn is_newest_in(&self, domain: DomainId) -> bool {
        let newest = self.ranges.last();
        newest.is_some_and(|it| it.label.domain.id == domain)
    }

    #[inline(always)]
    pub(super) fn pop_newest(&mut self) {
        if let Some(newest) = self.ranges.pop()
            && newest.record_words != 0
        {
            let others = self.records.len().wrapping_sub(newest.record_words.into());
            self.records.truncate(others);
        }
    }

    /// Whether there is memory for a [`push`](Self::push).
    #[inline(always)]
    pub(super) fn reserve(&mut self) -> bool {
        self.ranges.reserve(1) && self.records.reserve(MAX_COPY_WORDS)
    }

    pub(super) fn push(&mut self, label: &'static Label, record: Record<'_>, ticks: u64) {
        let before = self.records.len();
        if record.word_count() > 2 {
            record.encode_within(MAX_COPY_WORDS, ticks, |word| {
                self.records.push_if_room(word);
            });
        }
        let record_words = (self.records.len() - before) as u16;
        self.ranges
            .push_if_room(OpenRange::new(label, ticks, record_words));
    }

    /// The same for a record of at most [`MAX_COPY_WORDS`] that has just been written to a block.
    #[inline(always)]
    pub(super) fn push_copy(&mut self, label: &'static Label, record: &[AtomicU64], ticks: u64) {
        let words = record.iter().map(|word| word.load(Ordering::Relaxed));
        let record_words = self.records.extend_if_room(words) as u16;
        self.ranges
            .push_if_room(OpenRange::new(label, ticks, record_words));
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

    /// Gives `put` the records of the innermost ranges, and returns how many others are left out.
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
        for range in &self.ranges[first..] {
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
        first - older
    }
}
