//! Traces with times of the test's own choosing, written by the recorder's formats.

use std::cmp::Reverse;
use std::path::Path;

use annotate_trace::device::TRACK;
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, FieldValue, Fields, LabelId, LabelInfo, Number,
    ProcessInfo, RangeEnd, RangeId, SourceLocation, ThreadInfo, TraceEvent,
};
use annotate_trace::usage::{Allocations, LONG_NANOS, Outcome, Usage};

/// Time 0 of every timeline, on the monotonic clock.
const START: u64 = 5_000_000_000;

#[derive(Clone)]
pub(crate) struct Range {
    /// `None` for a start/end range.
    thread: Option<usize>,
    label: usize,
    start: u64,
    end: u64,
    details: Details,
    late_fields: Fields,
    payload: Option<Number>,
    is_open: bool,
    usage: Usage,
}

impl Range {
    pub(crate) fn id(&mut self, id: u64) -> &mut Self {
        self.details.range_id = RangeId(id);
        self
    }

    pub(crate) fn parent(&mut self, id: u64) -> &mut Self {
        self.details.parent = Some(RangeId(id));
        self
    }

    pub(crate) fn field(&mut self, name: &str, value: FieldValue<'_>) -> &mut Self {
        self.details.fields.push(name, value);
        self
    }

    pub(crate) fn late(&mut self, name: &str, value: FieldValue<'_>) -> &mut Self {
        self.late_fields.push(name, value);
        self
    }

    pub(crate) fn payload(&mut self, value: u64) -> &mut Self {
        self.payload = Some(Number::Unsigned(value));
        self
    }

    /// With its children on its thread, as in the next.
    pub(crate) fn cpu(&mut self, nanos: u64) -> &mut Self {
        self.usage.waited = Some(self.end - self.start - nanos);
        self
    }

    pub(crate) fn allocates(&mut self, count: u64, bytes: u64) -> &mut Self {
        self.usage.allocations = Some(Allocations { count, bytes });
        self
    }

    pub(crate) fn ends(&mut self, outcome: Outcome) -> &mut Self {
        self.usage.outcome = outcome;
        self
    }

    /// The trace lacks its end, as after a kill.
    pub(crate) fn never_ends(&mut self) -> &mut Self {
        self.is_open = true;
        self
    }
}

/// A name is `DOMAIN:NAME`, or a name alone in the domain `app`. Times are nanoseconds.
#[derive(Clone)]
pub(crate) struct Timeline {
    process: ProcessInfo,
    module: String,
    domains: Vec<String>,
    labels: Vec<LabelInfo>,
    ranges: Vec<Range>,
    /// Each has a counter's label, a time and a payload.
    samples: Vec<Range>,
}

impl Timeline {
    pub(crate) fn new() -> Self {
        Self::of("app", 100)
    }

    pub(crate) fn of_rank(rank: u64) -> Self {
        Self::of(&format!("app (rank {rank} on node)"), 200 + rank as u32)
    }

    pub(crate) fn of(title: &str, pid: u32) -> Self {
        Self {
            process: ProcessInfo {
                pid,
                title: title.to_owned(),
                host: "node".to_owned(),
                identity: format!("pid {pid}."),
                began_wall: 1_800_000_000_000_000_000 + START,
                began_monotonic: START,
            },
            module: "app".to_owned(),
            domains: Vec::new(),
            labels: Vec::new(),
            ranges: Vec::new(),
            samples: Vec::new(),
        }
    }

    /// Moves it on the wall clock, so that it was not alive together with other timelines.
    pub(crate) fn hours_later(mut self, hours: u64) -> Self {
        self.process.began_wall += hours * 3_600_000_000_000;
        self
    }

    /// From here on, names are those of sites in this module.
    pub(crate) fn in_module(&mut self, module: &str) -> &mut Self {
        module.clone_into(&mut self.module);
        self
    }

    pub(crate) fn on_host(mut self, host: &str) -> Self {
        self.process.host = host.to_owned();
        self
    }

    pub(crate) fn call(&mut self, thread: usize, name: &str, start: u64, end: u64) -> &mut Range {
        self.add(Some(thread), name, false, start, end)
    }

    pub(crate) fn future(&mut self, id: u64, name: &str, start: u64, end: u64) -> &mut Range {
        self.add(None, name, false, start, end).id(id)
    }

    pub(crate) fn sample(&mut self, counter: &str, time: u64, value: f64) {
        self.add(None, &format!("counters:{counter}"), false, time, time)
            .payload = Some(Number::Float(value));
        self.samples.extend(self.ranges.pop());
    }

    /// Work on a device.
    pub(crate) fn span(&mut self, track: &str, name: &str, start: u64, end: u64) -> &mut Range {
        self.add(None, name, false, start, end)
            .field(TRACK, FieldValue::Text(track))
    }

    pub(crate) fn poll(
        &mut self,
        thread: usize,
        future: u64,
        name: &str,
        start: u64,
        end: u64,
    ) -> &mut Range {
        self.add(Some(thread), name, true, start, end)
            .parent(future)
    }

