//! The verdict on one metric of one row, with its doubt.

use annotate_trace::summary::SummaryRow;

use super::metric::{Metric, NO_ALLOCATIONS};
use super::noise::{DRIFT_OF_MEASURED, Noise, Observation, Sample};

/// Logarithms must not carry a change of just the threshold over it.
const ROUNDING: f64 = 1e-9;

/// In the order in which rows are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Slower,
    Faster,
    Inconclusive,
    New,
    Gone,
    Same,
}

impl Verdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Inconclusive => "inconclusive",
            Self::New => "new",
            Self::Gone => "gone",
            Self::Same => "same",
        }
    }
}

/// Why a row is inconclusive, and so what would settle it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    /// The noise is an estimate.
    FewRuns,
    /// With how many runs on each side it would be small enough, if a sensible number will do.
    Noisy(Option<usize>),
    /// The threshold is under the least noise.
    Drift,
    /// Many runs lack the row.
    Rare,
    Unfinished,
}

/// A metric in a typical run: nanoseconds, or a count.
#[derive(Clone, Copy)]
pub(crate) struct Value {
    pub(crate) amount: f64,
    /// Whether it is only a lower bound.
    pub(crate) is_bound: bool,
}

/// A row in the runs of one side that count.
pub(super) struct Evidence<'a> {
    pub(super) observations: Vec<Observation<'a>>,
    /// With those that lack the row.
    pub(super) runs: usize,
}

impl Evidence<'_> {
    /// The share of the runs that have the row. One that lacks it may be odd.
    fn presence(&self) -> f64 {
        match (self.observations.len(), self.runs) {
            (with, all @ 3..) if with + 1 == all => 1.0,
            (with, all) => with as f64 / all as f64,
        }
    }
}

pub(crate) struct Judgement {
    pub(crate) metric: Metric,
    pub(crate) verdict: Verdict,
    /// The old and the new. A row that is new or gone has one.
    pub(crate) values: [Option<Value>; 2],
    /// The share by which one side may exceed the other by chance.
    pub(crate) noise: Option<f64>,
    pub(crate) is_noise_measured: bool,
    /// Just for a row that is inconclusive.
    pub(crate) doubt: Option<Doubt>,
    /// For each side, the place of a run that is set aside and far from the others.
    pub(crate) odd_runs: [Option<usize>; 2],
}

impl Judgement {
    /// `threshold` is the share from which a change matters.
    pub(super) fn new(metric: Metric, sides: [Evidence<'_>; 2], threshold: f64) -> Self {
        let presence = sides.each_ref().map(|it| match metric.is_for_each_run() {
            true => it.presence(),
            false => 1.0,
        });
        let value = |side: usize, sample: &Sample<'_>| Value {
            amount: sample.value() * presence[side],
            is_bound: sample.mostly(|row| metric.is_bound(row)),
        };
        let unpaired = |verdict, values| Self {
            metric,
            verdict,
            values,
            noise: None,
            is_noise_measured: false,
            doubt: None,
            odd_runs: [None; 2],
        };
        let mut noise = match sides.map(|it| Sample::new(metric, it.observations)) {
            [Some(old), Some(new)] => Noise::between([old, new]),
            [None, new] => return unpaired(Verdict::New, [None, new.map(|it| value(1, &it))]),
            [Some(old), None] => return unpaired(Verdict::Gone, [Some(value(0, &old)), None]),
        };
        let is_rare = presence[0] != presence[1];
        if is_rare {
            noise.allow_for_presence(presence);
        }
        let values = [0, 1].map(|side| value(side, &noise.samples[side]));
        let test = Test {
            metric,
            noise: &noise,
            values,
            limit: threshold.ln_1p() + ROUNDING,
            is_rare,
        };
        let outcome = test.outcome();
        Self {
            metric,
            verdict: outcome.unwrap_or(Verdict::Inconclusive),
            values: values.map(Some),
            noise: Some(noise.width.exp_m1()),
            is_noise_measured: noise.is_measured(),
            doubt: outcome.err(),
            odd_runs: noise.samples.each_ref().map(|it| test.odd_run(it)),
        }
    }

    /// As a share of the old value.
    pub(crate) fn change(&self) -> Option<f64> {
        Some(self.values[1]?.amount / self.values[0]?.amount - 1.0)
    }

    /// Whether the change is from nothing to something, and so no share of anything.
    pub(crate) fn is_from_zero(&self) -> bool {
        let [old, new] = self
            .values
            .map(|it| it.map(|it| it.amount < 2.0 * NO_ALLOCATIONS));
        (old, new) == (Some(true), Some(false))
    }

    pub(crate) fn is_slower_by(&self, threshold: f64) -> bool {
        self.verdict == Verdict::Slower && self.change() > Some(threshold + ROUNDING)
    }

