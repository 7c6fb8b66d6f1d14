//! The sentences of `diff`, and its numbers as text.

use annotate_trace::summary::Length;
use indexmap::IndexMap;

use crate::analysis::comparison::{
    Comparison, DRIFT_OF_MEASURED, Doubt, Judgement, MOST_RUNS, Metric, RUNS_TO_MEASURE, Row,
    Value, Verdict,
};
use crate::commands::rows::needs_of;
use crate::present::{count, some_of};

/// With noise above this, `same` says little, and the headline admits it.
const LARGE_NOISE: f64 = 0.5;

pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent.abs() < 0.05 => "0.0%".to_owned(),
        percent if percent.abs() < 9.95 => format!("{percent:.1}%"),
        percent if percent < 1000.0 => format!("{percent:.0}%"),
        _ => ">999%".to_owned(),
    }
}

/// Empty for a row that is new or gone.
pub(super) fn change(judgement: &Judgement) -> String {
    let sign = match judgement.values.map(|it| it.is_some_and(|it| it.is_bound)) {
        [false, true] => "≥ ",
        [true, false] => "≤ ",
        _ => "",
    };
    match judgement.change() {
        None => String::new(),
        Some(_) if judgement.is_from_zero() => "from 0".to_owned(),
        Some(change @ ..-0.0005) => format!("{sign}{}", percent(change)),
        Some(change @ ..8.995) => format!("{sign}+{}", percent(change)),
        Some(change) => format!("{sign}{:.0}×", change + 1.0),
    }
}

pub(super) fn value(metric: Metric, Value { amount, is_bound }: Value) -> String {
    let nanos = amount.round() as u64;
    match metric {
        Metric::Calls => ((amount * 10.0).round() / 10.0).to_string(),
        Metric::Allocations => {
            // Three digits, and enough to show one more among many.
            let decimals = (2.0 - amount.log10().floor()).clamp(2.0, 9.0) as usize;
            let digits = format!("{amount:.decimals$}");
            let sign = if is_bound { "≥ " } else { "" };
            format!(
                "{sign}{}",
                digits.trim_end_matches('0').trim_end_matches('.')
            )
        }
        _ => Length { nanos, is_bound }.to_string(),
    }
}

pub(super) fn labels<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    some_of(&Vec::from_iter(rows.into_iter().map(Row::label)))
}

pub(super) fn headline(comparison: &Comparison) -> String {
    let by_verdict = (comparison.rows).chunk_by(|a, b| a.judgement.verdict == b.judgement.verdict);
    let counts = by_verdict.map(|it| format!("{} {}", it.len(), it[0].judgement.verdict.word()));
    let counts = Vec::from_iter(counts).join(", ");
    let Some(first) = comparison.rows.first() else {
        return "No ranges were recorded.".to_owned();
    };
    let finding = match first.judgement.verdict {
        Verdict::Slower | Verdict::Faster => Some(changed(first, &first.judgement)),
        _ => faster_in_one_way(comparison),
    };
    let doubt = comparison.with(Verdict::Inconclusive).next();
    let doubt = doubt.map(|row| doubted(row, comparison.threshold));
    let calm = (finding.is_none() && doubt.is_none()).then(|| unchanged(comparison));
    let unpaired = [Verdict::New, Verdict::Gone].map(|verdict| unpaired(comparison, verdict));
    let sentences = [Some(counts), finding, doubt, calm.flatten()];
    Vec::from_iter(sentences.into_iter().chain(unpaired).flatten()).join(". ") + "."
}

fn in_what(metric: Metric) -> &'static str {
    match metric {
        Metric::Sampled => "in sampled time",
        Metric::Mean => "per call",
        Metric::Total => "in total",
        Metric::Calls => "by its calls",
        Metric::P50 => "at p50",
        Metric::P99 => "at p99",
        Metric::Cpu => "in CPU time per call",
        Metric::Allocations => "in allocations per call",
    }
}

fn changed(row: &Row, judgement: &Judgement) -> String {
    let (name, change) = (row.label(), change(judgement));
    match (judgement.metric, judgement.verdict) {
        (Metric::Calls, Verdict::Slower) => format!("{name} has more calls: {change}"),
        (Metric::Calls, _) => format!("{name} has fewer calls: {change}"),
        (Metric::Allocations, it) => {
            let [old, new] = judgement.values.map(|it| {
                it.map(|it| value(Metric::Allocations, it))
                    .unwrap_or_default()
            });
            let how = if it == Verdict::Slower {
                "more"
            } else {
                "less"
            };
            format!("{name} allocates {how}: {new} per call, not {old}")
        }
        (metric, it) => format!("{name} is {} {}: {change}", it.word(), in_what(metric)),
    }
}

/// The worse metric decides, so fewer calls of the same cost are `same`. They are still worth telling.
fn faster_in_one_way(comparison: &Comparison) -> Option<String> {
    comparison.with(Verdict::Same).find_map(|row| {
        let milder = (row.milder.as_ref()).filter(|it| it.verdict == Verdict::Faster)?;
        let same = in_what(row.judgement.metric);
        Some(format!("{}, and the same {same}", changed(row, milder)))
    })
}

fn doubted(row: &Row, threshold: f64) -> String {
    let judgement = &row.judgement;
    let (name, what) = (row.label(), in_what(judgement.metric));
    let (change, noise) = (change(judgement), percent(judgement.noise.unwrap_or(0.0)));
    let remedy = remedy(judgement).unwrap_or_default();
    match judgement.doubt {
        Some(Doubt::Unfinished) => format!("{name} has unfinished calls; {remedy}"),
        _ if judgement.change().is_some_and(|it| it.abs() <= threshold) => {
            format!("{name} is slower {what} in some runs, within noise of {noise}; {remedy}")
        }
        _ => format!("{name} is at {change} {what}, within noise of {noise}; {remedy}"),
    }
}

