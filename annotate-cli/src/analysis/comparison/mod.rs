//! The rows of old runs against those of new ones.

mod judgement;
mod metric;
mod noise;

use std::cmp::Reverse;

use annotate_trace::summary::{Measure, SummaryRow};
use annotate_trace::text::for_terminal;
use indexmap::IndexMap;
use rayon::prelude::*;

use self::judgement::Evidence;
use self::noise::Observation;
use super::row_identity::{Pairing, RowKey};
use super::runs::Run;
use super::summaries::Sum;

pub(crate) use judgement::{Doubt, Judgement, Value, Verdict};
pub(crate) use metric::Metric;
pub(crate) use noise::{DRIFT_OF_MEASURED, MOST_RUNS, RUNS_TO_MEASURE};

/// A row that is new or gone matters with more than this share of its side's self time.
pub(crate) const LARGE_SHARE: f64 = 0.05;

pub(crate) struct Comparison {
    /// The old and the new, as in every pair here.
    pub(crate) runs: [Vec<Run>; 2],
    /// What was judged of each row.
    pub(crate) metrics: Vec<Metric>,
    /// The share from which a change matters.
    pub(crate) threshold: f64,
    /// By verdict, and then with the weightiest first.
    pub(crate) rows: Vec<Row>,
    /// The names of those that are left out, since a run has not measured the metric for them.
    pub(crate) unmeasured: Vec<String>,
    /// Those of them for which another run has.
    pub(crate) partly_measured: Vec<String>,
}

pub(crate) struct Row {
    pub(crate) key: RowKey,
    /// Also where the key needs none. If the function has moved, the new one.
    pub(crate) module: String,
    /// In all runs together.
    pub(crate) calls: [u64; 2],
    /// Over all those calls, in nanoseconds.
    pub(crate) means: [Option<u64>; 2],
    /// Of all self time on each side.
    pub(crate) self_shares: [f64; 2],
    /// That of the metric that decided.
    pub(crate) judgement: Judgement,
    /// That of the other metric, if two were judged.
    pub(crate) milder: Option<Judgement>,
    weight: [u128; 2],
}

/// A row on each side, by the place of each run that has it.
type Sums = [IndexMap<usize, Sum>; 2];

impl Comparison {
    /// With no `metric`, the worse of the mean and the total decides.
    pub(crate) fn new(runs: [Vec<Run>; 2], metric: Option<Metric>, threshold: f64) -> Self {
        let metrics = match metric {
            Some(metric) => vec![metric],
            None if runs.iter().all(|side| is_mostly_whole(side)) => {
                vec![Metric::Mean, Metric::Total]
            }
            None => vec![Metric::Mean],
        };
        let sides = runs.each_ref().map(|runs| Side::new(runs));
        let known = |sums: &Sums| {
            let rows = sums.iter().flat_map(IndexMap::values).filter_map(Sum::row);
            let metric = metric.filter(|it| it.measure().is_some());
            metric.map_or(Vec::new(), |metric| {
                rows.map(|row| metric.is_known(&row)).collect()
            })
        };
        let (unmeasured, rows): (Vec<_>, Vec<_>) =
            (pair(&runs).into_iter()).partition(|it| known(&it.1).contains(&false));
        let partly_measured = unmeasured.iter().filter(|it| known(&it.1).contains(&true));
        let mut rows: Vec<_> = (rows.into_par_iter())
            .map(|(key, sums)| Row::new(key, &sums, &sides, &metrics, threshold))
            .collect();
        rows.sort_by_key(|row| {
            let Judgement { verdict, .. } = row.judgement;
            (verdict, !row.judgement.may_be_slower(), Reverse(row.weight))
        });
        Self {
            runs,
            metrics,
            threshold,
            rows,
            partly_measured: partly_measured.map(|(key, _)| key.name.clone()).collect(),
            unmeasured: unmeasured.into_iter().map(|(key, _)| key.name).collect(),
        }
    }

    /// Whether the totals of both sides are those of runs from start to end.
    pub(crate) fn has_whole_runs(&self) -> bool {
        self.runs.iter().all(|side| is_mostly_whole(side))
    }

    pub(crate) fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Row> {
        (self.rows.iter()).filter(move |row| row.judgement.verdict == verdict)
    }
}

/// One run that was cut short must not keep the others' totals from counting.
fn is_mostly_whole(runs: &[Run]) -> bool {
    runs.is_empty() || 2 * runs.iter().filter(|run| run.is_whole()).count() > runs.len()
}

fn sums_of(run: &Run) -> impl Iterator<Item = &Sum> {
    run.processes.iter().flat_map(|process| &process.rows)
}

fn pair(runs: &[Vec<Run>; 2]) -> IndexMap<RowKey, Sums> {
    // A saved summary has pictures in place of control characters.
    let texts = |sum: &Sum| {
        let (domain, name, module, _) = sum.identity();
        [domain, name, module].map(for_terminal)
    };
    let mut pairing = Pairing::default();
    let most_calls = runs.each_ref().map(|side| {
        let mut rows: IndexMap<_, u64> = IndexMap::new();
        for sum in side.iter().flat_map(sums_of) {
            let most = rows.entry(texts(sum)).or_default();
            *most = sum.calls().max(*most);
        }
        rows
    });
    let [old, new] = most_calls.each_ref().map(|rows| {
        pairing.add_side(rows.keys().map(|[a, b, c]| (&**a, &**b, &**c)));
        Vec::from_iter(rows.iter().map(|([a, b, _], &calls)| (&**a, &**b, calls)))
    });
    pairing.keep_numbers([&old, &new]);
    let mut rows: IndexMap<RowKey, Sums> = IndexMap::new();
    for side in [1, 0] {
        for (place, run) in runs[side].iter().enumerate() {
            for sum in sums_of(run) {
                let [domain, name, module] = texts(sum);
                let sums = rows.entry(pairing.key(&domain, &name, &module));
                sums.or_default()[side].entry(place).or_default().add(sum);
            }
        }
    }
    rows
}

