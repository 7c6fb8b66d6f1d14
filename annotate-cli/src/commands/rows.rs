//! The columns that several subcommands share, and what is said of them.

use annotate_trace::summary::{COLUMNS, FIRST_COLUMNS, Measure, SummaryRow};
use annotate_trace::usage::Usage;
use indexmap::IndexSet;

use crate::analysis::ranges::Range;
use crate::present::{Cell, fields_as_json, some_of};
use crate::source::Process;

/// Those of `slowest`, `stacks` and `convert`.
pub(super) const RANGE_COLUMNS: [&str; 18] = [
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
    "cpu_ns",
    "self_cpu_ns",
    "allocations",
    "allocated_bytes",
    "outcome",
];

/// `start` is the time of the first event of all sources.
pub(super) fn range_cells(process: &Process, range: &Range, start: u64) -> Vec<Cell> {
    let Usage {
        allocations,
        outcome,
        ..
    } = range.usage;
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
        range.cpu().into(),
        range.self_cpu().into(),
        allocations.map(|it| it.count).into(),
        allocations.map(|it| it.bytes).into(),
        outcome.is_failure().then(|| outcome.word()).into(),
    ]
}

/// The summary's columns, with `more` after those of the first release: new columns come at the end.
pub(super) fn summary_columns(more: &[&'static str]) -> Vec<&'static str> {
    [&COLUMNS[..FIRST_COLUMNS], more, &COLUMNS[FIRST_COLUMNS..]].concat()
}

pub(super) fn summary_cells(row: &SummaryRow, more: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
    let mut cells = Vec::from(row.texts().map(Cell::from));
    cells.extend(row.numbers().into_iter().map(Cell::from));
    cells.splice(FIRST_COLUMNS..FIRST_COLUMNS, more);
    cells
}

/// What it takes to have a measure.
pub(super) fn needs_of(measure: Measure) -> &'static str {
    match measure {
        Measure::Allocations | Measure::AllocatedBytes => {
            "the program needs `annotate::Counting` as its allocator, and a future needs `polls`"
        }
        _ => "a future needs `polls`, and older files or those of other tools may lack it",
    }
}

/// CSV and JSON have no sign for a sum that lacks some calls.
pub(super) fn note_on_partial_measures<'a>(
    rows: impl IntoIterator<Item = &'a SummaryRow>,
) -> Option<String> {
    let (mut names, mut columns) = (IndexSet::new(), IndexSet::new());
    for row in rows {
        for measure in Measure::ALL
            .into_iter()
            .filter(|&it| row.measure(it).is_some() && row.lacks(it))
        {
            names.insert(&row.name);
            columns.insert(measure.column());
        }
    }
    (!names.is_empty()).then(|| {
        let (names, columns) = (
            some_of(&Vec::from_iter(names)),
            Vec::from_iter(columns).join(", "),
        );
        format!("some calls of {names} were not measured, so these are lower bounds: {columns}")
    })
}
