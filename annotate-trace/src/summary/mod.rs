//! Where the time went: a row for each place in the source and name.

mod csv;
mod histogram;
mod json;
mod length;
mod measure_columns;
mod measures;
mod overhead;
mod summarizer;
mod table;
mod totals;

use std::path::Path;
use std::time::Duration;

use crate::file_kind::FileKind;
use crate::text::for_terminal;

pub use csv::{csv, csv_cell, is_formula};
pub use histogram::DurationHistogram;
pub use json::json;
pub use length::{Length, readable};
pub use measure_columns::readable_bytes;
pub use measures::{Measure, Measured, Measures};
pub use overhead::{is_too_short_to_time, overhead_note};
pub use summarizer::{MAX_ROWS, OTHER_NAMES, POLL_SUFFIX, Summarizer, other_names};
pub use table::{Align, GAP, push_cell, shortened, table};
pub use totals::Totals;

/// The columns of a summary in CSV and JSON. The first hold [`SummaryRow::texts`], and the others
/// [`SummaryRow::numbers`]. Summaries of earlier releases end before `unfinished`.
pub const COLUMNS: [&str; 18] = [
    "domain",
    "name",
    "module",
    "line",
    "calls",
    "total_ns",
    "self_ns",
    "mean_ns",
    "p50_ns",
    "p99_ns",
    "max_ns",
    "unfinished",
    "cpu_ns",
    "self_cpu_ns",
    "allocations",
    "allocated_bytes",
    "panicked",
    "cancelled",
];

/// How many of [`COLUMNS`] hold text.
pub const TEXT_COLUMNS: usize = 3;
/// How many of them the first release had.
pub const FIRST_COLUMNS: usize = 11;

/// How a summary is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A line of heading, and the [`table`].
    Table,
    /// See [`csv`]. It has no place for the [`Heading`].
    Csv,
    /// See [`json`].
    Json,
}

impl Form {
    /// The one that the extension of `path` asks for.
    pub fn for_path(path: &Path) -> Self {
        match FileKind::of(path) {
            Some(FileKind::Csv) => Self::Csv,
            Some(FileKind::Json) => Self::Json,
            _ => Self::Table,
        }
    }

    /// The whole text of a summary.
    pub fn text(self, heading: Heading<'_>, rows: &[SummaryRow]) -> String {
        match self {
            Self::Csv => csv(rows),
            Self::Json => json(heading, rows),
            Self::Table => {
                let (process, pid) = (for_terminal(heading.process), heading.pid);
                let state = if heading.is_final { "" } else { ", so far" };
                let note = overhead_note(rows).map_or(String::new(), |it| format!("Note: {it}\n"));
                format!(
                    "Summary of {process}, pid {pid}{state}\n{}\n{note}",
                    table(rows)
                )
            }
        }
    }
}

/// What a summary says besides its rows.
#[derive(Clone, Copy, Debug)]
pub struct Heading<'a> {
    /// The title of the process.
    pub process: &'a str,
    /// The system's id of the process.
    pub pid: u32,
    /// Whether the recording had ended.
    pub is_final: bool,
}

/// The ranges of one name from one place in the source.
#[derive(Clone, Debug)]
pub struct SummaryRow {
    /// The name of their domain.
    pub domain: String,
    /// Their name.
    pub name: String,
    /// The module of their site. Empty if they have none.
    pub module: String,
    /// The line of their site. 0 if they have none.
    pub line: u32,
    /// How many there were.
    pub calls: u64,
    /// How many of those have only a lower bound for a length. They are in the mean and the
    /// percentiles only if all are such.
    pub unfinished: u64,
    /// The time inside them. A recursion of push/pop ranges counts once.
    pub total: Duration,
    /// The time during which one of them was the newest push/pop range on its thread.
    pub self_time: Duration,
    /// Their mean length.
    pub mean: Duration,
    /// Their median length, within 1%.
    pub p50: Duration,
    /// The 99th percentile of their lengths, within 1%.
    pub p99: Duration,
    /// The length of the longest.
    pub max: Duration,
    /// For what to show of them, see [`measure`](Self::measure).
    pub measures: Measures,
}

impl SummaryRow {
    /// Its cells in the first of [`COLUMNS`].
    pub fn texts(&self) -> [&str; TEXT_COLUMNS] {
        [&self.domain, &self.name, &self.module]
    }

    /// Those in the others.
    #[inline(never)]
    pub fn numbers(&self) -> Vec<Option<u64>> {
        let mut numbers = vec![Some(self.line.into()), Some(self.calls)];
        numbers.extend(self.lengths().map(|length| Some(length.nanos)));
        numbers.push(Some(self.unfinished));
        numbers.extend(Measure::ALL.map(|measure| self.measure(measure)));
        numbers
    }

    /// In the order of the summary's columns.
    pub fn times(&self) -> [Duration; 6] {
        [
            self.total,
            self.self_time,
            self.mean,
            self.p50,
            self.p99,
            self.max,
        ]
    }

    /// The same, each with whether it is only a lower bound.
    #[inline(never)]
    pub fn lengths(&self) -> [Length; 6] {
        let (any, all) = (self.unfinished > 0, self.unfinished >= self.calls);
        let (times, bounds) = (self.times(), [any, any, all, all, all, any]);
        std::array::from_fn(|column| Length {
            nanos: times[column].as_nanos().try_into().unwrap_or(u64::MAX),
            is_bound: bounds[column],
        })
    }

    /// `None` if it was not measured. If it was for only some calls, a sum of 0 would mislead, and is `None` too.
    #[inline(never)]
    pub fn measure(&self, measure: Measure) -> Option<u64> {
        let Measured { sum, calls } = self.measures[measure];
        (calls > 0 && (sum > 0 || !self.lacks(measure))).then_some(sum)
    }

    /// Whether some calls that finished were not measured.
    pub fn lacks(&self, measure: Measure) -> bool {
        self.measures[measure].calls < self.calls.saturating_sub(self.unfinished)
    }

    /// Whether the measure is only a lower bound.
    pub fn is_bound(&self, measure: Measure) -> bool {
        let is_outcome = matches!(measure, Measure::Panicked | Measure::Cancelled);
        self.lacks(measure) || (self.unfinished > 0 && !is_outcome)
    }

    /// How many calls the mean and the percentiles are of.
    pub fn timed_calls(&self) -> u64 {
        match self.calls.saturating_sub(self.unfinished) {
            0 => self.calls,
            finished => finished,
        }
    }
}
