//! Where the time of one process or thread went, in all or within a period.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use annotate_trace::list::grown_to;
use annotate_trace::summary::{Length, MAX_ROWS, Measure, Measured, OTHER_NAMES, SummaryRow};
use indexmap::IndexMap;

use super::rows::{RowId, SiteCache, own_key};
use crate::analysis::ranges::Range;
use crate::analysis::row_identity::RowKey;

/// The calls of one row. Times are nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Times {
    pub(crate) calls: u64,
    pub(crate) total: u64,
    pub(crate) self_time: u64,
    /// Of the whole calls, also where only their part within a period counts.
    self_cpu: Measured,
    /// Whether the two times are only lower bounds.
    pub(crate) is_bound: bool,
    /// The length of the call that ended first.
    pub(super) first: u64,
    /// The start and the length of the call that began last.
    pub(super) last: (u64, Length),
}

impl Times {
    pub(super) fn of_saved(row: &SummaryRow) -> Self {
        let [total, self_time, ..] = row.lengths();
        Self {
            calls: row.calls,
            total: total.nanos,
            self_time: self_time.nanos,
            self_cpu: row.measures[Measure::SelfCpu],
            is_bound: total.is_bound,
            ..Self::default()
        }
    }

    /// `None` unless all calls were measured to their ends.
    pub(super) fn self_cpu(&self) -> Option<u64> {
        (self.self_cpu.calls == self.calls && !self.is_bound).then_some(self.self_cpu.sum)
    }

    fn add(&mut self, other: &Self) {
        self.self_cpu.add(other.self_cpu);
        if self.calls == 0 {
            self.first = other.first;
        }
        self.calls = self.calls.saturating_add(other.calls);
        self.total = self.total.saturating_add(other.total);
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.is_bound |= other.is_bound;
        if other.last.0 >= self.last.0 {
            self.last = other.last;
        }
    }
}

#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) rows: BTreeMap<RowId, Times>,
    /// From the start of its first range to the end of its last. A saved summary has none.
    pub(crate) span: Option<(u64, u64)>,
    /// The time that its busiest thread spent in ranges.
    pub(crate) in_ranges: u64,
}

impl Profile {
    pub(super) fn set_rows(&mut self, rows: impl IntoIterator<Item = (RowId, Times)>) {
        self.rows.clear();
        for (row, times) in rows {
            self.rows.entry(row).or_default().add(&times);
        }
    }

    pub(super) fn times(&self, row: RowId) -> Times {
        self.rows.get(&row).copied().unwrap_or_default()
    }

    pub(crate) fn length(&self) -> u64 {
        self.span.map_or(self.in_ranges, |(from, to)| to - from)
    }

    /// The share of its span that it spent in ranges.
    pub(crate) fn busy_share(&self) -> f64 {
        (self.in_ranges as f64 / self.length().max(1) as f64).min(1.0)
    }

    /// What a loss is measured against. It leaves out most of the time that is in no range, such as
    /// that between two profiling windows.
    pub(super) fn run(&self) -> f64 {
        self.in_ranges.max(self.length() / 10) as f64
    }
}

/// Adds up ranges as they end.
pub(super) struct Tally {
    period: RangeInclusive<u64>,
    rows: IndexMap<RowKey, Times>,
    sites: SiteCache<usize>,
    /// By thread and depth: the time in the ranges that have ended inside the one that is open above.
    inner: Vec<Vec<u64>>,
    span: Option<(u64, u64)>,
}

impl Tally {
    pub(super) fn within(period: RangeInclusive<u64>) -> Self {
        Self {
            period,
            rows: IndexMap::new(),
            sites: SiteCache::new(),
            inner: Vec::new(),
            span: None,
        }
    }

    pub(super) fn add(&mut self, range: &Range) {
        let start = range.start.max(*self.period.start());
        let end = range.end().min(*self.period.end());
        let Some(total) = end.checked_sub(start) else {
            return;
        };
        let (from, to) = self.span.unwrap_or((start, end));
        self.span = Some((from.min(start), to.max(end)));
        let mut self_time = range.self_time.nanos;
        if let Some(thread) = &range.thread {
            let depths = grown_to(&mut self.inner, thread.index);
            let inner = std::mem::take(grown_to(depths, range.depth + 1));
            depths[range.depth] = depths[range.depth].saturating_add(total);
            if total < range.length.nanos {
                self_time = self_time.min(total.saturating_sub(inner));
            }
        }
        let row = self.sites.get(range, |mut key| {
            if self.rows.len() >= MAX_ROWS && !self.rows.contains_key(&key) {
                key = own_key(&key.domain, OTHER_NAMES, "");
            }
            let entry = self.rows.entry(key);
            let row = entry.index();
            entry.or_default();
            row
        });
        self.rows[row].add(&Times {
            calls: 1,
            total,
            self_time,
            self_cpu: range.self_cpu().map(Measured::of_call).unwrap_or_default(),
            is_bound: range.length.is_bound,
            first: total,
            last: (range.start, range.length),
        });
    }

    /// The profile, and apart from it its rows, which have no ids yet.
    pub(super) fn finish(self) -> (Profile, Vec<(RowKey, Times)>) {
        let outermost = self.inner.iter().filter_map(|depths| depths.first());
        let profile = Profile {
            rows: BTreeMap::new(),
            span: self.span,
            in_ranges: outermost.copied().max().unwrap_or(0),
        };
        (profile, Vec::from_iter(self.rows))
    }
}
