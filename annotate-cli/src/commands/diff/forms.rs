//! The rows of `diff`, as a table and as records.

use annotate_trace::model::Number;

use super::wording::{change, method, percent, remedy, value};
use crate::analysis::comparison::{Comparison, Metric, Row, Verdict};
use crate::present::{Align, BAD, Cell, DIM, GOOD, PLAIN, Records, Table, Text};

const COLUMNS: [&str; 13] = [
    "domain",
    "name",
    "old_calls",
    "new_calls",
    "old_mean_ns",
    "new_mean_ns",
    "change",
    "verdict",
    "module",
    "metric",
    "old_value",
    "new_value",
    "noise",
];

/// What else the table and the headline say of a row.
const JSON_MEMBERS: [&str; 7] = [
    "value_change",
    "old_is_bound",
    "new_is_bound",
    "noise_is_measured",
    "self_share",
    "odd_runs",
    "remedy",
];

fn share(share: Option<f64>) -> Cell {
    // Adding 0 takes the sign off a zero.
    let rounded = |share: f64| Number::Float((share * 1e4).round() / 1e4 + 0.0);
    share.map(rounded).map_or(Cell::Empty, Cell::Number)
}

pub(super) fn records(comparison: &Comparison, is_json: bool) -> Records {
    let cells = |row: &Row| {
        let judgement = &row.judgement;
        let [old_value, new_value] = judgement.values.map(|it| match it.map(|it| it.amount) {
            Some(count) if judgement.metric.is_count() && (count - count.round()).abs() > 1e-4 => {
                share(Some(count))
            }
            amount => amount.map(|it| it.round() as u64).into(),
        });
        let mut cells = vec![
            row.key.domain.as_str().into(),
            row.key.name.as_str().into(),
            row.calls[0].into(),
            row.calls[1].into(),
            row.means[0].into(),
            row.means[1].into(),
            share(row.change_of_mean()),
            judgement.verdict.word().into(),
            row.module.as_str().into(),
            judgement.metric.word().into(),
            old_value,
            new_value,
            share(judgement.noise),
        ];
        if is_json {
            cells.extend(json_members(row, comparison));
        }
        cells
    };
    Records {
        columns: [&COLUMNS[..], if is_json { &JSON_MEMBERS } else { &[] }].concat(),
        rows: comparison.rows.iter().map(cells).collect(),
    }
}

fn json_members(row: &Row, comparison: &Comparison) -> [Cell; JSON_MEMBERS.len()] {
    let judgement = &row.judgement;
    let [old_is_bound, new_is_bound] =
        (judgement.values).map(|it| Cell::Json(it.map(|it| it.is_bound).into()));
    let odd_runs = comparison.runs.iter().zip(judgement.odd_runs);
    let odd_runs = odd_runs.filter_map(|(runs, odd)| Some(runs[odd?].name.as_str()));
    let latest_side = usize::from(judgement.verdict != Verdict::Gone);
    [
        share(judgement.change().filter(|_| !judgement.is_from_zero())),
        old_is_bound,
        new_is_bound,
        Cell::Json(judgement.noise.map(|_| judgement.is_noise_measured).into()),
        share(Some(row.self_shares[latest_side])),
        Cell::Json(odd_runs.collect()),
        remedy(judgement).into(),
    ]
}

pub(super) fn table(comparison: &Comparison) -> Text {
    let rows = &comparison.rows;
    let shown = Table::room_for(rows.len());
    let has_modules = rows[..shown].iter().any(|row| !row.key.module.is_empty());
    let has_metrics = (rows[..shown].iter()).any(|row| row.judgement.metric != Metric::Mean);
    let columns = [
        ("domain", Align::Left, true),
        ("name", Align::Left, true),
        ("module", Align::Left, has_modules),
        ("calls", Align::Right, true),
        ("metric", Align::Right, has_metrics),
        ("old", Align::Right, true),
        ("new", Align::Right, true),
        ("change", Align::Right, true),
        ("noise", Align::Right, true),
        ("verdict", Align::Left, true),
    ];
    let headings = columns.iter().filter(|it| it.2).map(|it| (it.0, it.1));
    let mut table = Table::new(&Vec::from_iter(headings));
    for row in &rows[..shown] {
        let judgement = &row.judgement;
        let style = match judgement.verdict {
            Verdict::Slower => BAD,
            Verdict::Faster => GOOD,
            Verdict::Inconclusive | Verdict::New | Verdict::Gone => PLAIN,
            Verdict::Same => DIM,
        };
        let [old, new] = (judgement.values).map(|it| it.map(|it| value(judgement.metric, it)));
        let cells = [
            row.key.domain.clone(),
            row.key.name.clone(),
            row.key.module.clone(),
            match row.calls {
                [old, new] if old == new => new.to_string(),
                [old, new] => format!("{old} → {new}"),
            },
            judgement.metric.word().to_owned(),
            old.unwrap_or_default(),
            new.unwrap_or_default(),
            change(judgement),
            judgement.noise.map(percent).unwrap_or_default(),
            judgement.verdict.word().to_owned(),
        ];
        let cells = cells.into_iter().zip(columns);
        table.row(style, cells.filter_map(|(cell, it)| it.2.then_some(cell)));
    }
    let method = method(comparison);
    Text::from(table.among(rows.len())).then(
        method
            .lines()
            .fold(Text::default(), |text, line| text.line(DIM, line)),
    )
}
