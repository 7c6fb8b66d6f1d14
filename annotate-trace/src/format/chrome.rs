//! Chrome's trace JSON.
//!
//! It is the bare array, which loads without its closing bracket. Ranges of two domains may
//! overlap without nesting, which one `tid` cannot show, so each thread has an invented `tid` for
//! each of its domains: a lane. So has each queue of a device.

use std::io::Write;

use super::device_lanes::DeviceLanes;
use super::json::Json;
use super::nesting::Nesting;
use super::usual::{MEASURED, Usual, end_arguments};
use super::{FIRST_NEGATIVE, Format, Lanes, LeftOut, MAX_BYTES_PER_BYTE, MAX_END_BYTES};
use crate::details::{CONTINUES, DOMAIN, POLL};
use crate::device::lane_title;
use crate::drawing::{Drawing, TrackOwner};
use crate::list::{grown_to, reset};
use crate::model::{
    Details, DomainId, EventId, EventSink, FieldValue, LabelInfo, Number, ProcessInfo, RangeEnd,
    ThreadInfo, TraceEvent,
};

#[derive(Default)]
pub(super) struct Chrome {
    json: Json,
    process: ProcessInfo,
    /// How an event of the whole process begins.
    process_prefix: Vec<u8>,
    /// By thread, then by domain.
    lanes: Vec<Vec<Option<Box<Lane>>>>,
    lane_count: u64,
    devices: DeviceLanes,
    /// That of the start/end ranges.
    usual: Usual,
    layout: Lanes,
    /// By label: how its events end, with the members and arguments that never change.
    members: Vec<Vec<u8>>,
    has_left_out_deep_events: bool,
    is_out_of_memory: bool,
}

struct Lane {
    thread_serial: u64,
    title: String,
    /// How its events begin.
    prefix: Vec<u8>,
    nesting: Nesting,
}

impl Lane {
    #[cold]
    fn write_name(&self, json: &mut Json, thread: &ThreadInfo) {
        let name = format!("{} {} [{}]", thread.name, thread.tid, self.title);
        name_lane(json, &self.prefix, &name);
    }
}

impl Chrome {
    pub(super) fn new(process: &ProcessInfo, layout: Lanes, remark: Option<&str>) -> Self {
        let pid = process.pid;
        let mut json = Json::default();
        // Perfetto refuses an empty array, so the process's name is always there.
        name_process(json.raw(b"["), process);
        let wall_offset = process.began_wall.wrapping_sub(process.began_monotonic);
        json.member("host", FieldValue::Text(&process.host))
            .member("wall_offset_ns", FieldValue::Text(&wall_offset.to_string()))
            .member("usage", FieldValue::Text(MEASURED));
        if let Some(remark) = remark {
            json.member("recording", FieldValue::Text(remark));
        }
        json.raw(b"}}");
        Self {
            json,
            process: process.clone(),
            process_prefix: prefix(pid, pid.into()),
            usual: Usual::on_no_thread(),
            layout,
            ..Self::default()
        }
    }

    /// Writes the beginning of a range, or else a mark, on its lane.
    fn on_lane(&mut self, thread: &ThreadInfo, event: &TraceEvent<'_>, is_range: bool) {
        let slot = grown_to(
            grown_to(&mut self.lanes, thread.index),
            event.label.domain.index(),
        );
        let lane = match slot {
            Some(lane) if lane.thread_serial == thread.serial => lane,
            _ => {
                self.lane_count += 1;
                let lane = slot.insert(Box::new(Lane {
                    thread_serial: thread.serial,
                    title: self.layout.title(event.label).to_owned(),
                    prefix: prefix(self.process.pid, self.lane_count),
                    nesting: Nesting::default(),
                }));
                lane.write_name(&mut self.json, thread);
                lane
            }
        };
        let is_too_deep = lane.nesting.is_full();
        if is_range {
            lane.nesting.push(event);
        }
        if is_too_deep {
            return self.note_deep_event();
        }
        let json = self.json.raw(&lane.prefix).time(event.time);
        json.raw(if is_range {
            b",\"ph\":\"B\""
        } else {
            b",\"ph\":\"i\""
        });
        if event.is_long {
            // Viewers subtract it from the end's.
            json.raw(b",\"tts\":0");
        }
        self.describe(event);
    }

