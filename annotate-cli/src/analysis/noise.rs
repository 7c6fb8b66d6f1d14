//! How large a change in the time per call could be chance.

use annotate_trace::summary::SummaryRow;

/// With this many runs on each side, the noise is measured. With fewer it is estimated.
pub(crate) const RUNS_TO_MEASURE: usize = 3;

/// The least noise, when it is measured: runs that follow each other are more alike than later ones.
const DRIFT_OF_MEASURED: f64 = 0.05;
/// What the machine adds to or takes from all calls of a run alike, which no single run can show.
const DRIFT_OF_ONE_RUN: f64 = 0.10;
/// One wait for a processor, in nanoseconds. Any run may have one that another lacks.
const ONE_STALL: f64 = 4e6;
/// By how much one call may differ from the next, when there are too few to tell.
const SPREAD_OF_ONE_CALL: f64 = 0.5;
/// With fewer calls, a median is no steadier than a mean.
const CALLS_FOR_MEDIAN: u64 = 20;
/// How many standard deviations a normal distribution's p99 is from its median.
const DEVIATIONS_TO_P99: f64 = 2.33;

/// One name in the old runs, or in the new.
pub(crate) struct Side {
    /// Its row in each run that has it.
    pub(crate) runs: Vec<SummaryRow>,
}

impl Side {
    pub(crate) fn calls(&self) -> u64 {
        self.runs
            .iter()
            .map(|row| row.calls)
            .fold(0, u64::saturating_add)
    }

    /// The time per call, over all runs.
    pub(crate) fn mean(&self) -> Option<u64> {
        let lengths = self
            .runs
            .iter()
            .map(|row| row.mean.as_nanos() * u128::from(row.calls));
        Some(
            lengths
                .fold(0, u128::saturating_add)
                .checked_div(self.calls().into())? as u64,
        )
    }

    pub(crate) fn mean_self_time(&self) -> Option<u64> {
        let self_time: u128 = self.runs.iter().map(|row| row.self_time.as_nanos()).sum();
        Some(self_time.checked_div(self.calls().into())? as u64)
    }

    /// The square of the mean's standard error, as a share of the mean, from how the runs differ.
    fn variance_between_runs(&self) -> f64 {
        let logs = Vec::from_iter(
            self.runs
                .iter()
                .map(|row| (row.mean.as_nanos().max(1) as f64).ln()),
        );
        let count = logs.len() as f64;
        let centre = logs.iter().sum::<f64>() / count;
        logs.iter().map(|log| (log - centre).powi(2)).sum::<f64>() / (count - 1.0) / count
    }

    /// The same in nanoseconds, from how the calls differ, which percentiles and the maximum tell.
    fn variance_between_calls(&self) -> f64 {
        let squares = self.runs.iter().map(|row| {
            let [_, _, mean, p50, p99, max] = row.times().map(|time| time.as_nanos() as f64);
            let variance = (mean - p50).powi(2) + ((p99 - p50) / DEVIATIONS_TO_P99).powi(2);
            variance * row.calls as f64 + (max - mean).powi(2)
        });
        squares.sum::<f64>() / (self.calls() as f64).powi(2)
    }

    /// The first run's median, and its standard error as a share of it.
    fn median(&self) -> Option<(f64, f64)> {
        let row = self
            .runs
            .first()
            .filter(|row| row.calls >= CALLS_FOR_MEDIAN)?;
        let [p50, p99] = [row.p50, row.p99].map(|time| time.as_nanos().max(1) as f64);
        let deviation = (p99 / p50).ln() / DEVIATIONS_TO_P99;
        Some((p50, 1.25 * deviation / (row.calls as f64).sqrt()))
    }

    fn whole_time(&self) -> f64 {
        self.mean().unwrap_or(0).max(1) as f64 * self.calls() as f64
    }
}

/// The share by which the slower side may exceed the faster one by chance. Both have calls.
pub(crate) fn noise(old: &Side, new: &Side) -> f64 {
    let runs = old.runs.len().min(new.runs.len());
    if runs >= RUNS_TO_MEASURE {
        // Close to Student's t for one false alarm in a thousand: 8.6 for three runs, 3.9 for ten.
        let errors = 3.3 + 21.0 / (runs - 1).pow(2) as f64 + 2.0 / runs as f64;
        let error = (old.variance_between_runs() + new.variance_between_runs()).sqrt();
        return (errors * error).exp_m1().max(DRIFT_OF_MEASURED);
    }
    let error = (old.variance_between_calls() + new.variance_between_calls()).sqrt();
    let error = error / old.mean().min(new.mean()).unwrap_or(0).max(1) as f64;
    let few_calls = SPREAD_OF_ONE_CALL / old.calls().min(new.calls()) as f64;
    let stall = ONE_STALL / old.whole_time().min(new.whole_time());
    let of_means = DRIFT_OF_ONE_RUN + 3.0 * error + few_calls + stall;
    noise_if_medians_moved(old, new).map_or(of_means, |of_medians| of_medians.min(of_means))
}

/// A few slow calls move a mean, but not a median. So if the medians have moved beyond their own
/// noise, and the same way as the means, theirs is all the noise that the means must pass.
fn noise_if_medians_moved(old: &Side, new: &Side) -> Option<f64> {
    let ((before, old_error), (after, new_error)) = (old.median()?, new.median()?);
    let noise = DRIFT_OF_ONE_RUN + (3.0 * old_error.hypot(new_error)).exp_m1();
    let ratio = if new.mean() > old.mean() {
        after / before
    } else {
        before / after
    };
    (ratio > 1.0 + noise).then_some(noise)
}
