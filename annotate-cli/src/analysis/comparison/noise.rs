//! How large a change could be chance.
//!
//! All is in natural logarithms, so that a change and its reverse are equally large.

use std::sync::LazyLock;

use annotate_trace::summary::SummaryRow;
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

use super::metric::Metric;

/// With this many runs on each side, the noise is measured. With fewer it is estimated.
pub(crate) const RUNS_TO_MEASURE: usize = 3;
/// More runs are not worth asking for.
pub(crate) const MOST_RUNS: usize = 100;
/// The least noise of a time, when it is measured: runs that follow each other are more alike than later ones.
pub(crate) const DRIFT_OF_MEASURED: f64 = 0.05;

/// The chance that a test finds a change where there is none, in either direction.
const FALSE_ALARMS: f64 = 0.001;

// What is assumed where there are too few runs to tell.
/// What the machine adds to or takes from all calls of a run alike.
const DRIFT_OF_ONE_RUN: f64 = 0.10;
/// One wait for a processor, in nanoseconds. Any run may have one that another lacks.
const ONE_STALL: f64 = 4e6;
/// By how much one call may differ from the next.
const SPREAD_OF_ONE_CALL: f64 = 0.5;
/// A percentile is steady if it has this many calls above it.
const CALLS_ABOVE_PERCENTILE: f64 = 10.0;

/// Standard errors that chance does not reach.
static ERRORS: LazyLock<f64> = LazyLock::new(|| Normal::standard().inverse_cdf(1.0 - FALSE_ALARMS));
static DEVIATIONS_TO_P99: LazyLock<f64> = LazyLock::new(|| Normal::standard().inverse_cdf(0.99));

/// A row in one run.
#[derive(Clone, Copy)]
pub(super) struct Observation<'a> {
    /// The run's place on its side.
    pub(super) run: usize,
    pub(super) row: &'a SummaryRow,
}

/// One metric of a row, in the runs of one side.
#[derive(Clone)]
pub(super) struct Sample<'a> {
    metric: Metric,
    /// In ascending order, and never empty.
    kept: Vec<Observation<'a>>,
    /// A run that is set aside.
    pub(super) odd: Option<Observation<'a>>,
}

impl<'a> Sample<'a> {
    /// `None` if there are no runs.
    pub(super) fn new(metric: Metric, mut kept: Vec<Observation<'a>>) -> Option<Self> {
        kept.sort_by(|a, b| metric.of(a.row).total_cmp(&metric.of(b.row)));
        let odd = None;
        (!kept.is_empty()).then_some(Self { metric, kept, odd })
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &'a SummaryRow> {
        self.kept.iter().map(|it| it.row)
    }

    /// Whether it holds for most runs.
    pub(super) fn mostly(&self, test: impl Fn(&SummaryRow) -> bool) -> bool {
        2 * self.rows().filter(|row| test(row)).count() > self.kept.len()
    }

    fn logs(&self) -> impl Iterator<Item = f64> {
        self.rows().map(|row| self.metric.of(row).ln())
    }

    /// The geometric mean.
    pub(super) fn value(&self) -> f64 {
        self.typical(self.metric)
    }

    fn typical(&self, metric: Metric) -> f64 {
        self.rows().map(|row| metric.of(row)).geometric_mean()
    }

    /// The run that this share of the others lie below.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        let at = (share * (self.kept.len() - 1) as f64) as usize;
        self.metric.of(self.kept[at].row)
    }

    fn range(&self) -> f64 {
        (self.quantile(1.0) / self.quantile(0.0)).ln()
    }

    pub(super) fn runs(&self) -> usize {
        self.kept.len() + usize::from(self.odd.is_some())
    }

    /// Without the run that is farthest from the others. Of two, neither is odd.
    fn without_oddest(&self) -> Self {
        let mut rest = self.clone();
        if self.kept.len() >= RUNS_TO_MEASURE {
            let is_highest = self.quantile(1.0) / self.value() >= self.value() / self.quantile(0.0);
            let at = if is_highest { self.kept.len() - 1 } else { 0 };
            rest.odd = Some(rest.kept.remove(at));
        }
        rest
    }

    /// In how many ways its odd run could have been chosen.
    fn choices(&self) -> usize {
        self.odd.map_or(1, |_| self.runs())
    }

    fn calls(&self) -> f64 {
        self.rows().map(|row| row.timed_calls() as f64).sum()
    }

    fn time(&self) -> f64 {
        self.typical(Metric::Mean) * self.calls()
    }

    /// The mean's standard error in nanoseconds, from how the calls differ, which percentiles and the maximum tell.
    fn error_of_mean(&self) -> f64 {
        let squares = self.rows().map(|row| {
            let [_, _, mean, p50, p99, max] = row.times().map(|time| time.as_nanos() as f64);
            let variance = (mean - p50).powi(2) + ((p99 - p50) / *DEVIATIONS_TO_P99).powi(2);
            // The maximum may be that of an unfinished call, which is not in the mean.
            let max = if row.unfinished > 0 { p99 } else { max };
            variance * row.timed_calls() as f64 + (max - mean).powi(2)
        });
        squares.sum::<f64>().sqrt() / self.calls()
    }

    /// The standard error of a percentile of the calls, if their lengths are log-normal.
    fn error_of_percentile(&self, share: f64) -> f64 {
        let deviation = (self.typical(Metric::P99) / self.typical(Metric::P50)).ln();
        let density = Normal::standard().pdf(Normal::standard().inverse_cdf(share));
        deviation / *DEVIATIONS_TO_P99 * (share * (1.0 - share) / self.calls()).sqrt() / density
    }
}

