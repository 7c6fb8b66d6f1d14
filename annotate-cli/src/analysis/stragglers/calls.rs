//! The calls of a few rows of one process, in the order in which they began.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::rows::{RowId, Rows, SiteCache};
use super::survey::Reader;
use crate::analysis::ranges::Range;

/// Ranges come as they end, and threads take turns. So many calls wait here to be put in order.
const HELD: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Call {
    /// Its row's place among the chosen.
    pub(super) row: usize,
    pub(super) start: u64,
    pub(super) end: u64,
}

/// Takes in calls, through [`OrderedCalls`].
pub(super) trait CallSink {
    type Output: Send;

    /// For every range, be it of a chosen row or not.
    fn add_range(&mut self, _range: &Range) {}

    fn take(&mut self, call: Call);

    fn finish(self) -> Self::Output;
}

pub(super) struct OrderedCalls<'a, S> {
    rows: &'a Rows,
    chosen: &'a [RowId],
    sites: SiteCache<Option<usize>>,
    /// Of two that begin together, the longer comes out first.
    held: BinaryHeap<(Reverse<u64>, u64, usize)>,
    sink: S,
}

impl<'a, S: CallSink> OrderedCalls<'a, S> {
    pub(super) fn new(rows: &'a Rows, chosen: &'a [RowId], sink: S) -> Self {
        Self {
            rows,
            chosen,
            sites: SiteCache::new(),
            held: BinaryHeap::new(),
            sink,
        }
    }

    fn pass_on_all_but(&mut self, count: usize) {
        while self.held.len() > count
            && let Some((Reverse(start), end, row)) = self.held.pop()
        {
            self.sink.take(Call { row, start, end });
        }
    }
}

impl<S: CallSink> Reader for OrderedCalls<'_, S> {
    type Output = S::Output;

    fn add(&mut self, range: &Range) {
        self.sink.add_range(range);
        let row = self.sites.get(range, |key| {
            let id = self.rows.id(&key)?;
            self.chosen.iter().position(|&it| it == id)
        });
        (self.held).extend(row.map(|row| (Reverse(range.start), range.end(), row)));
        self.pass_on_all_but(HELD);
    }

    fn finish(mut self) -> S::Output {
        self.pass_on_all_but(0);
        self.sink.finish()
    }
}

/// Which calls of a row are compared, and how they share a fixed number of *batches*: runs of
/// consecutive calls that are added up, so that memory does not grow with the steps.
#[derive(Clone, Copy)]
pub(super) struct Batching {
    /// Calls that end before this time do not count.
    pub(super) not_before: u64,
    /// 1 if the first call is passed over: it shows who started last, and holds each one's set-up.
    pub(super) skipped: u64,
    /// How many calls every peer has, with that one.
    pub(super) calls: u64,
    pub(super) per_batch: u64,
}

impl Batching {
    pub(super) fn new(calls: u64, batches: u64, not_before: u64) -> Self {
        let skipped = u64::from(calls >= 4);
        Self {
            not_before,
            skipped,
            calls,
            per_batch: (calls - skipped).div_ceil(batches).max(1),
        }
    }

    pub(super) fn batches(&self) -> usize {
        (self.calls - self.skipped).div_ceil(self.per_batch) as usize
    }

    /// `call` counts from 0.
    pub(super) fn batch_of(&self, call: u64) -> Option<usize> {
        (self.skipped..self.calls)
            .contains(&call)
            .then(|| ((call - self.skipped) / self.per_batch) as usize)
    }

    /// The first and the last call of a batch.
    pub(super) fn calls_of(&self, batch: usize) -> (u64, u64) {
        let first = self.skipped + batch as u64 * self.per_batch;
        (first, (first + self.per_batch).min(self.calls) - 1)
    }
}
