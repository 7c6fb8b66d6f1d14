//! The summary of a recording, as data.

use std::fmt;
use std::time::Duration;

use crate::implementation::{self, Measure};

/// Where the time went, from [`Recording::finish`](crate::Recording::finish) or
/// [`Recording::summary`](crate::Recording::summary).
///
/// It displays as the table that `ANNOTATE_SUMMARY=1` prints. Times are the host's, but for
/// the rows `NAME (device)`: a range that only queues work on a device does not include that work.
#[derive(Clone, Debug)]
pub struct Summary {
    rows: Vec<SummaryRow>,
}

impl Summary {
    pub(super) fn new(rows: Vec<implementation::SummaryRow>) -> Self {
        let rows = rows.into_iter().map(SummaryRow).collect();
        Self { rows }
    }

    /// One row for each place in the source and name, with the largest total first.
    #[must_use]
    pub fn rows(&self) -> &[SummaryRow] {
        &self.rows
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&implementation::table(self.rows.iter().map(|row| &row.0)))
    }
}

/// The ranges of one name from one place in the source.
#[derive(Clone)]
pub struct SummaryRow(implementation::SummaryRow);

impl fmt::Debug for SummaryRow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl SummaryRow {
    /// The ranges' domain.
    #[must_use]
    pub fn domain(&self) -> &str {
        &self.0.domain
    }

    /// The ranges' name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The module of the attribute or macro. Empty for a call on a [`Domain`](crate::Domain).
    #[must_use]
    pub fn module(&self) -> &str {
        &self.0.module
    }

    /// The line of the function or macro. 0 for a call on a [`Domain`](crate::Domain).
    #[must_use]
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// How many ranges there were.
    #[must_use]
    pub fn calls(&self) -> u64 {
        self.0.calls
    }

    /// The time inside them, over all threads. Recursion counts once, except in start/end ranges,
    /// which each count in full.
    #[must_use]
    pub fn total(&self) -> Duration {
        self.0.total
    }

    /// The time during which one of them was the newest push/pop range open on its thread.
    /// Start/end ranges have none.
    #[must_use]
    pub fn self_time(&self) -> Duration {
        self.0.self_time
    }

    /// The mean length of one range.
    #[must_use]
    pub fn mean(&self) -> Duration {
        self.0.mean
    }

    /// The median length, within 1%.
    #[must_use]
    pub fn p50(&self) -> Duration {
        self.0.p50
    }

    /// The 99th percentile of the lengths, within 1%.
    #[must_use]
    pub fn p99(&self) -> Duration {
        self.0.p99
    }

    /// The length of the longest.
    #[must_use]
    pub fn max(&self) -> Duration {
        self.0.max
    }

    /// How much of [`total`](Self::total) they spent on a processor. A future has that of its polls.
    ///
    /// `None` where the thread's clock is coarse or refused, and for a future without `polls`.
    #[must_use]
    pub fn cpu(&self) -> Option<Duration> {
        self.0.measure(Measure::Cpu).map(Duration::from_nanos)
    }

    /// The same for [`self_time`](Self::self_time).
    #[must_use]
    pub fn self_cpu(&self) -> Option<Duration> {
        self.0.measure(Measure::SelfCpu).map(Duration::from_nanos)
    }

    /// How many allocations they made, with their children on the same thread.
    ///
    /// `None` without [`Counting`](crate::Counting), and for a future without `polls`.
    #[must_use]
    pub fn allocations(&self) -> Option<u64> {
        self.0.measure(Measure::Allocations)
    }

    /// The sum of those allocations' sizes.
    #[must_use]
    pub fn allocated_bytes(&self) -> Option<u64> {
        self.0.measure(Measure::AllocatedBytes)
    }

    /// How many a panic unwound. `None` if none has ended, and for a device's spans.
    #[must_use]
    pub fn panicked(&self) -> Option<u64> {
        self.0.measure(Measure::Panicked)
    }

    /// How many were futures that were dropped before they were done. `None` also for a future without `polls`.
    #[must_use]
    pub fn cancelled(&self) -> Option<u64> {
        self.0.measure(Measure::Cancelled)
    }
}
