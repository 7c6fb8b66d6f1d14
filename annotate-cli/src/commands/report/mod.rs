//! `annotate report`: where the time went.

mod spread;
mod tree;

use std::time::Duration;

use annotate_trace::summary::table_within;
use anyhow::Result;

use super::rows::{summary_cells, summary_columns};
use super::{FormatArgument, SourceArguments};
use crate::analysis::summaries::{Sum, Unit, add_up, sorted_rows, summarize};
use crate::present::{Answer, BOLD, Records, Table, terminal_width};
use crate::source::Sources;

pub(super) use tree::print as print_tree;

/// Recording takes a tenth of this or more, so the times of shorter ranges say much about the recorder.
const SHORTEST_TO_TIME: Duration = Duration::from_nanos(200);
/// Fewer calls cost too little to matter.
const CALLS_THAT_MATTER: u64 = 1000;

const EXAMPLES: &str = "\
Examples:
  annotate report app.pftrace                   the summary
  annotate report app.pftrace --tree            the call tree
  annotate report app.pftrace --callers parse   who calls `parse`, and at what cost
  annotate report traces/ --by process          which rank is behind
  annotate report summaries/ --format csv       the summaries of many ranks, added up";

/// Where did the time go? The summary, the call tree, or each rank's share
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Report {
    /// The call tree, across domains, threads and awaits
    #[arg(long, group = "view")]
    tree: bool,
    /// The callers of NAME, and theirs. A * at its end matches any ending
    #[arg(long, value_name = "NAME", group = "view")]
    callers: Option<String>,
    /// For each range the median and the worst, by self time
    #[arg(long, value_enum, group = "view", ignore_case = true)]
    by: Option<Unit>,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

impl Report {
    pub(super) fn run(self) -> Result<()> {
        let SourceArguments {
            paths,
            pids,
            selection,
        } = &self.source;
        let sources = match self.tree || self.callers.is_some() || self.by == Some(Unit::Thread) {
            true => Sources::of_traces(paths, pids, selection)?,
            false => Sources::of_traces_or_summaries(paths, pids, selection)?,
        };
        match self.by {
            Some(unit) => spread::print(&sources, unit, &self.format),
            None if self.tree || self.callers.is_some() => {
                print_tree(&sources, self.callers.as_deref(), &self.format)
            }
            None => print_summary(&sources, &self.format),
        }
    }
}

pub(super) fn print_summary(sources: &Sources, format: &FormatArgument) -> Result<()> {
    let (summaries, mut notes) = summarize(sources, Unit::Process)?;
    let sums = add_up(&summaries);
    if sums.iter().any(Sum::is_estimate) {
        notes.push(
            "p50 and p99 are estimates, since those of saved summaries cannot be added up"
                .to_owned(),
        );
    }
    notes.extend(sites_too_short_to_time(&sums));
    let rows = sorted_rows(&sums);
    let table = || {
        let (shown, rest) = Table::room_for(rows.len());
        let table = table_within(terminal_width(), &rows[..shown]) + "\n";
        let (heading, body) = table.split_once('\n').unwrap_or_default();
        format!("{BOLD}{heading}{BOLD:#}\n{body}{rest}")
    };
    let records = || Records {
        columns: summary_columns(&[]),
        rows: rows.iter().map(|row| summary_cells(row, [])).collect(),
    };
    format.print(Answer {
        headline: None,
        table: &table,
        records: &records,
        // Saved, it is a summary, whose totals `diff` must not take for those of a whole run.
        members: vec![("final", summaries.iter().all(|it| it.is_whole).into())],
        notes: &notes,
    })
}

fn sites_too_short_to_time(sums: &[Sum]) -> Vec<String> {
    const MOST_NOTES: usize = 5;
    let rows = sums.iter().filter_map(|sum| Some((sum.row()?, sum.file())));
    let mut short = Vec::from_iter(rows.filter(|(row, _)| {
        row.line > 0 && row.calls >= CALLS_THAT_MATTER && row.p50 < SHORTEST_TO_TIME
    }));
    short.sort_by_key(|(row, _)| std::cmp::Reverse(row.calls));
    let more = short.len().checked_sub(MOST_NOTES).filter(|&more| more > 0);
    let notes = short.iter().take(MOST_NOTES).map(|(row, file)| {
        let (place, median) = (file.unwrap_or(&row.module), row.p50.as_nanos());
        format!(
            "{place}:{}: {} is too short to time, at {median} ns in each of {} calls; annotate its caller instead",
            row.line, row.name, row.calls
        )
    });
    notes
        .chain(more.map(|more| format!("{more} more sites are too short to time")))
        .collect()
}