    #[cold]
    fn note_deep_event(&mut self) {
        if !std::mem::replace(&mut self.has_left_out_deep_events, true) {
            self.note(LeftOut::TooDeep);
        }
    }

    /// Ends an event with its name, domain and arguments.
    fn describe(&mut self, event: &TraceEvent<'_>) {
        let members = grown_to(&mut self.members, event.label.id.index());
        if members.is_empty() {
            *members = introduce(&mut self.json, event.label);
        }
        if event.label.name.is_none() {
            self.json.raw(b",\"name\":").string(event.dynamic_name);
        }
        self.json.raw(members);
        if event.payload.is_some() || event.details.is_some() {
            self.add_arguments(event);
        }
    }

    /// They go inside the braces that have just been closed.
    #[inline(never)]
    fn add_arguments(&mut self, event: &TraceEvent<'_>) {
        let json = &mut self.json;
        json.bytes.truncate(json.bytes.len() - "}}".len());
        if let Some(payload) = event.payload {
            json.member("payload", FieldValue::Number(payload));
        }
        if let Some(details) = event.details {
            details.arguments(CONTINUES, &mut |name, value| _ = json.member(name, value));
        }
        json.raw(b"}");
        if let Some(drawing) = event.details.and_then(|it| it.drawing.as_ref()) {
            add_flow(json, drawing);
        }
        json.raw(b"}");
    }

    /// A range nests in those that have its `cat` and its id.
    fn start_inside(&mut self, owner: &TrackOwner, range: &TraceEvent<'_>) {
        let label = LabelInfo {
            domain_name: owner.domain_name.clone(),
            ..range.label.clone()
        };
        let json = self.on_own_track('b', EventId(owner.begun_by), range.time);
        if label.name.is_none() {
            json.raw(b",\"name\":").string(range.dynamic_name);
        }
        let members = introduce(json, &label);
        json.raw(&members[..members.len() - "}}".len()])
            .member(DOMAIN, FieldValue::Text(&range.label.domain_name))
            .raw(b"}}");
        self.add_arguments(range);
    }

    #[inline(never)]
    fn start_on_device(&mut self, track: &str, span: &TraceEvent<'_>) {
        let Ok((lane, added_to)) = self.devices.occupy(track, span, self.lane_count + 1) else {
            self.is_out_of_memory = true;
            return;
        };
        let prefix = prefix(self.process.pid, lane);
        if added_to.is_some() {
            self.lane_count += 1;
            name_lane(&mut self.json, &prefix, &lane_title(track));
        }
        self.json.raw(&prefix).time(span.time).raw(b",\"ph\":\"B\"");
        self.describe(span);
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

    fn note_text(&mut self, left_out: &str) {
        let json = name_process(self.json.raw(b","), &self.process);
        json.raw(b",\"left_out\":").string(left_out).raw(b"}}");
    }

    // The end of a start/end range repeats its name and its domain.
    fn max_end_bytes(&self, range: &TraceEvent<'_>) -> usize {
        MAX_END_BYTES + (range.name().len() + range.label.domain_name.len()) * MAX_BYTES_PER_BYTE
    }

    fn has_left_out_deep_events(&self) -> bool {
        self.has_left_out_deep_events
    }

    fn is_out_of_memory(&self) -> bool {
        self.is_out_of_memory
    }

    fn finish(&mut self) {
        self.json.raw(b"\n]\n");
    }
}

impl EventSink for Chrome {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.on_lane(thread, range, true);
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let lanes = self.lanes.get_mut(thread.index);
        if let Some(Some(lane)) = lanes.and_then(|lanes| lanes.get_mut(domain.index()))
            && lane.nesting.pop()
        {
            let json = self.json.raw(&lane.prefix).time(end.time);
            if lane.nesting.is_plain(&end) {
                // The commonest event of all is completed with one copy.
                json.raw(b",\"ph\":\"E\"}");
            } else {
                let cpu = lane.nesting.take_cpu(&end);
                close_end(
                    json.raw(b",\"ph\":\"E\""),
                    &end,
                    cpu,
                    &mut lane.nesting.usual,
                );
            }
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        if let Some(owner) = range.details.and_then(Details::track_owner) {
            return self.start_inside(owner, range);
        }
        if let Some(track) = range.device_track() {
            return self.start_on_device(track, range);
        }
        self.on_own_track('b', range.id, range.time);
        self.describe(range);
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if let Some(lane) = self.devices.vacate(&end) {
            let json = self.json.raw(&prefix(self.process.pid, lane));
            json.time(end.time).raw(b",\"ph\":\"E\"");
            return close_end(json, &end, None, &mut self.usual);
        }
        let (id, domain_name) = match end.details.and_then(Details::track_owner) {
            Some(owner) => (EventId(owner.begun_by), &owner.domain_name),
            None => (start.id, &start.label.domain_name),
        };
        let json = self.on_own_track('e', id, end.time);
        json.raw(b",\"name\":").string(start.name());
        json.raw(b",\"cat\":").string(domain_name);
        close_end(&mut self.json, &end, None, &mut self.usual);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.on_lane(thread, mark, false);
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
        for lane in grown_to(&mut self.lanes, thread.index).iter().flatten() {
            if lane.thread_serial == thread.serial {
                lane.write_name(&mut self.json, thread);
            }
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        reset(&mut self.lanes, thread.index);
    }
}

/// Begins the event that names the process, and leaves its arguments open.
fn name_process<'a>(json: &'a mut Json, process: &ProcessInfo) -> &'a mut Json {
    let pid = process.pid;
    let _ = write!(
        json.bytes,
        "\n{{\"pid\":{pid},\"ph\":\"M\",\"name\":\"process_name\","
    );
    json.raw(b"\"args\":{\"identity\":")
        .string(&process.identity);
    json.raw(b",\"name\":").string(&process.title)
}

