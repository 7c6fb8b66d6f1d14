//! `report --by field:NAME` and `--rate`, and what they share with `--every`.

use std::cmp::{Ordering, Reverse};

use annotate_trace::model::Number;
use annotate_trace::summary::{POLL_SUFFIX, SummaryRow};
use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Order, View, course};
use crate::analysis::breakdown::{self, Breakdown, Part, Question, Rate, Value};
use crate::analysis::summaries::Sum;
use crate::commands::FormatArgument;
use crate::commands::columns::{Column, table_of};
use crate::commands::rows::{note_on_partial_measures, summary_cells, summary_columns};
use crate::present::{Align, Answer, Cell, Records, Text, amount, count, time};
use crate::source::{Sources, parse_number};

pub(super) fn print(sources: &Sources, view: &View<'_>, format: &FormatArgument) -> Result<()> {
    let mut found = breakdown::find(sources, view.question)?;
    sort(&mut found.parts, view.order);
    let partial = note_on_partial_measures(found.parts.iter().map(|it| &it.row));
    found.notes.extend(partial);
    let headline = match (view.question.interval, view.field) {
        (Some(_), _) => Some(course::headline(&found, view)),
        (None, Some(field)) => largest_value(&found.parts, field),
        (None, None) => None,
    };
    format.print(Answer {
        headline,
        text: &|| match view.question.interval {
            _ if found.parts.is_empty() && found.counters.0.is_empty() => super::no_ranges(sources),
            Some(_) => course::text(&found, view),
            None => table(&found.parts, view),
        },
        records: &|| records(&found, view),
        members: Vec::new(),
        notes: &found.notes,
    })
}

/// The intervals of each row and value come together, in their order. Unless an `order` is given, so do
/// the values of a row: numbers ascend, and texts go by their totals.
pub(in crate::commands) fn sort(parts: &mut Vec<Part>, order: Option<Order>) {
    let (mut courses, mut of_rows) = (
        IndexMap::<_, Vec<Part>>::new(),
        HashMap::<_, u128>::default(),
    );
    for part in parts.drain(..) {
        *of_rows.entry(part.row_number).or_default() += part.row.total.as_nanos();
        courses
            .entry((part.row_number, part.value.clone()))
            .or_default()
            .push(part);
    }
    let courses = courses.into_iter().filter_map(|((row, value), parts)| {
        let rate = parts
            .iter()
            .fold(Rate::default(), |sum, it| sum.plus(it.rate));
        Some(Course {
            row: (Reverse(of_rows[&row]), row),
            text: value.to_string(),
            value,
            whole: Sum::of_rows(parts.iter().map(|it| it.row.clone())).row()?,
            rate: rate.per_second().unwrap_or(f64::NEG_INFINITY),
            parts,
        })
    });
    let mut courses = Vec::from_iter(courses);
    courses.sort_by(|a, b| {
        let asked = match order {
            None => Ordering::Equal,
            Some(Order::Column(column)) => column.compare(&a.whole, &b.whole),
            Some(Order::Rate) => b.rate.total_cmp(&a.rate),
            Some(Order::Value) => a.value.compare(&b.value).then(a.text.cmp(&b.text)),
        };
        (asked
            .then(a.row.cmp(&b.row))
            .then_with(|| a.value.compare(&b.value)))
        .then(b.whole.total.cmp(&a.whole.total))
        .then(a.text.cmp(&b.text))
    });
    for mut course in courses {
        course.parts.sort_by_key(|it| it.interval);
        parts.append(&mut course.parts);
    }
}

/// The intervals of one row and value, and what they are sorted by.
struct Course {
    row: (Reverse<u128>, usize),
    value: Value,
    text: String,
    whole: SummaryRow,
    rate: f64,
    parts: Vec<Part>,
}

