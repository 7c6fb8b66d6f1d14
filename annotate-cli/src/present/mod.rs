//! How answers and messages reach the user.

mod answer;
mod flame_graph;
mod progress;
mod records;
mod table;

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
pub(crate) use table::{Align, BAD, BOLD, DIM, GOOD, PLAIN, Table, branches, terminal_width};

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

/// A line of an answer that holds the user's text.
pub(crate) fn headline(text: impl Display) -> String {
    format!("{BOLD}{}{BOLD:#}\n", for_terminal(&text.to_string()))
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
