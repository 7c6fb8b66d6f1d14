//! `annotate report`: where the time went.

mod spread;
mod tree;

use annotate_trace::summary::{SummaryRow, is_too_short_to_time, overhead_note, table_within};
use anyhow::Result;
use serde_json::json;

use super::rows::{note_on_partial_measures, summary_cells, summary_columns};
use super::{FormatArgument, SourceArguments};
use crate::analysis::summaries::{Sum, Unit, add_up, sorted_rows, summarize};
use crate::present::{Answer, BOLD, Records, Table, terminal_width};
use crate::source::Sources;

pub(super) use tree::print as print_tree;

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
    /// Which process the others wait for, or how busy each thread is
    #[arg(long, value_enum, group = "view", ignore_case = true)]
    by: Option<Unit>,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

impl Report {
    pub(super) fn run(self) -> Result<()> {
        let (source, is_tree) = (&self.source, self.tree || self.callers.is_some());
        let sources = match is_tree || self.by == Some(Unit::Thread) {
            true => source.traces()?,
            false => {
                Sources::of_traces_or_summaries(&source.paths, &source.pids, &source.selection)?
            }
        };
        match self.by {
            Some(unit) => spread::print(&sources, unit, &self.format),
            None if is_tree => print_tree(&sources, self.callers.as_deref(), &self.format),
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
    let (rows, too_short) = (sorted_rows(&sums), sites_too_short_to_time(&sums));
    notes.extend(overhead_note(&rows));
    notes.extend(note_on_partial_measures(&rows));
    notes.extend(notes_on_short_sites(&too_short));
    let too_short = too_short.iter().map(|(row, place)| {
        json!({"domain": row.domain, "name": row.name, "file": place, "line": row.line, "calls": row.calls})
    });
    let table = || {
        let (shown, rest) = Table::room_for(rows.len());
        let table = table_within(terminal_width(), &Vec::from_iter(&rows[..shown])) + "\n";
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
        members: vec![
            ("final", summaries.iter().all(|it| it.is_whole).into()),
            ("too_short", too_short.collect()),
        ],
        notes: &notes,
    })
}

/// Each with its file, or else its module. Those with the most calls come first.
fn sites_too_short_to_time(sums: &[Sum]) -> Vec<(SummaryRow, String)> {
    let sites = sums.iter().filter_map(|sum| {
        let row = sum.row().filter(is_too_short_to_time)?;
        let place = sum.file().unwrap_or(&row.module).to_owned();
        Some((row, place))
    });
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|(row, _)| std::cmp::Reverse(row.calls));
    sites
}

fn notes_on_short_sites(sites: &[(SummaryRow, String)]) -> impl Iterator<Item = String> {
    const MOST_NOTES: usize = 5;
    let notes = sites.iter().take(MOST_NOTES).map(|(row, place)| {
        format!(
            "{place}:{}: {} is too short to time, at a median of {} ns in {} calls; annotate its caller instead",
            row.line, row.name, row.p50.as_nanos(), row.calls
        )
    });
    let more = sites.len().checked_sub(MOST_NOTES).filter(|&more| more > 0);
    notes.chain(more.map(|more| {
        format!("{more} more sites are too short to time; `too_short` in --format json has all")
    }))
}