/// A sentence on the largest row that has the field.
fn largest_value(parts: &[Part], field: &str) -> Option<String> {
    let has_value = |it: &&Part| !matches!(it.value, Value::None | Value::Other);
    let valued = || {
        parts
            .iter()
            .filter(has_value)
            .filter(|it| !it.row.name.ends_with(POLL_SUFFIX))
    };
    let mut totals = HashMap::<_, u128>::default();
    valued().for_each(|it| *totals.entry(it.row_number).or_default() += it.row.total.as_nanos());
    let (row, _) = totals
        .into_iter()
        .max_by_key(|&(row, total)| (total, Reverse(row)))?;
    let of_row = || parts.iter().filter(|it| it.row_number == row);
    let most = of_row().filter(has_value).max_by_key(|it| it.row.total)?;
    if of_row().any(|it| it.value == Value::Other && it.row.total > most.row.total) {
        return None;
    }
    let slowest = of_row().filter(has_value).max_by_key(|it| it.row.mean)?;
    let all: f64 = of_row().map(|it| it.row.total.as_secs_f64()).sum();
    let calls = count(
        of_row().map(|it| it.row.calls).sum::<u64>() as usize,
        "call",
    );
    let mut sentence = format!(
        "{field}={} has {:.0}% of the time in {}, in {} of its {calls}.",
        most.value,
        100.0 * most.row.total.as_secs_f64() / all.max(f64::MIN_POSITIVE),
        most.row.name,
        most.row.calls,
    );
    if slowest.row.mean > 2 * most.row.mean {
        let mean = time(slowest.row.mean.as_nanos() as u64);
        sentence += &format!(
            " Those of {field}={} are the slowest, at {mean} each.",
            slowest.value
        );
    }
    Some(sentence)
}

fn table(parts: &[Part], view: &View<'_>) -> Text {
    let rows = Vec::from_iter(parts.iter().map(|it| &it.row));
    let mut table = table_of(
        &rows,
        view.order.and_then(Order::column).unwrap_or(Column::TOTAL),
    );
    if let Some(field) = view.question.rate_of {
        let rates = parts
            .iter()
            .map(|it| it.rate.per_second().map(amount).unwrap_or_default());
        table.insert_column(3, (&format!("{field}/s"), Align::Right), rates);
    }
    if let Some(field) = view.field {
        table.insert_column(
            2,
            (field, Align::Left),
            parts.iter().map(|it| it.value.shown()),
        );
    }
    table.limited().into()
}

fn records(found: &Breakdown, view: &View<'_>) -> Records {
    let Question {
        interval, rate_of, ..
    } = view.question;
    let float =
        |value: Option<f64>| value.map_or(Cell::Empty, |it| Cell::Number(Number::Float(it)));
    let (has_value, has_rate, has_time) =
        (view.field.is_some(), rate_of.is_some(), interval.is_some());
    let more = [
        ("value", has_value),
        ("rate", has_rate),
        ("from_ns", has_time),
        ("counter_mean", has_time),
        ("counter_min", has_time),
        ("counter_max", has_time),
    ];
    let record = |mut cells: Vec<Cell>, all: [Cell; 6]| {
        cells.extend(
            all.into_iter()
                .zip(more)
                .filter_map(|(cell, it)| it.1.then_some(cell)),
        );
        cells
    };
    let from = |number: u64| Cell::from(number.saturating_mul(interval.unwrap_or(0)));
    let ranges = found.parts.iter().map(|part| {
        let value = match &part.value {
            Value::None => Cell::Empty,
            Value::Whole(_) | Value::Float(_) => {
                parse_number(&part.value.to_string()).map_or(Cell::Empty, Cell::Number)
            }
            other => other.to_string().into(),
        };
        let own = [
            value,
            float(part.rate.per_second()),
            from(part.interval),
            Cell::Empty,
            Cell::Empty,
            Cell::Empty,
        ];
        record(summary_cells(&part.row, []), own)
    });
    let columns = &summary_columns(&[]);
    let counters = found
        .counters
        .0
        .iter()
        .flat_map(|((domain, name), intervals)| {
            intervals.iter().map(move |(&interval, samples)| {
                let cells = columns.iter().map(|&column| match column {
                    "domain" => domain.as_str().into(),
                    "name" => format!("{name} (counter)").into(),
                    "calls" => samples.count.into(),
                    _ => Cell::Empty,
                });
                let [mean, least, most] =
                    [samples.mean(), samples.least, samples.most].map(|it| float(Some(it)));
                record(
                    cells.collect(),
                    [Cell::Empty, Cell::Empty, from(interval), mean, least, most],
                )
            })
        });
    Records {
        rows: ranges.chain(counters).collect(),
        columns: columns
            .iter()
            .copied()
            .chain(more.iter().filter(|it| it.1).map(|it| it.0))
            .collect(),
    }
}
