//! What is compared of a row.

use annotate_trace::summary::SummaryRow;

/// One number for each run.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Metric {
    /// The time per call
    Mean,
    /// The time in all calls of a run
    Total,
    /// The number of calls in a run
    Calls,
    /// The median call
    P50,
    /// The 99th percentile of the calls
    P99,
}

impl Metric {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Total => "total",
            Self::Calls => "calls",
            Self::P50 => "p50",
            Self::P99 => "p99",
        }
    }

    /// Whether it grows with the length of the recording.
    pub(crate) fn is_for_each_run(self) -> bool {
        matches!(self, Self::Total | Self::Calls)
    }

    /// Never under 1, so that it has a logarithm.
    pub(super) fn of(self, row: &SummaryRow) -> f64 {
        let value = match self {
            Self::Mean => row.mean.as_nanos(),
            Self::Total => row.total.as_nanos(),
            Self::Calls => row.calls.into(),
            Self::P50 => row.p50.as_nanos(),
            Self::P99 => row.p99.as_nanos(),
        };
        value.max(1) as f64
    }

    /// Whether unfinished calls make it a lower bound.
    pub(super) fn is_bound(self, row: &SummaryRow) -> bool {
        let [total, _, mean, ..] = row.lengths();
        match self {
            Self::Total => total.is_bound,
            Self::Calls => false,
            Self::Mean | Self::P50 | Self::P99 => mean.is_bound,
        }
    }
}
