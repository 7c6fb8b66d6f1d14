//! How answers and messages reach the user.

mod answer;
mod flame_graph;
mod markdown;
pub(crate) mod page;
mod progress;
mod records;
mod table;
mod text;

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use annotate_trace::summary::readable;
use annotate_trace::text::for_terminal;
use anyhow::{Context, Result};

pub(crate) use answer::Answer;
pub(crate) use flame_graph::FlameGraph;
pub(crate) use progress::Progress;
pub(crate) use records::{
    Cell, Records, field_as_text, fields_as_json, fields_as_text, write_csv_row,
};
pub(crate) use table::{Align, BAD, DIM, GOOD, PLAIN, Table, branches};
pub(crate) use text::Text;

/// It cannot be seen, and keeps another program from reading a meaning into the user's text.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// The form of an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Table,
    /// For spreadsheets and databases
    Csv,
    /// For scripts
    Json,
    /// The table, for a pull request
    #[value(alias = "md")]
    Markdown,
}

impl Format {
    pub(crate) fn is_for_people(self) -> bool {
        matches!(self, Self::Table | Self::Markdown)
    }
}

/// Prints an answer. Its colours are dropped unless the output is a terminal.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader has all that it wants, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the answer"),
    }
}

/// One line on stderr.
pub(crate) fn message(text: impl Display) {
    let _ = writeln!(
        io::stderr(),
        "annotate: {}",
        for_terminal(&text.to_string())
    );
}

/// Any number, with three digits and a prefix for its size.
pub(crate) fn amount(value: f64) -> String {
    const PREFIXES: [(f64, &str); 5] = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")];
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded != 0.0 && !(1e-3..1e15).contains(&rounded.abs()) {
        return format!("{rounded:e}");
    }
    let (size, prefix) = PREFIXES
        .into_iter()
        .find(|it| rounded.abs() >= it.0)
        .unwrap_or((1.0, ""));
    format!("{}{prefix}", rounded / size)
}

/// Nanoseconds, with three digits and a unit.
pub(crate) fn time(nanos: u64) -> String {
    readable(Duration::from_nanos(nanos))
}

/// `1 call` or `2 calls`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    match (number, noun.ends_with('s')) {
        (1, _) => format!("1 {noun}"),
        (_, true) => format!("{number} {noun}es"),
        (_, false) => format!("{number} {noun}s"),
    }
}

/// The first few of `items`, and how many more there are.
pub(crate) fn some_of(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let shown = Vec::from_iter(items.iter().take(SHOWN).map(AsRef::as_ref)).join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