/// Two samples as they are compared, and what chance could put between them.
pub(super) struct Noise<'a> {
    pub(super) samples: [Sample<'a>; 2],
    pub(super) width: f64,
    /// From run to run. `None` if the noise is an estimate.
    deviation: Option<f64>,
}

impl<'a> Noise<'a> {
    pub(super) fn between(samples: [Sample<'a>; 2]) -> Self {
        match samples.iter().all(|it| it.runs() >= RUNS_TO_MEASURE) {
            true => measure(samples),
            false => estimate(samples),
        }
    }

    /// Widens it for a row that these shares of the runs have, as if by the toss of a coin.
    pub(super) fn allow_for_presence(&mut self, shares: [f64; 2]) {
        let variances = (self.samples.iter().zip(shares))
            .map(|(sample, share)| (1.0 - share) / sample.runs() as f64);
        self.width = self.width.hypot(*ERRORS * variances.sum::<f64>().sqrt());
    }

    pub(super) fn is_measured(&self) -> bool {
        self.deviation.is_some()
    }

    /// How many runs on each side would bring it under `change`, if they differ as these do.
    pub(super) fn runs_to_resolve(&self, change: f64) -> Option<usize> {
        let (deviation, [old, new]) = (self.deviation?, &self.samples);
        let least = old.runs().min(new.runs()) + 1;
        let counts = Vec::from_iter(least..=MOST_RUNS);
        let too_few = counts.partition_point(|&runs| deviation * margin([runs; 2], 1) >= change);
        counts.get(too_few).copied()
    }
}

/// Student's t test on all runs, and again without the oddest of either side or of both. Each test
/// pays for its choice of runs by Bonferroni's rule, and so the narrowest of them may be taken.
fn measure(samples: [Sample<'_>; 2]) -> Noise<'_> {
    let may_set_aside = !is_split_by_stalls(&samples);
    let by_order =
        (samples[0].metric == Metric::Cpu).then(|| (samples.clone(), by_order(&samples)));
    let [olds, news] = samples.map(|all| {
        let rest = may_set_aside.then(|| all.without_oddest());
        Vec::from_iter([all].into_iter().chain(rest))
    });
    let pairs = (olds.iter()).flat_map(|old| news.iter().map(move |new| [old, new]));
    let tests = pairs.map(|pair @ [old, new]| {
        // A side whose few runs happen to agree must not vouch for the other.
        let deviation = old.logs().std_dev().max(new.logs().std_dev());
        let margin = margin(pair.map(|it| it.kept.len()), old.choices() * new.choices());
        let drift = match old.metric {
            Metric::Calls => 0.0,
            Metric::Allocations => of_allocations(old, new).ln_1p(),
            Metric::Sampled => DRIFT_OF_MEASURED.ln_1p().max(of_counting(old, new)),
            _ => DRIFT_OF_MEASURED.ln_1p(),
        };
        (pair, deviation, (deviation * margin).max(drift))
    });
    let narrowest = tests.min_by(|a, b| a.2.total_cmp(&b.2));
    let (pair, deviation, width) = narrowest.expect("all runs make one pair");
    let by_order = by_order.filter(|it| it.1 < width);
    let (samples, width) = by_order.unwrap_or_else(|| (pair.map(Sample::clone), width));
    Noise {
        samples,
        width,
        deviation: Some(deviation),
    }
}

/// A busy sibling core or a cold cache adds a third to some runs' CPU time, which three runs cannot
/// average away. But a change shows in the quickest, the middle and the slowest run alike. This is the
/// noise under which it must pass the drift of one run in each of those.
fn by_order([old, new]: &[Sample<'_>; 2]) -> f64 {
    let change = (new.value() / old.value()).ln();
    let shifts =
        [0.0, 0.5, 1.0].map(|it| change.signum() * (new.quantile(it) / old.quantile(it)).ln());
    let least = shifts.into_iter().fold(change.abs(), f64::min);
    match least > DRIFT_OF_ONE_RUN.ln_1p() {
        true => change.abs() - least + DRIFT_OF_ONE_RUN.ln_1p(),
        false => f64::INFINITY,
    }
}

/// Half the width of the confidence interval of a difference of means, in standard deviations.
fn margin([old, new]: [usize; 2], choices: usize) -> f64 {
    let student = StudentsT::new(0.0, 1.0, (old + new - 2) as f64).expect("each side has two runs");
    let errors = student.inverse_cdf(1.0 - FALSE_ALARMS / 2.0 / choices as f64);
    errors * (1.0 / old as f64 + 1.0 / new as f64).sqrt()
}

/// The runs of a row that is shorter than a stall fall into two clusters: those that had one, and
/// those that did not. If a side has runs in both, the lone one is no oddity but the evidence of that.
fn is_split_by_stalls([old, new]: &[Sample<'_>; 2]) -> bool {
    let totals = |it: &Sample<'_>| Vec::from_iter(it.rows().map(|row| Metric::Total.of(row)));
    let mut sides = [totals(old), totals(new)];
    sides.iter_mut().for_each(|it| it.sort_by(f64::total_cmp));
    let [a, b] = sides.each_ref().map(|it| it[it.len() / 2]);
    let (quick, slow) = (a.min(b), a.max(b));
    let boundary = (quick * slow).sqrt();
    let has_both = |side: &Vec<f64>| (side[0]..side[side.len() - 1]).contains(&boundary);
    old.metric.has_stalls()
        && quick < ONE_STALL
        && slow > ONE_STALL.max(2.0 * quick)
        && sides.iter().any(has_both)
}

/// From how the calls differ. It is never less than the runs of one side differ.
fn estimate(samples: [Sample<'_>; 2]) -> Noise<'_> {
    let samples = samples.map(|it| it.without_oddest());
    let [old, new] = &samples;
    let width = match old.metric {
        Metric::Calls => 0.0,
        Metric::Allocations => of_allocations(old, new),
        Metric::Cpu => of_means(old, new),
        Metric::Sampled => DRIFT_OF_ONE_RUN + of_counting(old, new).exp_m1(),
        Metric::P50 => of_percentile(old, new, 0.5),
        Metric::P99 => of_percentile(old, new, 0.99),
        Metric::Mean | Metric::Total => witnesses(old, new).fold(of_means(old, new), f64::min),
    };
    Noise {
        width: width.ln_1p().max(old.range()).max(new.range()),
        samples,
        deviation: None,
    }
}

/// What chance does to the logarithm of a count of samples.
fn of_counting(old: &Sample<'_>, new: &Sample<'_>) -> f64 {
    *ERRORS * (old.calls().recip() + new.calls().recip()).sqrt()
}

/// As a share, like the other estimates.
fn of_means(old: &Sample<'_>, new: &Sample<'_>) -> f64 {
    let mean = old.typical(Metric::Mean).min(new.typical(Metric::Mean));
    let error = old.error_of_mean().hypot(new.error_of_mean()) / mean;
    let few_calls = SPREAD_OF_ONE_CALL / old.calls().min(new.calls());
    let stall = if old.metric.has_stalls() {
        ONE_STALL
    } else {
        0.0
    };
    DRIFT_OF_ONE_RUN + *ERRORS * error + few_calls + stall / old.time().min(new.time())
}

/// They are exact. But those of a first call, such as for a cache, weigh more among fewer calls.
fn of_allocations(old: &Sample<'_>, new: &Sample<'_>) -> f64 {
    let ratio = old.typical(Metric::Calls) / new.typical(Metric::Calls);
    (if new.value() > old.value() {
        ratio
    } else {
        ratio.recip()
    } - 1.0)
        .max(0.0)
}

fn of_percentile(old: &Sample<'_>, new: &Sample<'_>, share: f64) -> f64 {
    let error = old
        .error_of_percentile(share)
        .hypot(new.error_of_percentile(share));
    let calls = old.calls().min(new.calls());
    let few_calls = match is_steady(calls, share) {
        true => 0.0,
        false => SPREAD_OF_ONE_CALL / calls + ONE_STALL / old.value().min(new.value()),
    };
    DRIFT_OF_ONE_RUN + (*ERRORS * error).exp_m1() + few_calls
}

fn is_steady(calls: f64, percentile: f64) -> bool {
    calls * (1.0 - percentile) >= CALLS_ABOVE_PERCENTILE
}

/// A few slow calls move a mean or a total, but neither the median nor the number of calls. If one of those
/// has moved the same way and beyond its own noise, that is all the noise that the change must pass.
fn witnesses(old: &Sample<'_>, new: &Sample<'_>) -> impl Iterator<Item = f64> {
    let ratio = |metric| match new.value() > old.value() {
        true => new.typical(metric) / old.typical(metric),
        false => old.typical(metric) / new.typical(metric),
    };
    let is_total = old.metric == Metric::Total;
    let calls = if is_total { ratio(Metric::Calls) } else { 1.0 };
    let median = is_steady(old.calls().min(new.calls()), 0.5)
        .then(|| (ratio(Metric::P50) * calls, of_percentile(old, new, 0.5)));
    // As if calls came at random.
    let error = (1.0 / old.calls() + 1.0 / new.calls()).sqrt();
    let count = (calls, DRIFT_OF_ONE_RUN + (*ERRORS * error).exp_m1());
    let witnesses = median.into_iter().chain([count]);
    witnesses.filter_map(|(ratio, noise)| (ratio > 1.0 + noise).then_some(noise))
}