/// Writes the event that names a lane, whose events begin with `prefix`.
fn name_lane(json: &mut Json, prefix: &[u8], name: &str) {
    json.raw(prefix)
        .raw(b"0,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":");
    json.string(name).raw(b"}}");
}

/// Completes the event that ends a range.
#[inline(never)]
fn close_end(json: &mut Json, end: &RangeEnd<'_>, cpu: Option<u64>, usual: &mut Usual) {
    if let Some(cpu) = cpu {
        let _ = write!(json.bytes, ",\"tts\":{}.{:03}", cpu / 1000, cpu % 1000);
    }
    let before = json.bytes.len();
    json.raw(b",\"args\":{");
    end_arguments(end, usual, &mut |name, value| _ = json.member(name, value));
    match json.bytes.ends_with(b"{") {
        true => json.bytes.truncate(before),
        false => _ = json.raw(b"}"),
    }
    json.raw(b"}");
}

#[cold]
fn prefix(pid: u32, tid: u64) -> Vec<u8> {
    format!(",\n{{\"pid\":{pid},\"tid\":{tid},\"ts\":").into_bytes()
}

/// An event has room for one flow, which any number of others can end. So a range that has both a
/// parent and children to point at keeps the arrows to its children.
#[cold]
fn add_flow(json: &mut Json, drawing: &Drawing) {
    let (id, direction) = match drawing.flow_in {
        _ if !drawing.flows_out.is_empty() => (drawing.flows_out.start, "out"),
        Some(flow) => (flow.first_of_parent, "in"),
        None => return,
    };
    let _ = write!(
        json.bytes,
        ",\"bind_id\":\"{id:#x}\",\"flow_{direction}\":true"
    );
}

/// Adds the label's module to its first event, and returns the members that all its events have.
#[cold]
fn introduce(first_event: &mut Json, label: &LabelInfo) -> Vec<u8> {
    if let Some(source) = &label.source {
        first_event.member("module", FieldValue::Text(&source.module));
    }
    let mut json = Json::default();
    if let Some(name) = &label.name {
        json.raw(b",\"name\":").string(name);
    }
    json.raw(b",\"cat\":")
        .string(&label.domain_name)
        .raw(b",\"args\":{");
    if let Some(source) = &label.source {
        json.member(
            "source",
            FieldValue::Text(&format!("{}:{}", source.file, source.line)),
        );
    }
    if let Some(category) = &label.category {
        json.member("category", FieldValue::Text(category));
    }
    if label.is_poll {
        json.member(POLL, FieldValue::Bool(true));
    }
    json.raw(b"}}");
    json.bytes
}
