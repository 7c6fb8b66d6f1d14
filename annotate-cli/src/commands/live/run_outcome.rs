//! What `annotate run` makes of the events: the summary, and with `-o` the trace.

use std::io::{self, Write};
use std::time::Duration;

use annotate_trace::summary::{overhead_note, readable, table};
use annotate_trace::text::for_terminal;
use anyhow::Result;

use super::destination::Destination;
use super::spooling::spool_for;
use crate::analysis::call_tree;
use crate::analysis::summaries::{Summarizers, Total, Unit, sorted_rows};
use crate::commands::report::samples;
use crate::present::{self, Text, count};
use crate::source::live::{Logs, News, Recorded, Sampled, Streams};
use crate::source::{Process, ProcessLog, Selection, Sources, Stop};

const WAIT_THAT_MATTERS: Duration = Duration::from_millis(10);

#[expect(clippy::large_enum_variant, reason = "there is only one")]
pub(super) enum Outcome<'a> {
    /// It is added up as events come, and nothing is kept.
    Summary(Streams<'a, Summarizers>, Total),
    /// The events are kept, for a file, for samples or for filters that read ahead.
    Trace(Logs, Option<Destination>, &'a Selection),
}

impl<'a> Outcome<'a> {
    pub(super) fn new(
        destination: Option<Destination>,
        selection: &'a Selection,
        is_sampled: bool,
    ) -> Self {
        if destination.is_some() || is_sampled || selection.has_filters() {
            return Self::Trace(
                Logs::new(spool_for(destination.as_ref())),
                destination,
                selection,
            );
        }
        let streams = Streams::new(selection, || Summarizers::new(Unit::Process));
        Self::Summary(streams, Total::bounded())
    }

    pub(super) fn add(&mut self, news: Vec<News>) {
        match self {
            Self::Summary(streams, total) => streams.add(news, |sink| total.add_all(&sink.done)),
            Self::Trace(logs, ..) => news.into_iter().for_each(|news| logs.add(news)),
        }
    }

    pub(super) fn answer(
        mut self,
        recorded: Recorded,
        sampled: Option<Sampled>,
        signal: Option<Stop>,
        has_crashed: bool,
    ) -> Result<()> {
        self.add(recorded.last_news);
        if recorded.waited >= WAIT_THAT_MATTERS {
            present::message(format!(
                "threads waited {} in all for this command, and each wait lengthened the ranges that were open on its thread; raise --pool-size, or annotate less",
                readable(recorded.waited)
            ));
        }
        let mut notes = recorded.missing;
        match self {
            Self::Summary(streams, total) => match streams.processes() {
                Some((processes, last)) => {
                    print_summary(processes, last, total);
                    streams.into_notes().chain(notes).for_each(present::message);
                }
                None => tell_of_nothing(notes, recorded.has_met_library),
            },
            Self::Trace(logs, destination, selection) => {
                let is_sampled = sampled.is_some();
                let mut logs = logs.finish(sampled, has_crashed, &mut notes);
                notes.extend(
                    (is_sampled && logs.is_empty() && notes.is_empty()).then(|| {
                        "no thread was sampled: the command was too brief, or is setuid".to_owned()
                    }),
                );
                if let Some(signal) = &signal {
                    logs.iter_mut().for_each(|log| log.note_signal(signal));
                }
                if !logs.is_empty() {
                    return write(logs, destination, selection);
                }
                tell_of_nothing(notes, recorded.has_met_library);
                destination.iter().for_each(Destination::warn_of_older_file);
            }
        }
        Ok(())
    }
}

fn write(
    logs: Vec<ProcessLog>,
    destination: Option<Destination>,
    selection: &Selection,
) -> Result<()> {
    let sources = Sources::of_logs(logs, selection)?;
    // The trace does not wait for the summary: whoever ends a job does not wait long.
    let write = || destination.map_or(Ok(None), |it| it.write(&sources));
    let (written, total) = rayon::join(write, || Total::of(&sources));
    let (total, stacks) = (total?, sources.stacks());
    if let Some((_, first, _)) = sources
        .processes()
        .next()
        .filter(|_| stacks.is_empty() || !total.is_empty())
    {
        print_summary(sources.processes().count(), first, total);
    }
    if !stacks.is_empty() {
        let sections = samples::sections(&call_tree::read_all(&sources)?, &stacks);
        let text = Text::default()
            .heading(samples::headline(&sections), "")
            .then(samples::text(&sections));
        let _ = anstream::stderr().write_all(format!("\n{text}").as_bytes());
    }
    sources.notes().into_iter().for_each(present::message);
    written?.into_iter().for_each(present::message);
    Ok(())
}

/// It goes to stderr, since stdout is the command's. `one` is any of the processes.
fn print_summary(processes: usize, one: &Process, mut total: Total) {
    let subject = match processes {
        1 => format!("{}, pid {}", one.info.title, one.info.pid),
        _ => count(processes, "process"),
    };
    let (note, rows) = (total.note.take(), sorted_rows(&total.into_sums()));
    let table = table(&rows);
    // In one piece, so that the summaries of several ranks do not mix.
    let text = format!("Summary of {}\n{table}\n", for_terminal(&subject));
    let _ = io::stderr().write_all(text.as_bytes());
    let notes = note.into_iter().chain(overhead_note(&rows));
    notes.for_each(present::message);
}

fn tell_of_nothing(notes: Vec<String>, has_met_library: bool) {
    notes.iter().for_each(present::message);
    present::message(match has_met_library {
        _ if !notes.is_empty() => "nothing was recorded",
        true => "nothing was recorded: no annotated call was made, or none in a domain that is on",
        false => {
            "nothing was recorded: no process had annotate in it or called NVTX. It may be built with neither `enable` \
             nor `runtime`, or with `disable`, run as another user, or be started without the variable ANNOTATE_RUN"
        }
    });
}
