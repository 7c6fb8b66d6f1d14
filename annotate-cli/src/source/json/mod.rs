//! The reader of JSON: a trace of ours or of another profiler, in either wrapper, or a summary.

mod event;
mod foreign;
mod ours;
mod syntax;
mod values;

use std::io::{self, Read};

use annotate_trace::summary::SummaryRow;
use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;

use self::event::Event;
use self::foreign::{Foreign, Heading};
use self::ours::ProcessReader;
use self::syntax::Json;
use self::values::{Taken, next_byte, scan_value, skip_value, take_items, take_key, take_value};
use super::events::Destination;
use super::input::Input;
use super::process::{Process, SavedSummary};
use super::refusal::NoTrace;
use super::{limits, saved_summary};

/// Reads one JSON text after another. After an error, the input is at the value that caused it.
pub(super) fn read(input: &mut Input<impl Read>, to: &mut Destination<'_>) -> Result<()> {
    while let Some(first) = next_byte(input)? {
        let mut document = Document::default();
        let result = match first {
            b'[' => document.read_events(input, to),
            b'{' => take_items(input, b'}', |input| document.read_member(input, to)),
            _ => Err(anyhow!("expected `[` or `{{`")),
        };
        let is_whole = match result {
            // A log or a template may begin with a bracket too.
            Err(error) if document.may_be_anything(to) && !is_told_apart(&error) => {
                return Err(error.context(NoTrace::UNKNOWN));
            }
            result => result?,
        };
        // Other profilers may leave out the bracket that closes a bare array.
        let is_torn = !is_whole && (first == b'{' || document.is_event_torn);
        document.finish(is_whole, is_torn, to)?;
    }
    Ok(())
}

fn is_told_apart(error: &anyhow::Error) -> bool {
    error.is::<NoTrace>() || error.is::<io::Error>()
}

#[derive(Default)]
struct Document {
    has_events: bool,
    is_event_torn: bool,
    process: Option<ProcessReader>,
    earlier_pids: HashSet<Vec<u8>>,
    foreign: Foreign,
    heading: Heading,
    summary: Option<Vec<SummaryRow>>,
    summary_process: Process,
    is_summary_partial: bool,
}

impl Document {
    /// Whether nothing so far has been of a trace or a summary.
    fn may_be_anything(&self, to: &Destination<'_>) -> bool {
        let is_first = to.contents.processes.is_empty() && to.contents.summaries.is_empty();
        is_first && !self.has_events && self.summary.is_none()
    }

    fn read_member(
        &mut self,
        input: &mut Input<impl Read>,
        to: &mut Destination<'_>,
    ) -> Result<bool> {
        let Some(key) = take_key(input)? else {
            return Ok(false);
        };
        match (&*key, next_byte(input)?) {
            ("traceEvents", Some(b'[')) => self.read_events(input, to),
            ("rows", Some(b'[')) => self.read_rows(input),
            ("process" | "pid" | "final", _) => take_value(input, |value| {
                self.note_of_summary(&key, value);
                Ok(())
            }),
            (key, _) if Heading::MEMBERS.contains(&key) => take_value(input, |value| {
                self.heading.note(key, value);
                Ok(())
            }),
            _ => skip_value(input),
        }
    }

    fn note_of_summary(&mut self, key: &str, value: Json<'_>) {
        let info = &mut self.summary_process.info;
        match key {
            "process" => info.title = value.text().into_owned(),
            "pid" => info.pid = value.as_u64().unwrap_or_default() as u32,
            _ => self.is_summary_partial = value.0 == b"false",
        }
    }

    fn read_events(
        &mut self,
        input: &mut Input<impl Read>,
        to: &mut Destination<'_>,
    ) -> Result<bool> {
        take_items(input, b']', |input| {
            let offset = input.offset();
            ensure!(
                self.has_events || input.window().starts_with(b"{"),
                NoTrace::OTHER_JSON
            );
            let taken = scan_value(input, |scanner| {
                let mut event = Event::default();
                event.scan(scanner)?;
                Ok(self.read_event(&event, offset, to))
            })?;
            match taken {
                Taken::Whole => {}
                Taken::Torn => self.is_event_torn = true,
                // We write no such event, so the file is damaged.
                Taken::Unreadable(cause) if self.process.is_some() => return Err(cause),
                Taken::Unreadable(cause) => {
                    let count = event::skip_to_next(input)?;
                    self.foreign.leave_out(count, offset, cause);
                }
            }
            Ok(!self.is_event_torn)
        })
    }

    fn read_event(
        &mut self,
        event: &Event<'_>,
        offset: u64,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.has_events |= !event.ph.is_empty();
        if event.ph == b"M" && ProcessReader::is_first(event) {
            if let Some(earlier) = self.process.take() {
                self.earlier_pids.insert(earlier.pid.clone());
                earlier.finish(false, to);
            }
            self.process = Some(ProcessReader::begin(event, to)?);
            return Ok(());
        }
        match &mut self.process {
            Some(process) if process.pid == event.pid => {
                if process.read_event(event, to)? {
                    return Ok(());
                }
                ensure!(!event.ph.is_empty(), "an event has no `ph`");
            }
            Some(_) => {
                let is_out_of_turn = self.earlier_pids.contains(event.pid);
                ensure!(
                    !is_out_of_turn,
                    "the events of two processes are mixed: use the files as they were written"
                );
            }
            None => {}
        }
        self.foreign.add(event, offset)
    }

    fn read_rows(&mut self, input: &mut Input<impl Read>) -> Result<bool> {
        let start = input.offset();
        take_items(input, b']', |input| {
            limits::SUMMARY_BYTES.check((input.offset() - start) as usize)?;
            take_value(input, |text| {
                let row = serde_json::from_slice(text.0).ok();
                let row = row.ok_or_else(|| anyhow!("a row is no JSON"))?;
                let row = saved_summary::from_json(&row, self.summary.is_none())?;
                self.summary.get_or_insert_default().push(row);
                Ok(())
            })
        })
        .inspect(|_| _ = self.summary.get_or_insert_default())
    }

    fn finish(self, is_whole: bool, is_torn: bool, to: &mut Destination<'_>) -> Result<()> {
        if let Some(rows) = self.summary {
            ensure!(is_whole, "the summary stops before its end");
            to.contents.summaries.push(SavedSummary {
                process: Some(self.summary_process).filter(|it| !it.info.title.is_empty()),
                is_final: !self.is_summary_partial,
                rows,
            });
        } else if !self.has_events && !self.foreign.has_unreadable() {
            let follows_trace = !to.contents.processes.is_empty();
            ensure!(!is_whole && follows_trace, NoTrace::OTHER_JSON);
            to.contents.has_nameless_trace = true;
        }
        if let Some(process) = self.process {
            process.finish(!is_whole, to);
        }
        self.foreign.finish(&self.heading, is_torn, to)
    }
}
