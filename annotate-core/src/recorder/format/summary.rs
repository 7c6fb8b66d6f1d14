//! Adding ranges up into rows.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use super::lengths::Lengths;
use super::{Moment, Thread, grown_to, remove_newest};
use crate::catalog::Label;
use crate::name::OTHER;
use crate::recorder::pulse;
use crate::{SummaryRow, report};

/// Dynamic names get no row beyond this many. Static ones always do: the source bounds them.
const MAX_ROWS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Summarizer {
    rows: Vec<Row>,
    /// By label, for those that have a name.
    static_rows: Vec<Option<usize>>,
    /// By site, or for calls that have none by domain, and then by name.
    dynamic_rows: HashMap<Origin, HashMap<Box<str>, usize>>,
    /// By domain.
    other_rows: Vec<Option<usize>>,
    /// By buffer.
    threads: Vec<Open>,
    batch: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Site(u32),
    Domain(u16),
}

struct Row {
    label: &'static Label,
    is_other: bool,
    total: u64,
    self_time: u64,
    lengths: Lengths,
}

/// One thread's open push/pop ranges.
#[derive(Default)]
struct Open {
    ranges: Vec<OpenRange>,
    /// By row: how many of them are its.
    depths: Vec<u32>,
    /// The time up to which self time has been given out.
    accounted_to: u64,
}

struct OpenRange {
    row: usize,
    domain: u16,
    began: u64,
}

impl Open {
    #[inline(always)]
    fn account_to(&mut self, time: u64, rows: &mut [Row]) {
        if let Some(newest) = self.ranges.last() {
            rows[newest.row].self_time += time.saturating_sub(self.accounted_to);
        }
        self.accounted_to = time;
    }
}

impl Summarizer {
    #[inline]
    pub(crate) fn push(&mut self, thread: &Thread, range: &Moment<'_>) {
        let row = self.row(range);
        let open = grown_to(&mut self.threads, thread.buffer);
        open.account_to(range.time, &mut self.rows);
        *grown_to(&mut open.depths, row) += 1;
        open.ranges.push(OpenRange {
            row,
            domain: range.label.domain.number,
            began: range.time,
        });
    }

    #[inline]
    pub(crate) fn pop(&mut self, thread: &Thread, domain: u16, time: u64) {
        let open = grown_to(&mut self.threads, thread.buffer);
        open.account_to(time, &mut self.rows);
        let Some(range) = remove_newest(&mut open.ranges, |range| range.domain == domain) else {
            return;
        };
        let (row, length) = (&mut self.rows[range.row], time.saturating_sub(range.began));
        open.depths[range.row] -= 1;
        // In a recursion the outermost call covers the others.
        if open.depths[range.row] == 0 {
            row.total = row.total.saturating_add(length);
        }
        row.lengths.add(length, self.batch);
    }

    /// Adds a whole start/end range.
    pub(crate) fn span(&mut self, start: &Moment<'_>, ended: u64) {
        let row = self.row(start);
        let (row, length) = (&mut self.rows[row], ended.saturating_sub(start.time));
        row.total = row.total.saturating_add(length);
        row.lengths.add(length, self.batch);
    }

    #[inline(always)]
    fn row(&mut self, range: &Moment<'_>) -> usize {
        match self.static_rows.get(range.label_number as usize) {
            Some(&Some(row)) => row,
            _ => self.find_or_add_row(range),
        }
    }

    #[inline(never)]
    fn find_or_add_row(&mut self, range: &Moment<'_>) -> usize {
        static FULL: report::Once = report::Once::new();
        let (label, next) = (range.label, self.rows.len());
        let mut is_other = false;
        let row = if label.name.is_some() {
            *grown_to(&mut self.static_rows, range.label_number as usize).insert(next)
        } else {
            let origin = match label.source {
                Some(_) => Origin::Site(range.label_number),
                None => Origin::Domain(label.domain.number),
            };
            let rows = self.dynamic_rows.entry(origin).or_default();
            if let Some(&row) = rows.get(range.text) {
                row
            } else if next < MAX_ROWS {
                *rows.entry(range.text.into()).or_insert(next)
            } else {
                FULL.warn(format_args!(
                    "the summary has {MAX_ROWS} rows: further names share the row {OTHER:?} of their domain"
                ));
                is_other = true;
                *grown_to(&mut self.other_rows, label.domain.number.into()).get_or_insert(next)
            }
        };
        if row == next {
            self.rows.push(Row {
                label,
                is_other,
                total: 0,
                self_time: 0,
                lengths: Lengths::default(),
            });
            self.batch = Lengths::batch_for(self.rows.len());
        }
        row
    }

    pub(crate) fn rows(self) -> Vec<SummaryRow> {
        let mut names = vec![String::new(); self.rows.len()];
        for (name, row) in self.dynamic_rows.into_values().flatten() {
            names[row] = name.into();
        }
        // Thousands of rows take a while, which must not look like a writer that is stuck.
        let rows = self.rows.into_iter().zip(names).inspect(|_| pulse::beat());
        let mut rows: Vec<_> = rows.filter_map(|(row, name)| row.finish(name)).collect();
        rows.sort_by_key(|row| Reverse(row.total));
        rows
    }
}

impl Row {
    fn finish(self, dynamic_name: String) -> Option<SummaryRow> {
        let mut name = self.label.name.map_or(dynamic_name, str::to_owned);
        if self.is_other {
            name.push_str(OTHER);
        } else if self.label.is_poll {
            name.push_str(" (poll)");
        }
        let source = self.label.source.filter(|_| !self.is_other);
        let lengths = self.lengths.statistics()?;
        Some(SummaryRow {
            domain: self.label.domain.name,
            name,
            module: source.map_or("", |source| source.module),
            line: source.map_or(0, |source| source.line),
            calls: lengths.count,
            total: Duration::from_nanos(self.total),
            self_time: Duration::from_nanos(self.self_time),
            mean: Duration::from_nanos(lengths.mean),
            p50: Duration::from_nanos(lengths.p50),
            p99: Duration::from_nanos(lengths.p99),
            max: Duration::from_nanos(lengths.max),
        })
    }
}
