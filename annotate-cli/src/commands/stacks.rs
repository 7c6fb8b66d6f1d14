//! `annotate stacks`: what is open, and since when.

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::rows::{RANGE_COLUMNS, range_cells};
use super::{FormatArgument, SourceArguments};
use crate::analysis::ranges::{Range, RangeSink, Ranges, Site};
use crate::present::{
    Align, Answer, PLAIN, Records, Table, count, fields_as_text, headline, some_of, time,
};
use crate::source::{Process, Sources};

const EXAMPLES: &str = "\
Examples:
  annotate stacks traces/               where each rank was when the job was killed
  annotate stacks app.pftrace --to 5s   what was open 5 s into the run";

/// What is open when the trace ends, and since when? Like stacks are grouped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Stacks {
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

/// The open ranges of one thread, oldest first, or one open start/end range.
struct Stack {
    process: Arc<Process>,
    ranges: Vec<Range>,
}

impl Stacks {
    pub(super) fn run(self) -> Result<()> {
        let sources = self.source.traces()?;
        let files = sources.map(|source| {
            Ok(source
                .read(|| Ranges::new(OpenRanges::default()))?
                .sink
                .stacks)
        })?;
        let stacks = Vec::from_iter(files.into_iter().flatten());
        let mut notes = sources.notes();
        if sources.selection.has_from() {
            notes.push(
                "ranges that began before --from are left out, even if they are open".to_owned(),
            );
        }
        let records = || {
            let start = sources.start();
            let cells = |Stack { process, ranges }: &Stack| {
                Vec::from_iter(
                    ranges
                        .iter()
                        .map(|range| range_cells(process, range, start)),
                )
            };
            Records {
                columns: RANGE_COLUMNS.to_vec(),
                rows: stacks.iter().flat_map(cells).collect(),
            }
        };
        self.format.print(Answer {
            headline: None,
            table: &|| table(&stacks, &sources),
            records: &records,
            members: Vec::new(),
            notes: &notes,
        })
    }
}

fn table(stacks: &[Stack], sources: &Sources) -> String {
    let moment = sources.last_moment();
    if stacks.is_empty() {
        return headline(format_args!("No range is open {moment}."));
    }
    let (on_threads, async_ranges): (Vec<_>, Vec<_>) =
        stacks.iter().partition(|it| it.ranges[0].thread.is_some());
    let (thread_count, async_count) = (on_threads.len(), async_ranges.len());
    let groups = grouped(on_threads);
    let mut text = headline(format_args!(
        "Open {moment}: {} in {}, and {}.",
        count(thread_count, "thread"),
        count(groups.len(), "distinct stack"),
        count(async_count, "start/end range"),
    ));
    let has_many_processes = sources.processes().nth(1).is_some();
    for group in &groups {
        let names = Vec::from_iter(group.iter().map(|stack| stack.name(has_many_processes)));
        text += "\n";
        text += &headline(format_args!(
            "{}: {}",
            count(group.len(), "thread"),
            some_of(&names)
        ));
        let mut table = range_table(&[]);
        for depth in (0..group[0].ranges.len()).rev() {
            table.row(PLAIN, cells(group, depth));
        }
        text += &table.to_string();
    }
    if async_count > 0 {
        let mut table = range_table(&[("open", Align::Right)]);
        for group in grouped(async_ranges) {
            table.row(
                PLAIN,
                [group.len().to_string()]
                    .into_iter()
                    .chain(cells(&group, 0)),
            );
        }
        text += &format!(
            "\n{}{table}",
            headline("Start/end ranges, with the fields of the oldest")
        );
    }
    text
}

/// Stacks that have the same names. The smallest groups come first, and of those the longest stuck.
fn grouped(stacks: Vec<&Stack>) -> Vec<Vec<&Stack>> {
    let mut groups: IndexMap<Vec<&Site>, Vec<&Stack>> = IndexMap::new();
    for stack in stacks {
        groups
            .entry(stack.ranges.iter().map(|range| &*range.site).collect())
            .or_default()
            .push(stack);
    }
    let stuck_for = |stack: &Stack| Reverse(stack.ranges.last().map(|range| range.length.nanos));
    let mut groups = Vec::from_iter(groups.into_values());
    for group in &mut groups {
        group.sort_by_key(|stack| stuck_for(stack));
    }
    groups.sort_by_key(|group| (group.len(), stuck_for(group[0])));
    groups
}

fn range_table(first_columns: &[(&str, Align)]) -> Table {
    let columns = [
        ("name", Align::Left),
        ("domain", Align::Left),
        ("open for", Align::Right),
        ("source", Align::Left),
        ("fields", Align::Left),
    ];
    Table::new(&[first_columns, &columns].concat()).indented(2)
}

/// The fields are those of the group's first stack.
fn cells(group: &[&Stack], depth: usize) -> [String; 5] {
    let range = &group[0].ranges[depth];
    let lengths = || group.iter().map(|stack| stack.ranges[depth].length.nanos);
    let [shortest, longest] =
        [lengths().min(), lengths().max()].map(|length| time(length.unwrap_or(0)));
    let source = &range.site.source;
    [
        range.row_name(),
        range.site.domain.clone(),
        if shortest == longest {
            longest
        } else {
            format!("{shortest} to {longest}")
        },
        if source.line > 0 {
            format!("{}:{}", source.file, source.line)
        } else {
            String::new()
        },
        fields_as_text(range.payload, &range.fields),
    ]
}

impl Stack {
    fn name(&self, has_many_processes: bool) -> String {
        let thread = self.ranges[0].runs_on().unwrap_or_default();
        match self.process.rank() {
            Some(rank) => format!("{thread} of rank {rank}"),
            None if has_many_processes => format!("{thread} of {}", self.process.label()),
            None => thread,
        }
    }
}

#[derive(Default)]
struct OpenRanges {
    process: Arc<Process>,
    ranges: Vec<Range>,
    stacks: Vec<Stack>,
}

impl RangeSink for OpenRanges {
    type State = ();

    fn begin_process(&mut self, process: &Process) {
        self.process = Arc::new(process.clone());
    }

    fn end(&mut self, range: Range, (): ()) {
        if range.length.is_bound {
            self.ranges.push(range);
        }
    }

    fn end_process(&mut self) {
        let thread_of = |range: &Range| range.thread.as_ref().map(|thread| thread.serial);
        let mut ranges = mem::take(&mut self.ranges);
        ranges.sort_by_key(|range| (thread_of(range), range.begun_by));
        for ranges in ranges.chunk_by(|a, b| a.thread.is_some() && thread_of(a) == thread_of(b)) {
            self.stacks.push(Stack {
                process: Arc::clone(&self.process),
                ranges: ranges.to_vec(),
            });
        }
    }
}