/// What would settle a row that is inconclusive.
pub(super) fn remedy(judgement: &Judgement) -> Option<String> {
    Some(match judgement.doubt? {
        Doubt::FewRuns => {
            format!("{RUNS_TO_MEASURE} or more runs on each side would measure the noise")
        }
        Doubt::Noisy(Some(runs)) => format!("about {runs} runs on each side would tell"),
        Doubt::Noisy(None) => format!("it would take a quieter machine, or over {MOST_RUNS} runs"),
        Doubt::Drift => format!(
            "no number of runs tells under {} from drift, so raise the threshold",
            percent(DRIFT_OF_MEASURED)
        ),
        Doubt::Rare => "only some runs have it, so more runs would tell".to_owned(),
        Doubt::Unfinished => "runs in which they end would tell".to_owned(),
    })
}

fn unchanged(comparison: &Comparison) -> Option<String> {
    comparison.with(Verdict::Same).next()?;
    let calm = match comparison.metrics[..] {
        [Metric::Mean] => "No time per call",
        [Metric::Calls] => "No number of calls",
        [Metric::Cpu] => "No CPU time per call",
        [Metric::Allocations] => "No number of allocations per call",
        [metric] => &format!("No {}", metric.word()),
        _ => "No time per call or total",
    };
    let calm = format!("{calm} changed by more than the noise");
    let is_noisy = |row: &&Row| row.judgement.noise > Some(LARGE_NOISE);
    Some(
        match comparison.with(Verdict::Same).filter(is_noisy).count() {
            0 => calm,
            rows => format!(
                "{calm}, which is over {} in {}",
                percent(LARGE_NOISE),
                count(rows, "row")
            ),
        },
    )
}

fn unpaired(comparison: &Comparison, verdict: Verdict) -> Option<String> {
    let large = || (comparison.with(verdict)).filter(|row| row.large_unpaired_share().is_some());
    let verb = match large().count() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let share = percent(large().filter_map(Row::large_unpaired_share).sum());
    let (names, word) = (labels(large()), verdict.word());
    Some(format!(
        "{names} {verb} {word}, with {share} of the self time"
    ))
}

/// How the rows were judged.
pub(super) fn method(comparison: &Comparison) -> String {
    let [old, new] = comparison.runs.each_ref().map(Vec::len);
    let runs = match (old, new) {
        (1, 1) => "1 run on each side".to_owned(),
        _ => format!("{old} and {}", count(new, "run")),
    };
    let paired = || {
        comparison
            .rows
            .iter()
            .filter(|row| row.judgement.noise.is_some())
    };
    let estimates = paired()
        .filter(|row| !row.judgement.is_noise_measured)
        .count();
    let noise = match (old.min(new), estimates) {
        (RUNS_TO_MEASURE.., 0) => format!("The noise is measured, from {runs}."),
        (RUNS_TO_MEASURE.., _) => format!(
            "The noise is measured, from {runs}, but an estimate for {} that few runs have.",
            count(estimates, "row")
        ),
        _ if comparison.metrics == [Metric::Allocations] => format!(
            "Allocations are taken as exact, from {runs}. With {RUNS_TO_MEASURE} or more in each folder, their noise is measured."
        ),
        _ => format!(
            "The noise is an estimate, from {runs}. With {RUNS_TO_MEASURE} or more in each folder, it is measured."
        ),
    };
    match (&comparison.metrics[..], comparison.has_whole_runs()) {
        ([Metric::Mean], false) => {
            noise + "\nTotals are not judged, since not all was recorded to its end."
        }
        _ => noise,
    }
}

/// What the verdicts leave out, or rest on.
pub(super) fn notes(comparison: &Comparison) -> Vec<String> {
    let mut odd_runs: IndexMap<&str, Vec<&Row>> = IndexMap::new();
    for row in &comparison.rows {
        for (runs, odd) in comparison.runs.iter().zip(row.judgement.odd_runs) {
            if let Some(odd) = odd {
                odd_runs.entry(&runs[odd].name).or_default().push(row);
            }
        }
    }
    let odd_runs = odd_runs.into_iter().map(|(run, rows)| match rows[..] {
        [row] => format!("{run} for {}", row.label()),
        _ => format!("{run} for {}", count(rows.len(), "row")),
    });
    let odd_runs = Vec::from_iter(odd_runs);
    let odd = (!odd_runs.is_empty()).then(|| format!("set aside as odd: {}", some_of(&odd_runs)));
    let partial = match comparison.metrics[..] {
        [metric] if metric.is_for_each_run() && !comparison.has_whole_runs() => Some(format!(
            "not all was recorded to its end, so --metric {} also compares how long the recordings are",
            metric.word()
        )),
        _ => None,
    };
    let unmeasured = unmeasured(comparison).map(|why| format!("left out, since {why}"));
    odd.into_iter().chain(partial).chain(unmeasured).collect()
}

/// Which rows lack the metric, and what they would need.
pub(super) fn unmeasured(comparison: &Comparison) -> Option<String> {
    let measure = comparison.metrics[0]
        .measure()
        .filter(|_| !comparison.unmeasured.is_empty())?;
    let names = some_of(&comparison.unmeasured);
    Some(format!(
        "not every run has {} for {names}: {}",
        measure.column(),
        needs_of(measure)
    ))
}