    /// Whether it is inconclusive, and not for seeming faster.
    pub(crate) fn may_be_slower(&self) -> bool {
        self.verdict == Verdict::Inconclusive
            && (self.change() >= Some(0.0) || self.doubt == Some(Doubt::Unfinished))
    }

    /// Whether it is worse news than `other`, which wins a tie. What trips a gate is worse than what does not.
    pub(super) fn is_worse_than(&self, other: &Self, threshold: f64) -> bool {
        let severity = |it: &Self| match it.verdict {
            Verdict::Slower if it.is_slower_by(threshold) => 5,
            Verdict::Inconclusive if it.may_be_slower() => 4,
            Verdict::Slower => 3,
            Verdict::Inconclusive => 2,
            Verdict::Same | Verdict::New | Verdict::Gone => 1,
            Verdict::Faster => 0,
        };
        // A mean is rounded, so it and its total differ a little even with as many calls.
        let [own, others] = [self, other].map(|it| 1.0 + it.change().unwrap_or(0.0));
        let is_larger = self.verdict != Verdict::Same && own > 1.01 * others;
        (severity(self), is_larger) > (severity(other), false)
    }
}

struct Test<'a> {
    metric: Metric,
    noise: &'a Noise<'a>,
    values: [Value; 2],
    /// The threshold's logarithm.
    limit: f64,
    is_rare: bool,
}

impl Test<'_> {
    fn change(&self) -> f64 {
        (self.values[1].amount / self.values[0].amount).ln()
    }

    fn outcome(&self) -> Result<Verdict, Doubt> {
        let (change, width) = (self.change(), self.noise.width + ROUNDING);
        let verdict = match change {
            _ if change > width => Verdict::Slower,
            _ if change < -width => Verdict::Faster,
            _ => Verdict::Same,
        };
        // As a user reads the change: 0.9 times is 10% less.
        let is_large = change > self.limit || change.exp_m1() < -self.limit.exp_m1();
        if self.is_open_to_unfinished_calls(verdict, is_large) {
            return Err(Doubt::Unfinished);
        }
        match verdict {
            Verdict::Same if is_large => Err(self.doubt(change.abs())),
            Verdict::Same if self.have_quiet_runs_slowed() => Err(self.doubt(self.limit)),
            _ => Ok(verdict),
        }
    }

    /// A busy machine only adds time, so a change that it hides in the mean still shows in the quicker runs.
    fn have_quiet_runs_slowed(&self) -> bool {
        let [old, new] = &self.noise.samples;
        let has_slowed = |share| (new.quantile(share) / old.quantile(share)).ln() > self.limit;
        self.noise.is_measured() && [0.0, 0.25, 0.5, 0.75].into_iter().any(has_slowed)
    }

    /// Whether the verdict might be another, had the unfinished calls been seen to end.
    fn is_open_to_unfinished_calls(&self, verdict: Verdict, is_large: bool) -> bool {
        let [old, new] = &self.noise.samples;
        let has_none_finished = |row: &SummaryRow| row.unfinished >= row.calls;
        // A thread may be inside some call at any exit, which adds little to a total.
        let is_open = |row: &SummaryRow| {
            let finished = Metric::Mean.of(row) * row.calls.saturating_sub(row.unfinished) as f64;
            self.metric.is_bound(row) && (Metric::Total.of(row) / finished).ln() > self.limit
        };
        match [old, new].map(|it| it.mostly(is_open)) {
            [false, true] => verdict != Verdict::Slower,
            [true, false] => verdict != Verdict::Faster,
            // Where both sides are alike in this, their finished calls still tell.
            [true, true] => {
                (old.mostly(has_none_finished) || new.mostly(has_none_finished))
                    && (is_large || verdict != Verdict::Same)
            }
            // A call that hung is in no mean.
            [false, false] => {
                let per_call = |row: &SummaryRow| Metric::Total.of(row) / row.calls as f64;
                let before = old
                    .rows()
                    .map(|row| per_call(row).max(Metric::Mean.of(row)));
                let before = before.fold(0.0, f64::max);
                let has_hung = |row: &SummaryRow| {
                    let least = before.max(Metric::Mean.of(row));
                    row.unfinished > 0 && (per_call(row) / least).ln() > self.limit
                };
                self.metric == Metric::Mean && verdict != Verdict::Slower && new.mostly(has_hung)
            }
        }
    }

    fn doubt(&self, change: f64) -> Doubt {
        match self.noise.is_measured() {
            _ if self.is_rare => Doubt::Rare,
            _ if !self.metric.is_count() && change <= DRIFT_OF_MEASURED.ln_1p() => Doubt::Drift,
            true => Doubt::Noisy(self.noise.runs_to_resolve(change)),
            false => Doubt::FewRuns,
        }
    }

    fn odd_run(&self, sample: &Sample<'_>) -> Option<usize> {
        let odd = sample.odd?;
        let distance = (self.metric.of(odd.row) / sample.value()).ln().abs();
        (distance > self.limit).then_some(odd.run)
    }
}
