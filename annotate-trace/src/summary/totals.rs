//! A row of the summary that can still be added to.

use std::time::Duration;

use super::histogram::DurationHistogram;
use super::{Length, Measures, SummaryRow};

/// What is known of the ranges of one name from one place in the source.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The name of their domain.
    pub domain: String,
    /// Their name.
    pub name: String,
    /// Whether the source does not bound how many such names there are.
    pub has_dynamic_name: bool,
    /// The module of their site. Empty if they have none.
    pub module: String,
    /// The file of their site. Empty if they have none.
    pub file: String,
    /// The line of their site. 0 if they have none.
    pub line: u32,
    /// [`SummaryRow::total`], in nanoseconds.
    pub total: u64,
    /// [`SummaryRow::self_time`], in nanoseconds.
    pub self_time: u64,
    /// The length of each whose length is known.
    pub lengths: DurationHistogram,
    /// The lower bound of each of the others.
    pub bounds: DurationHistogram,
    /// [`SummaryRow::measures`].
    pub measures: Measures,
}

impl Totals {
    /// Adds the ranges of `other`.
    pub fn add(&mut self, other: &Self) {
        self.total = self.total.saturating_add(other.total);
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.lengths.add_all(&other.lengths);
        self.bounds.add_all(&other.bounds);
        self.measures.add(&other.measures);
    }

    /// Counts one call, but not towards the total. For `batch`, see [`DurationHistogram::batch_for`].
    #[inline(always)]
    pub fn add_call(&mut self, length: Length, batch: usize) {
        match length.is_bound {
            false => self.lengths.add(length.nanos, batch),
            true => self.bounds.add(length.nanos, batch),
        }
    }

    /// How many ranges there are.
    pub fn calls(&self) -> u64 {
        self.lengths.count() + self.bounds.count()
    }

    /// `None` if there are no ranges.
    pub fn into_row(self) -> Option<SummaryRow> {
        let (calls, unfinished) = (self.calls(), self.bounds.count());
        let bounds = self.bounds.statistics();
        let longest_bound = bounds.as_ref().map_or(0, |it| it.max);
        let lengths = self.lengths.statistics().or(bounds)?;
        Some(SummaryRow {
            domain: self.domain,
            name: self.name,
            module: self.module,
            line: self.line,
            calls,
            unfinished,
            total: Duration::from_nanos(self.total),
            self_time: Duration::from_nanos(self.self_time),
            mean: Duration::from_nanos(lengths.mean),
            p50: Duration::from_nanos(lengths.p50),
            p99: Duration::from_nanos(lengths.p99),
            max: Duration::from_nanos(lengths.max.max(longest_bound)),
            measures: self.measures,
        })
    }
}
