//! `report --every`, for people: a small plot for each row and counter.

use super::View;
use crate::analysis::breakdown::{Breakdown, Drift, LEAST_DRIFT, Part, Samples};
use crate::commands::columns::distinct_names;
use crate::present::{Align, DIM, PLAIN, Table, Text, amount, count, time};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Of more intervals, several share a bar.
const MOST_BARS: u64 = 40;

pub(super) fn headline(found: &Breakdown, view: &View<'_>) -> String {
    let (first, last) = found.intervals();
    let intervals = count((last - first + 1) as usize, "interval");
    let length = time(view.question.interval.unwrap_or(0));
    format!(
        "{intervals} of {length}. {}",
        drift(found, view.field).unwrap_or_else(|none| none)
    )
}

/// A sentence on the row whose drift costs or saves most time, or else on there being none.
pub(in crate::commands) fn drift(found: &Breakdown, field: Option<&str>) -> Result<String, String> {
    let drifts = Vec::from_iter(found.courses().filter_map(|it| Some((it, Drift::of(it)?))));
    let weight = |(course, drift): &&(&[Part], Drift)| {
        let calls: u64 = course.iter().map(|it| it.row.calls).sum();
        u128::from(drift.late.abs_diff(drift.early)) * u128::from(calls)
    };
    let totals = found
        .courses()
        .map(|it| it.iter().map(|it| it.row.total.as_nanos()).sum::<u128>());
    let least = totals.max().unwrap_or(0) / 100;
    match drifts
        .iter()
        .filter(|it| it.1.is_clear && weight(it) > least)
        .max_by_key(weight)
    {
        Some((course, drift)) => Ok(format!(
            "{}{} drifts by {:+.0}%: its median goes from {} in the first third to {} in the last.",
            course[0].row.name,
            field
                .map(|it| format!(" with {it}={}", course[0].value.shown()))
                .unwrap_or_default(),
            100.0 * drift.change(),
            time(drift.early),
            time(drift.late),
        )),
        None if drifts.is_empty() => {
            Err("No row has calls in six intervals, so a drift would not show.".to_owned())
        }
        None => Err(format!(
            "No large row's median drifts by {:.0}% from the first third to the last.",
            100.0 * LEAST_DRIFT
        )),
    }
}

pub(super) fn text(found: &Breakdown, view: &View<'_>) -> Text {
    let (first, last) = found.intervals();
    let axis = Axis {
        first,
        per_bar: (last - first + 1).div_ceil(MOST_BARS),
        last,
    };
    let mut text = Text::default();
    if !found.parts.is_empty() {
        text = text.table(of_ranges(found, view, &axis));
    }
    if !found.counters.0.is_empty() {
        text = text.then(of_counters(found, &axis).into());
    }
    let length =
        |intervals: u64| time(intervals.saturating_mul(view.question.interval.unwrap_or(0)));
    let (each, from) = (length(axis.per_bar), length(first));
    text.then(Text::default().line(DIM, format_args!("A bar is {each}, from {from} on, and a · has no call. Each plot has its own scale, from 0.")))
}

struct Axis {
    first: u64,
    last: u64,
    per_bar: u64,
}

impl Axis {
    /// For each bar, one sum over another. Each of `points` has an interval, and its part of both.
    fn ratios(&self, points: impl Iterator<Item = (u64, f64, f64)>) -> Vec<Option<f64>> {
        let bar = |interval: u64| ((interval - self.first) / self.per_bar) as usize;
        let mut sums = vec![(0.0, 0.0); bar(self.last) + 1];
        for (interval, above, below) in points {
            let sum = &mut sums[bar(interval)];
            *sum = (sum.0 + above, sum.1 + below);
        }
        sums.iter()
            .map(|(above, below)| Some(above / below).filter(|it| it.is_finite()))
            .collect()
    }
}

/// The plot, its least value and its largest.
fn plot(values: &[Option<f64>], as_text: fn(f64) -> String) -> [String; 3] {
    let known = || values.iter().flatten().copied();
    let Some((least, most)) = known().reduce(f64::min).zip(known().reduce(f64::max)) else {
        return Default::default();
    };
    let (low, high) = (least.min(0.0), most.max(0.0));
    let bar = |value: f64| {
        BARS[((value - low) / (high - low) * (BARS.len() - 1) as f64).round() as usize]
    };
    [
        values.iter().map(|it| it.map_or('·', bar)).collect(),
        as_text(least),
        as_text(most),
    ]
}

fn of_ranges(found: &Breakdown, view: &View<'_>, axis: &Axis) -> Table {
    let rate_of = view.question.rate_of;
    let what = rate_of.map_or("mean".to_owned(), |it| format!("{it}/s"));
    let numbers = ["calls", &what, "least", "most", "drift"].map(|it| (it, Align::Right));
    let mut table = Table::new(
        &[
            &[("domain", Align::Left), ("name", Align::Left)],
            &numbers[..],
        ]
        .concat(),
    );
    let has_plot = |course: &&[Part]| {
        rate_of.is_none() || course.iter().any(|it| it.rate.per_second().is_some())
    };
    let courses = Vec::from_iter(found.courses().filter(has_plot));
    let names = distinct_names(&Vec::from_iter(courses.iter().map(|it| &it[0].row)));
    for (course, name) in courses.iter().zip(names) {
        let point = |Part {
                         row,
                         interval,
                         rate,
                         ..
                     }: &Part| match rate_of {
            Some(_) => (*interval, rate.amount, rate.nanos as f64 / 1e9),
            None => (
                *interval,
                row.mean.as_nanos() as f64 * row.timed_calls() as f64,
                row.timed_calls() as f64,
            ),
        };
        let as_text = if rate_of.is_some() {
            amount
        } else {
            |nanos| time(nanos as u64)
        };
        let calls: u64 = course.iter().map(|it| it.row.calls).sum();
        let drift = Drift::of(course).filter(|it| it.is_clear && rate_of.is_none());
        let cells = [course[0].row.domain.clone(), name, calls.to_string()].into_iter();
        let drift = drift
            .map(|it| format!("{:+.0}%", 100.0 * it.change()))
            .unwrap_or_default();
        table.row(
            PLAIN,
            cells
                .chain(plot(&axis.ratios(course.iter().map(point)), as_text))
                .chain([drift]),
        );
    }
    if let Some(field) = view.field {
        table.insert_column(
            2,
            (field, Align::Left),
            courses.iter().map(|it| it[0].value.shown()),
        );
    }
    table.without_empty_columns().limited()
}

fn of_counters(found: &Breakdown, axis: &Axis) -> Table {
    let numbers = ["samples", "mean", "min", "max"].map(|it| (it, Align::Right));
    let mut table = Table::new(
        &[
            &[("domain", Align::Left), ("counter", Align::Left)],
            &numbers[..],
        ]
        .concat(),
    );
    for ((domain, name), intervals) in &found.counters.0 {
        let points = intervals
            .iter()
            .map(|(&at, it)| (at, it.mean() * it.count as f64, it.count as f64));
        let [plot, ..] = plot(&axis.ratios(points), amount);
        if let Some(all) = intervals.values().copied().reduce(Samples::and) {
            table.row(
                PLAIN,
                [
                    domain.clone(),
                    name.clone(),
                    all.count.to_string(),
                    plot,
                    amount(all.least),
                    amount(all.most),
                ],
            );
        }
    }
    table.limited()
}