    fn add(
        &mut self,
        thread: Option<usize>,
        name: &str,
        is_poll: bool,
        start: u64,
        end: u64,
    ) -> &mut Range {
        let (domain, name) = name.split_once(':').unwrap_or(("app", name));
        if !self.domains.iter().any(|it| it == domain) {
            self.domains.push(domain.to_owned());
        }
        let is_same = |it: &LabelInfo| {
            (&*it.domain_name, it.name.as_deref(), it.is_poll) == (domain, Some(name), is_poll)
                && it
                    .source
                    .as_ref()
                    .is_some_and(|it| it.module == self.module)
        };
        let label = self
            .labels
            .iter()
            .position(is_same)
            .unwrap_or(self.labels.len());
        if label == self.labels.len() {
            self.labels.push(LabelInfo {
                id: LabelId(label as u32),
                domain: DomainId(self.domains.iter().position(|it| it == domain).unwrap() as u16),
                domain_name: domain.to_owned(),
                name: Some(name.to_owned()),
                category: None,
                source: Some(SourceLocation {
                    module: self.module.clone(),
                    file: "src/app.rs".to_owned(),
                    line: 7,
                }),
                is_poll,
            });
        }
        self.ranges.push(Range {
            thread,
            label,
            start: START + start,
            end: START + end,
            details: Details::default(),
            late_fields: Fields::new(),
            payload: None,
            is_open: false,
            usage: Usage::UNKNOWN,
        });
        self.ranges.last_mut().unwrap()
    }

    /// Each thread's events come together, and those of start/end ranges last. So a child often
    /// comes before its parent, as it may in a real trace.
    pub(crate) fn bytes(&self, suffix: &str) -> Vec<u8> {
        let mut encoder = Encoder::new(
            Path::new(&format!("a.{suffix}")),
            &self.process,
            TraceOptions::default(),
        );
        let mut ranges = Vec::from_iter((0..).map(EventId).zip(&self.ranges));
        ranges.sort_by_key(|(_, it)| (it.thread.is_none(), it.thread, it.start, Reverse(it.end)));
        let sink = &mut encoder;
        let mut open: Vec<(EventId, &Range)> = Vec::new();
        for (id, range) in ranges {
            while let Some(ended) =
                open.pop_if(|(_, it)| it.thread != range.thread || it.end <= range.start)
            {
                self.end(ended, sink);
            }
            self.begin(id, range, sink);
            match range.thread {
                Some(_) => open.push((id, range)),
                None => self.end((id, range), sink),
            }
        }
        open.into_iter()
            .rev()
            .for_each(|ended| self.end(ended, sink));
        for sample in &self.samples {
            sink.counter(&thread(0), &self.event(EventId(0), sample, None));
        }
        if !self.ranges.iter().any(|range| range.is_open) {
            encoder.finish();
        }
        let mut bytes = Vec::new();
        encoder.take(|rest| bytes.append(rest));
        bytes
    }

    fn event<'a>(
        &'a self,
        id: EventId,
        range: &Range,
        details: Option<&'a Details>,
    ) -> TraceEvent<'a> {
        TraceEvent {
            id,
            label: &self.labels[range.label],
            dynamic_name: "",
            payload: range.payload,
            time: range.start,
            details,
            is_long: range.thread.and(range.usage.waited).is_some()
                && range.end - range.start >= LONG_NANOS,
        }
    }

    fn begin(&self, id: EventId, range: &Range, sink: &mut dyn EventSink) {
        let Some(index) = range.thread else {
            return sink.start(&thread(0), &self.event(id, range, range.details.get()));
        };
        let without_id = Details {
            range_id: RangeId::NONE,
            ..range.details.clone()
        };
        sink.push(&thread(index), &self.event(id, range, without_id.get()));
    }

    fn end(&self, (begun_by, range): (EventId, &Range), sink: &mut dyn EventSink) {
        let id = Details {
            range_id: range
                .thread
                .map_or(RangeId::NONE, |_| range.details.range_id),
            fields: range.late_fields.clone(),
            ..Details::default()
        };
        let end = RangeEnd {
            details: id.get(),
            usage: range.usage,
            ..RangeEnd::at(begun_by, range.end)
        };
        match range.thread {
            _ if range.is_open => {}
            Some(index) => sink.pop(&thread(index), self.labels[range.label].domain, end),
            None => sink.end(&self.event(begun_by, range, None), end),
        }
    }
}

fn thread(index: usize) -> ThreadInfo {
    ThreadInfo {
        index,
        serial: index as u64 + 1,
        tid: 1000 + index as u64,
        name: format!("worker {index}"),
    }
}

/// Requests of 1 ms, each polled on thread 0, with two async children and a task on thread 1. The
/// one numbered `slow` takes 5 ms, because its task does.
pub(crate) fn service(requests: u64, slow: u64) -> Timeline {
    let mut timeline = Timeline::new();
    for number in 0..requests {
        let (at, id) = (number * 10_000_000, 1 + 3 * number);
        let extra = if number == slow { 4_000_000 } else { 0 };
        let request = timeline.future(id, "serve:handle", at, at + 1_000_000 + extra);
        request.field("request", FieldValue::Number(Number::Unsigned(number)));
        timeline.poll(0, id, "serve:handle", at + 1000, at + 51_000);
        timeline.call(0, "serve:parse", at + 2000, at + 32_000);
        timeline
            .future(id + 1, "db:lookup", at + 40_000, at + 240_000)
            .parent(id);
        timeline
            .future(id + 2, "model:generate", at + 300_000, at + 900_000 + extra)
            .parent(id);
        timeline
            .call(1, "model:multiply", at + 310_000, at + 810_000 + extra)
            .parent(id + 2);
    }
    timeline
}
