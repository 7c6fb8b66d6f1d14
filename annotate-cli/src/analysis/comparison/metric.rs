//! What is compared of a row.

use annotate_trace::summary::{Measure, SummaryRow};

/// What stands for 0 allocations per call.
pub(super) const NO_ALLOCATIONS: f64 = 1e-15;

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
    /// The CPU time per call, which other programs change little
    Cpu,
    /// The allocations per call, which need `annotate::Counting`
    Allocations,
    /// The time in all samples of a run
    #[value(skip)]
    Sampled,
}

impl Metric {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Total => "total",
            Self::Sampled => "sampled time",
            Self::Calls => "calls",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::Cpu => "cpu",
            Self::Allocations => "allocations",
        }
    }

    /// The measure that a row needs for it.
    pub(crate) fn measure(self) -> Option<Measure> {
        match self {
            Self::Cpu => Some(Measure::Cpu),
            Self::Allocations => Some(Measure::Allocations),
            _ => None,
        }
    }

    /// Whether a machine's load leaves it as it is.
    pub(crate) fn is_count(self) -> bool {
        matches!(self, Self::Calls | Self::Allocations)
    }

    /// Whether a wait for a processor adds to it.
    pub(super) fn has_stalls(self) -> bool {
        !self.is_count() && self != Self::Cpu
    }

    /// Whether the row has it for any call.
    pub(super) fn is_known(self, row: &SummaryRow) -> bool {
        self.measure().is_none_or(|it| row.measures[it].calls > 0)
    }

    /// Whether it grows with the length of the recording.
    pub(crate) fn is_for_each_run(self) -> bool {
        matches!(self, Self::Total | Self::Calls | Self::Sampled)
    }

    /// Never 0, so that it has a logarithm.
    pub(super) fn of(self, row: &SummaryRow) -> f64 {
        let per_call =
            |measure| row.measures[measure].sum as f64 / row.measures[measure].calls.max(1) as f64;
        let value = match self {
            Self::Mean => row.mean.as_nanos(),
            Self::Total | Self::Sampled => row.total.as_nanos(),
            Self::Calls => row.calls.into(),
            Self::P50 => row.p50.as_nanos(),
            Self::P99 => row.p99.as_nanos(),
            Self::Cpu => return per_call(Measure::Cpu).max(1.0),
            Self::Allocations => return per_call(Measure::Allocations).max(NO_ALLOCATIONS),
        };
        value.max(1) as f64
    }

    /// Whether unfinished calls make it a lower bound.
    pub(super) fn is_bound(self, row: &SummaryRow) -> bool {
        let [total, _, mean, ..] = row.lengths();
        match self {
            Self::Total | Self::Cpu | Self::Allocations => total.is_bound,
            Self::Calls | Self::Sampled => false,
            Self::Mean | Self::P50 | Self::P99 => mean.is_bound,
        }
    }
}
