//! The columns of a summary for people, and the order that each gives its rows.

use std::cmp::Ordering;

use annotate_trace::summary::{Measure, SummaryRow};
use annotate_trace::text::for_terminal;
use foldhash::HashMap;

use crate::present::{Align, PLAIN, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Column {
    Name,
    Domain,
    Calls,
    /// An index into [`SummaryRow::times`].
    Time(usize),
    Unfinished,
    Measure(Measure),
}

impl Column {
    const TIMES: [&str; 6] = ["total", "self", "mean", "p50", "p99", "max"];
    pub(super) const TOTAL: Self = Self::Time(0);

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let times = (0..Self::TIMES.len()).map(Self::Time);
        let first = [Self::Domain, Self::Name, Self::Calls]
            .into_iter()
            .chain(times);
        first
            .chain([Self::Unfinished])
            .chain(Measure::ALL.map(Self::Measure))
    }

    /// Those that have something to say of these rows, and the one that they are sorted by.
    pub(super) fn telling(rows: &[&SummaryRow], sorted_by: Self) -> Vec<Self> {
        let measures = Measure::telling(rows);
        let is_telling = |column: &Self| match column {
            Self::Unfinished => rows.iter().any(|row| row.unfinished > 0),
            Self::Measure(measure) => measures.contains(measure),
            _ => true,
        };
        Self::all()
            .filter(|it| *it == sorted_by || is_telling(it))
            .collect()
    }

    /// By its heading or its name in CSV.
    pub(super) fn named(text: &str) -> Option<Self> {
        let plain = |text: &str| {
            text.trim()
                .to_lowercase()
                .trim_end_matches("_ns")
                .replace([' ', '-'], "_")
        };
        Self::all().find(|it| match it {
            Self::Measure(measure) if plain(measure.column()) == plain(text) => true,
            _ => plain(it.heading()) == plain(text),
        })
    }

    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Domain => "domain",
            Self::Calls => "calls",
            Self::Time(at) => Self::TIMES[at],
            Self::Unfinished => "unfinished",
            Self::Measure(measure) => measure.heading(),
        }
    }

    pub(super) fn align(self) -> Align {
        match self {
            Self::Name | Self::Domain => Align::Left,
            _ => Align::Right,
        }
    }

    pub(super) fn text(self, row: &SummaryRow) -> String {
        match self {
            Self::Name => for_terminal(&row.name),
            Self::Domain => for_terminal(&row.domain),
            Self::Calls => row.calls.to_string(),
            Self::Time(at) => row.lengths()[at].to_string(),
            Self::Unfinished if row.unfinished == 0 => String::new(),
            Self::Unfinished => row.unfinished.to_string(),
            Self::Measure(measure) => measure.text(row),
        }
    }

    /// `None` for a column of text, and for what was not measured.
    pub(super) fn number(self, row: &SummaryRow) -> Option<u64> {
        match self {
            Self::Name | Self::Domain => None,
            Self::Calls => Some(row.calls),
            Self::Time(at) => Some(row.lengths()[at].nanos),
            Self::Unfinished => Some(row.unfinished),
            Self::Measure(measure) => row.measure(measure),
        }
    }

    /// Text goes by the alphabet, and numbers from the largest down.
    pub(super) fn compare(self, a: &SummaryRow, b: &SummaryRow) -> Ordering {
        match self {
            Self::Name => a.name.cmp(&b.name),
            Self::Domain => a.domain.cmp(&b.domain),
            _ => self.number(b).cmp(&self.number(a)),
        }
    }
}

/// Each row's name, with its place where another site has that name in its domain.
pub(super) fn distinct_names(rows: &[&SummaryRow]) -> Vec<String> {
    let mut places: HashMap<_, (_, bool)> = HashMap::default();
    for row in rows {
        let (first, differs) = places
            .entry((&row.domain, &row.name))
            .or_insert(((&row.module, row.line), false));
        *differs |= *first != (&row.module, row.line);
    }
    let name = |row: &&SummaryRow| {
        let SummaryRow { name, line, .. } = row;
        match row
            .module
            .rsplit(':')
            .next()
            .filter(|_| *line > 0 && places[&(&row.domain, name)].1)
        {
            None => name.clone(),
            Some("") => format!("{name} (line {line})"),
            Some(module) => format!("{name} ({module}:{line})"),
        }
    };
    rows.iter().map(name).collect()
}

/// The summary, with a row for each of `rows`.
pub(super) fn table_of(rows: &[&SummaryRow], sorted_by: Column) -> Table {
    let columns = Column::telling(rows, sorted_by);
    let mut table = Table::new(&Vec::from_iter(
        columns.iter().map(|it| (it.heading(), it.align())),
    ));
    for (row, name) in rows.iter().zip(distinct_names(rows)) {
        table.row(
            PLAIN,
            columns.iter().map(|&it| {
                if it == Column::Name {
                    name.clone()
                } else {
                    it.text(row)
                }
            }),
        );
    }
    table
}
