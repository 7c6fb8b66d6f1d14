//! The columns that several subcommands share.

use annotate_trace::summary::{FIRST_COLUMNS, SummaryRow, TIME_COLUMNS, UNFINISHED_COLUMN};

use crate::analysis::ranges::Range;
use crate::present::{Cell, fields_as_json};
use crate::source::Process;

/// Those of `slowest`, `stacks` and `convert`.
pub(super) const RANGE_COLUMNS: [&str; 13] = [
    "process",
    "rank",
    "thread",
    "domain",
    "name",
    "start_ns",
    "duration_ns",
    "depth",
    "payload",
    "fields",
    "id",
    "parent",
    "unfinished",
];

/// `start` is the time of the first event of all sources.
pub(super) fn range_cells(process: &Process, range: &Range, start: u64) -> Vec<Cell> {
    vec![
        process.label().into(),
        process.rank().into(),
        range.runs_on().into(),
        range.site.domain.as_str().into(),
        range.row_name().into(),
        range.start.saturating_sub(start).into(),
        range.length.nanos.into(),
        (range.depth as u64).into(),
        range.payload.map_or(Cell::Empty, Cell::Number),
        Cell::Json(fields_as_json(&range.fields)),
        range.id.get().map(|id| id.0).into(),
        range.parent.map(|id| id.0).into(),
        Cell::Json(range.length.is_bound.into()),
    ]
}

/// The summary's columns, with `more` before the last: new columns come at the end.
pub(super) fn summary_columns(more: &[&'static str]) -> Vec<&'static str> {
    [
        &FIRST_COLUMNS[..],
        &TIME_COLUMNS[..],
        more,
        &[UNFINISHED_COLUMN],
    ]
    .concat()
}

pub(super) fn summary_cells(row: &SummaryRow, more: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
    let texts = [&row.domain, &row.name, &row.module].map(|text| text.as_str().into());
    let times = row.lengths().map(|length| length.nanos);
    let numbers = [row.line.into(), row.calls]
        .into_iter()
        .chain(times)
        .map(Cell::Count);
    let cells = texts.into_iter().chain(numbers).chain(more);
    cells.chain([row.unfinished.into()]).collect()
}
