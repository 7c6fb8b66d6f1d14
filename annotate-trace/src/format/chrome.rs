//! Chrome's trace JSON.
//!
//! It is the bare array, which loads without its closing bracket. Ranges of two domains may
//! overlap without nesting, which one `tid` cannot show, so each thread has an invented `tid` for
//! each of its domains: a lane.

use std::io::Write;

use super::json::Json;
use super::{FIRST_NEGATIVE, Format};
use crate::list::grown_to;
use crate::model::{
    DomainId, EventId, EventSink, LabelInfo, Number, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent,
};

pub(super) struct Chrome {
    json: Json,
    pid: u32,
    /// How an event of the whole process begins.
    process_prefix: Vec<u8>,
    /// By thread, then by domain.
    lanes: Vec<Vec<Lane>>,
    lane_count: u64,
    /// By label: its events' members, up to the last argument that never changes.
    members: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Lane {
    thread_serial: u64,
    domain_name: String,
    /// How its events begin.
    prefix: Vec<u8>,
}

impl Lane {
    #[cold]
    fn write_name(&self, json: &mut Json, thread: &ThreadInfo) {
        json.raw(&self.prefix)
            .raw(b"0,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":");
        json.string(&format!(
            "{} {} [{}]",
            thread.name, thread.tid, self.domain_name
        ))
        .raw(b"}}");
    }
}

impl Chrome {
    pub(super) fn new(process: &ProcessInfo) -> Self {
        let pid = process.pid;
        let mut json = Json::default();
        // Perfetto refuses an empty array, so the process's name is always there.
        let _ = write!(
            json.bytes,
            "[\n{{\"pid\":{pid},\"ph\":\"M\",\"name\":\"process_name\","
        );
        json.raw(b"\"args\":{\"identity\":")
            .string(&process.identity);
        json.raw(b",\"name\":").string(&process.title).raw(b"}}");
        Self {
            json,
            pid,
            process_prefix: prefix(pid, pid.into()),
            lanes: Vec::new(),
            lane_count: 0,
            members: Vec::new(),
        }
    }

    /// Begins an event on its lane, up to its time.
    #[inline(always)]
    fn on_lane(&mut self, thread: &ThreadInfo, event: &TraceEvent<'_>) -> &mut Json {
        let lane = grown_to(
            grown_to(&mut self.lanes, thread.index),
            event.label.domain.index(),
        );
        if lane.thread_serial != thread.serial {
            self.lane_count += 1;
            *lane = Lane {
                thread_serial: thread.serial,
                domain_name: event.label.domain_name.clone(),
                prefix: prefix(self.pid, self.lane_count),
            };
            lane.write_name(&mut self.json, thread);
        }
        self.json.raw(&lane.prefix).time(event.time)
    }

    /// Ends an event with its name, domain and arguments.
    #[inline(always)]
    fn describe(&mut self, event: &TraceEvent<'_>) {
        let members = grown_to(&mut self.members, event.label.id.index());
        if members.is_empty() {
            *members = fixed_members(event.label);
        }
        if event.label.name.is_none() {
            self.json.raw(b",\"name\":").string(event.dynamic_name);
        }
        self.json.raw(members);
        if let Some(payload) = event.payload {
            if !members.ends_with(b"{") {
                self.json.raw(b",");
            }
            self.json.raw(b"\"payload\":").number(payload);
        }
        self.json.raw(b"}}");
    }

    /// Begins one end of a start/end range, which has a track of the process to itself.
    fn on_own_track(&mut self, phase: char, EventId(id): EventId, time: u64) -> &mut Json {
        self.json.raw(&self.process_prefix).time(time);
        let _ = write!(
            self.json.bytes,
            ",\"ph\":\"{phase}\",\"id2\":{{\"local\":\"{id:#x}\"}}"
        );
        &mut self.json
    }
}

impl Format for Chrome {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.json.bytes
    }

    fn finish(&mut self) {
        self.json.raw(b"\n]\n");
    }
}

impl EventSink for Chrome {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.on_lane(thread, range).raw(b",\"ph\":\"B\"");
        self.describe(range);
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd) {
        let lanes = self.lanes.get(thread.index);
        if let Some(lane) = lanes.and_then(|lanes| lanes.get(domain.index())) {
            self.json
                .raw(&lane.prefix)
                .time(end.time)
                .raw(b",\"ph\":\"E\"");
            close_end(&mut self.json, end);
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        self.on_own_track('b', range.id, range.time);
        self.describe(range);
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd) {
        let json = self.on_own_track('e', start.id, end.time);
        json.raw(b",\"name\":").string(start.name());
        json.raw(b",\"cat\":").string(&start.label.domain_name);
        close_end(json, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.on_lane(thread, mark).raw(b",\"ph\":\"i\"");
        self.describe(mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        let domain = &sample.label.domain_name;
        let value = match sample.payload {
            // JSON has no such number, and a counter takes nothing else.
            Some(Number::Float(value)) if !value.is_finite() => return self.mark(thread, sample),
            // Perfetto reads an integer as an `i64`, and keeps a sample as a float in any case.
            Some(Number::Unsigned(value @ FIRST_NEGATIVE..)) => Number::Float(value as f64),
            Some(value) => value,
            None => return,
        };
        let json = self.json.raw(&self.process_prefix).time(sample.time);
        json.raw(b",\"ph\":\"C\",\"name\":").string(sample.name());
        json.raw(b",\"cat\":").string(domain);
        json.raw(b",\"args\":{")
            .string(domain)
            .raw(b":")
            .digits(value)
            .raw(b"}}");
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        for lane in grown_to(&mut self.lanes, thread.index) {
            if lane.thread_serial == thread.serial {
                lane.write_name(&mut self.json, thread);
            }
        }
    }
}

/// Completes the event that ends a range.
#[inline(always)]
fn close_end(json: &mut Json, end: RangeEnd) {
    if end.is_unfinished {
        json.raw(b",\"args\":{\"unfinished\":true}");
    }
    json.raw(b"}");
}

#[cold]
fn prefix(pid: u32, tid: u64) -> Vec<u8> {
    format!(",\n{{\"pid\":{pid},\"tid\":{tid},\"ts\":").into_bytes()
}

#[cold]
fn fixed_members(label: &LabelInfo) -> Vec<u8> {
    let mut json = Json::default();
    if let Some(name) = &label.name {
        json.raw(b",\"name\":").string(name);
    }
    json.raw(b",\"cat\":")
        .string(&label.domain_name)
        .raw(b",\"args\":{");
    if let Some(source) = &label.source {
        json.raw(b"\"source\":")
            .string(&format!("{}:{}", source.file, source.line));
    }
    if let Some(category) = &label.category {
        let comma = if label.source.is_some() { "," } else { "" };
        json.raw(comma.as_bytes())
            .raw(b"\"category\":")
            .string(category);
    }
    json.bytes
}
