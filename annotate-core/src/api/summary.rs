//! The summary of a recording, as data.

use std::fmt;
use std::time::Duration;

use crate::runtime;

/// Where the time went, from [`Recording::finish`](crate::Recording::finish).
///
/// It displays as the table that `ANNOTATE_SUMMARY=1` prints. Times are the host's: work that a
/// range only queued on a device is not in them.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(crate) rows: Vec<SummaryRow>,
}

impl Summary {
    /// One row for each place in the source and name, with the largest total first.
    #[must_use]
    pub fn rows(&self) -> &[SummaryRow] {
        &self.rows
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        runtime::write_table(&self.rows, formatter)
    }
}

/// The ranges of one name from one place in the source.
#[derive(Clone, Debug)]
pub struct SummaryRow {
    pub(crate) domain: &'static str,
    pub(crate) name: String,
    pub(crate) module: &'static str,
    pub(crate) line: u32,
    pub(crate) calls: u64,
    pub(crate) total: Duration,
    pub(crate) self_time: Duration,
    pub(crate) mean: Duration,
    pub(crate) p50: Duration,
    pub(crate) p99: Duration,
    pub(crate) max: Duration,
}

impl SummaryRow {
    /// The ranges' domain.
    #[must_use]
    pub fn domain(&self) -> &str {
        self.domain
    }

    /// The ranges' name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The module of the attribute or macro. Empty for a call on a [`Domain`](crate::Domain).
    #[must_use]
    pub fn module(&self) -> &str {
        self.module
    }

    /// The line of the function or macro. 0 for a call on a [`Domain`](crate::Domain).
    #[must_use]
    pub fn line(&self) -> u32 {
        self.line
    }

    /// How many ranges there were.
    #[must_use]
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The time inside them, over all threads. Recursion counts once, except in start/end ranges,
    /// which each count in full.
    #[must_use]
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The time during which one of them was the newest push/pop range open on its thread.
    /// Start/end ranges have none.
    #[must_use]
    pub fn self_time(&self) -> Duration {
        self.self_time
    }

    /// The mean length of one range.
    #[must_use]
    pub fn mean(&self) -> Duration {
        self.mean
    }

    /// The median length, within 1%.
    #[must_use]
    pub fn p50(&self) -> Duration {
        self.p50
    }

    /// The 99th percentile of the lengths, within 1%.
    #[must_use]
    pub fn p99(&self) -> Duration {
        self.p99
    }

    /// The length of the longest.
    #[must_use]
    pub fn max(&self) -> Duration {
        self.max
    }
}
