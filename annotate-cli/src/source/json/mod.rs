//! The reader of JSON: a trace of ours or of another tool, in either wrapper, or a summary.

mod event;
mod foreign;
mod ours;
mod values;

use std::io::Read;

use anyhow::{Result, bail, ensure};
use foldhash::HashSet;
use serde_json::Value;

use self::event::Event;
use self::foreign::{Foreign, Heading};
use self::ours::ProcessReader;
use self::values::{next_byte, parse, take_items, take_key, take_value};
use super::events::Destination;
use super::input::Input;
use super::process::{Process, SavedSummary};
use super::refusal::NoTrace;
use super::{limits, saved_summary};

/// Reads one JSON text after another. After an error, the input is at the value that caused it.
pub(super) fn read(input: &mut Input<impl Read>, to: &mut Destination<'_>) -> Result<()> {
    while let Some(first) = next_byte(input)? {
        let mut document = Document::default();
        let is_whole = match first {
            b'[' => document.read_events(input, to)?,
            b'{' => take_items(input, b'}', |input| document.read_member(input, to))?,
            _ => bail!("expected `[` or `{{`"),
        };
        // Other tools may leave out the bracket that closes a bare array.
        let is_torn = !is_whole && (first == b'{' || document.is_event_torn);
        document.finish(is_whole, is_torn, to)?;
    }
    Ok(())
}

#[derive(Default)]
struct Document {
    has_events: bool,
    is_event_torn: bool,
    process: Option<ProcessReader>,
    earlier_pids: HashSet<String>,
    foreign: Foreign,
    heading: Heading,
    summary: Option<SavedSummary>,
    summary_process: Process,
    is_summary_partial: bool,
}

impl Document {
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
            (
                "distributedInfo"
                | "baseTimeNanoseconds"
                | "viztracer_metadata"
                | "host_name"
                | "process"
                | "pid"
                | "final",
                _,
            ) => take_value(input, |text| {
                parse(text).map(|value| self.note_member(&key, &value))
            }),
            _ => take_value(input, |_| Ok(())),
        }
    }

    fn note_member(&mut self, key: &str, value: &Value) {
        let info = &mut self.summary_process.info;
        match key {
            "distributedInfo" => self.heading.rank = value["rank"].as_u64(),
            "baseTimeNanoseconds" => self.heading.wall_offset = value.as_u64(),
            "viztracer_metadata" => {
                self.heading.wall_offset = value["baseTimeNanoseconds"].as_u64();
            }
            "host_name" => self.heading.host = value.as_str().unwrap_or_default().to_owned(),
            "process" => value
                .as_str()
                .unwrap_or_default()
                .clone_into(&mut info.title),
            "pid" => info.pid = value.as_u64().unwrap_or_default() as u32,
            _ => self.is_summary_partial = value == false,
        }
    }

    fn read_events(
        &mut self,
        input: &mut Input<impl Read>,
        to: &mut Destination<'_>,
    ) -> Result<bool> {
        take_items(input, b']', |input| {
            let is_whole = take_value(input, |text| {
                ensure!(
                    self.has_events || text.starts_with(b"{"),
                    NoTrace::OTHER_JSON
                );
                self.read_event(&parse(text)?, to)
            })?;
            self.is_event_torn = !is_whole;
            Ok(is_whole)
        })
    }

    fn read_event(&mut self, event: &Event<'_>, to: &mut Destination<'_>) -> Result<()> {
        self.has_events |= !event.ph.is_empty();
        if event.ph == "M" && ProcessReader::is_first(event) {
            if let Some(earlier) = self.process.take() {
                self.earlier_pids.insert(earlier.pid.clone());
                earlier.finish(false, to);
            }
            self.process = Some(ProcessReader::begin(event, to)?);
            return Ok(());
        }
        match &mut self.process {
            Some(process) if process.pid == event.pid() => {
                if process.read_event(event, to)? {
                    return Ok(());
                }
                ensure!(!event.ph.is_empty(), "an event has no `ph`");
            }
            Some(_) => {
                let is_out_of_turn = self.earlier_pids.contains(event.pid());
                ensure!(
                    !is_out_of_turn,
                    "the events of two processes are mixed: use the files as they were written"
                );
            }
            None => {}
        }
        self.foreign.add(event)
    }

    fn read_rows(&mut self, input: &mut Input<impl Read>) -> Result<bool> {
        let (mut rows, start) = (Vec::new(), input.offset());
        let is_whole = take_items(input, b']', |input| {
            limits::SUMMARY_BYTES.check((input.offset() - start) as usize)?;
            take_value(input, |text| {
                rows.push(saved_summary::from_json(&parse(text)?, rows.is_empty())?);
                Ok(())
            })
        })?;
        self.summary = Some(SavedSummary {
            process: None,
            is_final: true,
            rows,
        });
        Ok(is_whole)
    }

    fn finish(self, is_whole: bool, is_torn: bool, to: &mut Destination<'_>) -> Result<()> {
        if let Some(summary) = self.summary {
            ensure!(is_whole, "the summary stops before its end");
            to.contents.summaries.push(SavedSummary {
                process: Some(self.summary_process).filter(|it| !it.info.title.is_empty()),
                is_final: !self.is_summary_partial,
                ..summary
            });
        } else if !self.has_events {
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