/// What all rows of a side share.
struct Side {
    self_time: f64,
    /// For each run, whether its totals count.
    has_totals: Vec<bool>,
}

impl Side {
    fn new(runs: &[Run]) -> Self {
        let (sums, is_whole) = (runs.iter().flat_map(sums_of), is_mostly_whole(runs));
        Self {
            self_time: sums.map(|sum| sum.self_time() as f64).sum(),
            has_totals: (runs.iter().map(|run| run.is_whole() || !is_whole)).collect(),
        }
    }

    fn evidence<'a>(&self, rows: &'a [(usize, SummaryRow)], metric: Metric) -> Evidence<'a> {
        let counts = |run: usize| self.has_totals[run] || !metric.is_for_each_run();
        let all = rows.iter().map(|(run, row)| Observation { run: *run, row });
        match Vec::from_iter(all.clone().filter(|it| counts(it.run))) {
            // Only a run that was cut short has it, which does not make it new or gone.
            none if none.is_empty() => Evidence {
                observations: all.collect(),
                runs: self.has_totals.len(),
            },
            observations => Evidence {
                observations,
                runs: (0..self.has_totals.len())
                    .filter(|&run| counts(run))
                    .count(),
            },
        }
    }
}

impl Row {
    fn new(
        key: RowKey,
        sums: &Sums,
        sides: &[Side; 2],
        metrics: &[Metric],
        threshold: f64,
    ) -> Self {
        let by_run = sums.each_ref().map(|sums| {
            Vec::from_iter(
                sums.iter()
                    .filter_map(|(&run, sum)| Some((run, sum.row()?))),
            )
        });
        let mut judgements = metrics.iter().map(|&metric| {
            let evidence = [0, 1].map(|side| sides[side].evidence(&by_run[side], metric));
            Judgement::new(metric, evidence, threshold)
        });
        let first = judgements.next().expect("there is a metric");
        let (judgement, milder) = match judgements.next() {
            Some(second) if second.is_worse_than(&first, threshold) => (second, Some(first)),
            second => (first, second),
        };
        let all = by_run.map(|rows| Sum::of_rows(rows.into_iter().map(|(_, row)| row)).row());
        let of_all = |of: fn(&SummaryRow) -> u128| all.each_ref().map(|it| it.as_ref().map(of));
        let calls = of_all(|row| row.calls.into()).map(|it| it.unwrap_or(0));
        let self_times = of_all(|row| row.self_time.as_nanos()).map(|it| it.unwrap_or(0));
        let totals = of_all(|row| row.total.as_nanos()).map(|it| it.unwrap_or(0));
        // What the change is worth: in self time, which tells a cause from its callers, and then in all.
        let units = match judgement.metric.is_for_each_run() {
            true => sides.each_ref().map(|it| it.has_totals.len() as u128),
            false => calls,
        };
        let worth = |times: [u128; 2]| {
            let [old, new] = [0, 1].map(|side| times[side] / units[side].max(1));
            old.abs_diff(new) * units[0].max(units[1])
        };
        let sums_of = |it| {
            (all.each_ref()).map(|row| row.as_ref().map_or(0, |row| row.measures[it].sum.into()))
        };
        let weight = match judgement.metric {
            Metric::Cpu => [Measure::SelfCpu, Measure::Cpu].map(sums_of).map(worth),
            // A cause's callers have as many more, among more of their own.
            Metric::Allocations => [judgement.change().unwrap_or(0.0).abs().to_bits().into(), 0],
            _ => [self_times, totals].map(worth),
        };
        let latest = all.iter().flatten().next_back();
        Self {
            key,
            module: latest
                .map(|row| for_terminal(&row.module))
                .unwrap_or_default(),
            calls: calls.map(|it| it as u64),
            means: of_all(|row| row.mean.as_nanos()).map(|it| it.map(|it| it as u64)),
            self_shares: [0, 1]
                .map(|side| self_times[side] as f64 / sides[side].self_time.max(1.0)),
            judgement,
            milder,
            weight,
        }
    }

    /// That of the mean over all calls, as a share of the old one.
    pub(crate) fn change_of_mean(&self) -> Option<f64> {
        Some(self.means[1]?.max(1) as f64 / self.means[0]?.max(1) as f64 - 1.0)
    }

    /// For a row that is new or gone: its share of its side's self time, if that is large.
    pub(crate) fn large_unpaired_share(&self) -> Option<f64> {
        let share = match self.judgement.verdict {
            Verdict::Gone => self.self_shares[0],
            Verdict::New => self.self_shares[1],
            _ => return None,
        };
        (share > LARGE_SHARE).then_some(share)
    }

    /// Its name, with its module where another row has that name.
    pub(crate) fn label(&self) -> String {
        match &*self.key.module {
            "" => self.key.name.clone(),
            module => format!("{} in {module}", self.key.name),
        }
    }
}
