//! `annotate stacks`: what is open, and since when.

mod blocked;
mod json;
mod table;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Error, Result};
use serde_json::Value;

use self::blocked::Blocked;
use super::rows::{RANGE_COLUMNS, range_cells};
use super::{FormatArgument, SourceArguments};
use crate::analysis::stacks::{self, Group};
use crate::present::{Answer, Format, Records, Text, count, some_of, time};
use crate::source::Sources;

const EXAMPLES: &str = "\
Examples:
  annotate stacks -p 4711               where a job hangs: that process, and its descendants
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

impl Stacks {
    pub(super) fn run(self) -> Result<()> {
        let sources = match self.source.traces() {
            Ok(sources) => sources,
            Err(error) => return self.print_only_blocked(error),
        };
        let stacks = stacks::find(&sources)?;
        let (mut notes, blocked) = (sources.notes(), self.blocked(Some(&stacks)));
        notes.extend_from_slice(&blocked.notes);
        if sources.selection.has_from() {
            notes.push(
                "ranges that began before --from are left out, even if they are open".to_owned(),
            );
        }
        notes.extend(note_on_missing_ranks(&sources));
        let is_live = self.source.paths.is_empty() && !sources.selection.has_to();
        let records = || {
            let (start, groups) = (sources.start(), stacks.start_end.iter());
            let members = groups.chain(&stacks.threads).flat_map(|it| &it.members);
            let rows = members.flat_map(|member| {
                (member.open.iter()).map(move |range| range_cells(&member.process, range, start))
            });
            Records {
                columns: RANGE_COLUMNS.to_vec(),
                rows: rows.collect(),
            }
        };
        self.format.print(Answer {
            headline: Some(headline(&stacks, &sources, is_live)),
            text: &|| {
                let ranges = table::of(&stacks, sources.processes().nth(1).is_some());
                match blocked.is_empty() {
                    true => ranges,
                    false => ranges
                        .then(Text::default().heading(blocked.sentence(), ""))
                        .then(blocked.text()),
                }
            },
            records: &records,
            members: match self.format.is_json() {
                true => [json::members(&stacks), vec![("blocked", blocked.json())]].concat(),
                false => Vec::new(),
            },
            notes: &notes,
        })
    }

    /// They are known only of this moment, and have no rows.
    fn blocked(&self, ranges: Option<&stacks::Stacks>) -> Blocked {
        let SourceArguments {
            pids, selection, ..
        } = &self.source;
        match selection.has_to() || self.format.format == Format::Csv {
            true => Blocked::default(),
            false => Blocked::find(pids, selection, ranges),
        }
    }

    /// For processes whose ranges cannot be read, for the reason `why`.
    fn print_only_blocked(&self, why: Error) -> Result<()> {
        let blocked = self.blocked(None);
        if blocked.is_empty() || !self.source.paths.is_empty() {
            return Err(why);
        }
        let why = format!("no ranges are shown: {why:#}");
        self.format.print(Answer {
            headline: Some(blocked.sentence()),
            text: &|| blocked.text(),
            records: &|| Records {
                columns: RANGE_COLUMNS.to_vec(),
                rows: Vec::new(),
            },
            members: vec![
                ("silent", Value::Array(Vec::new())),
                ("groups", Value::Array(Vec::new())),
                ("blocked", blocked.json()),
            ],
            notes: &[&[why], &blocked.notes[..]].concat(),
        })
    }
}

fn headline(stacks: &stacks::Stacks, sources: &Sources, is_live: bool) -> String {
    let moment = match (stacks.signal.as_ref()).and_then(|it| Some((it.signal()?, it.time))) {
        Some((name, at)) => {
            let at = time(at.saturating_sub(sources.start()));
            format!("when {name} came, at {at}")
        }
        None if is_live => "now".to_owned(),
        None => sources.last_moment(),
    };
    let size = |groups: &[&Group]| groups.iter().map(|group| group.members.len()).sum();
    let (silent, open): (Vec<_>, Vec<_>) = stacks.threads.iter().partition(|it| it.is_silent());
    let opening = match (size(&open), size(&Vec::from_iter(&stacks.start_end))) {
        (0, 0) => format!("No range is open {moment}."),
        (threads, start_end) => format!(
            "Open {moment}: {} in {}, and {}.",
            count(threads, "thread"),
            count(open.len(), "distinct stack"),
            count(start_end, "start/end range"),
        ),
    };
    match size(&silent) {
        0 => opening,
        1 => format!("{opening} 1 thread is silent."),
        silent => format!("{opening} {silent} threads are silent."),
    }
}

/// A rank that is stuck before its first range may have left no trace, and is then the one to look at.
fn note_on_missing_ranks(sources: &Sources) -> Option<String> {
    let ranks = BTreeSet::from_iter(sources.processes().filter_map(|(_, it, _)| it.rank()));
    let (&first, &last) = (ranks.first()?, ranks.last()?);
    // Sources that lack most ranks are a chosen few, or those of one machine.
    let is_mostly_here = |span: &Range<u64>| span.end - span.start < 2 * ranks.len() as u64 - 1;
    let span = [0..last, first..last].into_iter().find(is_mostly_here)?;
    let missing = span.filter(|rank| !ranks.contains(rank));
    let missing = Vec::from_iter(missing.map(|rank| format!("rank {rank}")));
    (!missing.is_empty()).then(|| {
        let missing = some_of(&missing);
        format!("there is nothing of {missing}, which may be stuck before any range, or not among the sources")
    })
}
