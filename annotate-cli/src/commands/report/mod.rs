//! `annotate report`: where the time went.

mod breakdown;
mod course;
pub(super) mod samples;
mod spread;
mod tree;

use annotate_trace::summary::{SummaryRow, is_too_short_to_time, overhead_note};
use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::columns::{Column, table_of};
use super::rows::{note_on_partial_measures, summary_cells, summary_columns};
use super::{FormatArgument, SourceArguments, parse_length};
use crate::analysis::breakdown::Question;
use crate::analysis::summaries::{Sum, Unit, add_up, sorted_rows, summarize};
use crate::present::{Answer, PLAIN, Records, Text};
use crate::source::{Sources, parse_field_name};

pub(super) use breakdown::sort as sort_parts;
pub(super) use course::drift;
pub(super) use spread::of_processes;
pub(super) use tree::{largest, number_columns, print as print_tree, rows_in_order};

const EXAMPLES: &str = "\
Examples:
  annotate report app.pftrace                   the summary
  annotate report app.pftrace --tree            the call tree
  annotate report app.pftrace --callers parse   who calls `parse`, and at what cost
  annotate report traces/ --by process          which rank is behind
  annotate report app.pftrace --by field:tenant the time of each tenant
  annotate report app.pftrace --rate tokens     tokens a second
  annotate report app.pftrace --every 1s        does it drift?
  annotate report app.pftrace --samples         the code inside each range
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
    /// `process`: which one the others wait for. `thread`: how busy each is. `field:NAME`: a row for each value
    #[arg(long, group = "view", value_parser = By::parse)]
    by: Option<By>,
    /// The functions in each range's self time, from a recording with --sample
    #[arg(long, group = "view", conflicts_with_all = ["rate", "every", "sort"])]
    samples: bool,
    /// The sum of this field for each second of a row's time
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["tree", "callers"], value_parser = parse_field_name)]
    rate: Option<String>,
    /// The summary of each interval of this length, and counters
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["tree", "callers"], value_parser = parse_length)]
    every: Option<u64>,
    /// The column that orders the rows, such as self, calls, p99 or cpu [default: total]
    #[arg(long, value_name = "COLUMN", value_parser = Order::parse)]
    sort: Option<Order>,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

#[derive(Clone)]
enum By {
    Unit(Unit),
    Field(String),
}

impl By {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().split_once(':') {
            Some((word, name)) if word.eq_ignore_ascii_case("field") => {
                parse_field_name(name).map(Self::Field)
            }
            _ => (clap::ValueEnum::from_str(text.trim(), true).map(Self::Unit)).map_err(|_| {
                format!(
                    "expected process, thread, or field:NAME, such as field:{}",
                    text.trim()
                )
            }),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Column(Column),
    Rate,
    Value,
}

impl Order {
    fn parse(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "rate" => Ok(Self::Rate),
            "value" => Ok(Self::Value),
            _ => Column::named(text).map(Self::Column).ok_or_else(|| {
                format!(
                    "expected {}, rate or value",
                    Vec::from_iter(Column::all().map(Column::heading)).join(", ")
                )
            }),
        }
    }

    fn column(self) -> Option<Column> {
        match self {
            Self::Column(column) => Some(column),
            _ => None,
        }
    }
}

/// All that `--by field:NAME`, `--rate` and `--every` ask for.
struct View<'a> {
    field: Option<&'a str>,
    question: Question<'a>,
    order: Option<Order>,
}

impl Report {
    pub(super) fn run(self) -> Result<()> {
        let (unit, field) = match &self.by {
            Some(By::Unit(unit)) => (Some(*unit), None),
            Some(By::Field(name)) => (None, Some(&**name)),
            None => (None, None),
        };
        ensure!(
            self.sort != Some(Order::Rate) || self.rate.is_some(),
            "--sort rate needs --rate"
        );
        ensure!(
            self.sort != Some(Order::Value) || field.is_some(),
            "--sort value needs --by field:NAME"
        );
        let SourceArguments {
            paths,
            pids,
            selection,
        } = &self.source;
        if field.is_some() || self.rate.is_some() || self.every.is_some() {
            if unit.is_some() {
                bail!(
                    "--rate and --every add up all processes and threads; choose some with --ranks or --threads"
                );
            }
            let question = Question {
                interval: self.every,
                rate_of: self.rate.as_deref(),
                keeps_lengths: false,
            };
            let (order, sources) = (
                self.sort,
                Sources::of_traces(paths, pids, &selection.inheriting(field))?,
            );
            return breakdown::print(
                &sources,
                &View {
                    field,
                    question,
                    order,
                },
                &self.format,
            );
        }
        if self.samples {
            let sources = Sources::of_traces(paths, pids, &selection.for_samples())?;
            return samples::print(&sources, &self.format);
        }
        let is_tree = self.tree || self.callers.is_some();
        let sources = match is_tree || unit == Some(Unit::Thread) {
            true => self.source.traces()?,
            false => Sources::of_traces_or_summaries(paths, pids, selection)?,
        };
        let order = self.sort.and_then(Order::column).unwrap_or(Column::TOTAL);
        match unit {
            Some(unit) => spread::print(&sources, unit, order, &self.format),
            None if is_tree => print_tree(&sources, self.callers.as_deref(), order, &self.format),
            None => print_summary(&sources, order, &self.format),
        }
    }
}

fn no_ranges(sources: &Sources) -> Text {
    Text::default().line(PLAIN, sources.selection.why_empty())
}

pub(super) fn print_summary(
    sources: &Sources,
    order: Column,
    format: &FormatArgument,
) -> Result<()> {
    let (summaries, mut notes) = summarize(sources, Unit::Process)?;
    let sums = add_up(&summaries);
    if sums.iter().any(Sum::is_estimate) {
        notes.push(
            "p50 and p99 are estimates, since those of saved summaries cannot be added up"
                .to_owned(),
        );
    }
    let (mut rows, too_short) = (sorted_rows(&sums), sites_too_short_to_time(&sums));
    rows.sort_by(|a, b| order.compare(a, b));
    notes.extend(overhead_note(&rows));
    notes.extend(note_on_partial_measures(&rows));
    notes.extend(notes_on_short_sites(&too_short));
    let has_samples = sources.processes().any(|it| !it.2.stacks.is_empty());
    notes.extend(
        (rows.is_empty() && has_samples)
            .then(|| "there are samples, which --samples shows".to_owned()),
    );
    let too_short = too_short.iter().map(|(row, place)| {
        json!({"domain": row.domain, "name": row.name, "file": place, "line": row.line, "calls": row.calls})
    });
    let text = || match rows.is_empty() {
        true => no_ranges(sources),
        false => table_of(&Vec::from_iter(&rows), order).limited().into(),
    };
    let records = || Records {
        columns: summary_columns(&[]),
        rows: rows.iter().map(|row| summary_cells(row, [])).collect(),
    };
    format.print(Answer {
        headline: None,
        text: &text,
        records: &records,
        // Saved, it is a summary, whose totals `diff` must not take for those of a whole run.
        members: vec![
            (
                "final",
                (summaries.iter().all(|it| it.is_whole) && !sources.selection.has_filters()).into(),
            ),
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
