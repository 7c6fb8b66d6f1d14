//! The encoder's limits and filters, at edges that whole programs seldom reach.

use std::path::Path;
use std::time::Duration;

use annotate_trace::device::TRACK;
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::format::{Lanes, LeftOut, MAX_DEPTH};
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, FieldValue, LabelId, LabelInfo, Number, ProcessInfo,
    RangeEnd, RangeId, SourceLocation, ThreadInfo, TraceEvent,
};
use annotate_trace::usage::{Allocations, Outcome, Usage};

/// One thread's events, each a microsecond after the one before.
struct Program {
    encoder: Encoder,
    thread: ThreadInfo,
    /// One for each domain.
    labels: Vec<LabelInfo>,
    time: u64,
    file: Vec<u8>,
}

impl Program {
    /// `text` is every name that is not an event's own.
    fn new(path: &str, options: TraceOptions, text: &str) -> Self {
        let process = ProcessInfo {
            pid: u32::MAX,
            title: text.to_owned(),
            ..ProcessInfo::default()
        };
        let label = |number: u16| LabelInfo {
            id: LabelId(number.into()),
            domain: DomainId(number),
            domain_name: text.to_owned(),
            name: None,
            category: Some(text.to_owned()),
            source: Some(SourceLocation {
                module: text.to_owned(),
                file: text.to_owned(),
                line: u32::MAX,
            }),
            is_poll: false,
        };
        Self {
            encoder: Encoder::new(Path::new(path), &process, options),
            thread: ThreadInfo {
                index: 0,
                serial: 1,
                tid: u64::MAX,
                name: text.to_owned(),
            },
            labels: (0..50).map(label).collect(),
            time: 1 << 62,
            file: Vec::new(),
        }
    }

    fn event(
        &mut self,
        domain: u16,
        name: &str,
        details: Option<&Details>,
        send: fn(&mut Encoder, &ThreadInfo, &TraceEvent<'_>),
    ) -> EventId {
        self.time += 1000;
        let event = TraceEvent {
            id: EventId(self.time),
            label: &self.labels[usize::from(domain)],
            dynamic_name: name,
            payload: Some(Number::Float(f64::MIN)),
            time: self.time,
            details,
            is_long: true,
        };
        send(&mut self.encoder, &self.thread, &event);
        event.id
    }

    /// Ends a push/pop range, or with its `name` a start/end range.
    fn end(&mut self, domain: u16, id: EventId, name: Option<&str>, details: Option<&Details>) {
        self.time += 1000;
        let end = RangeEnd {
            details,
            // It takes the most bytes.
            usage: Usage {
                waited: Some(u64::MAX),
                allocations: Some(Allocations {
                    count: u64::MAX,
                    bytes: u64::MAX,
                }),
                outcome: Outcome::Cancelled,
            },
            ..RangeEnd::at(id, self.time)
        };
        let Some(dynamic_name) = name else {
            return self.encoder.pop(&self.thread, DomainId(domain), end);
        };
        let start = TraceEvent {
            id,
            label: &self.labels[usize::from(domain)],
            dynamic_name,
            payload: None,
            time: id.0,
            details: None,
            is_long: false,
        };
        self.encoder.end(&start, end);
    }

    fn take(&mut self) {
        self.encoder.take(|bytes| self.file.append(bytes));
    }

    fn finish(mut self) -> Vec<u8> {
        self.encoder.finish();
        self.take();
        self.file
    }

    /// How many beginnings, ends and marks its JSON has.
    fn phases(self) -> [usize; 3] {
        let json = String::from_utf8(self.finish()).unwrap();
        ["B", "E", "i"].map(|phase| json.matches(&format!("\"ph\":\"{phase}\"")).count())
    }
}

/// The longest ids, and text that formats escape or that gzip cannot shorten.
fn costly_details(random: &mut fastrand::Rng) -> (String, Details) {
    let length = *random.choice(&[0, 1, 10, 300]).unwrap();
    let text = match random.u8(..3) {
        0 => "\x1b".repeat(length),
        1 => "\0".repeat(length),
        _ => (0..length).map(|_| random.char(..)).collect(),
    };
    let mut details = Details {
        range_id: RangeId(u64::MAX),
        parent: Some(RangeId(u64::MAX)),
        split_id: Some(u64::MAX),
        ..Details::default()
    };
    if random.bool() {
        details.fields.push(TRACK, FieldValue::Text(&text));
    }
    for _ in 0..random.u8(..3) {
        details.fields.push("a", FieldValue::Text(&text));
    }
    (text, details)
}

#[test]
fn no_file_outgrows_its_maximum_size() {
    let mut random = fastrand::Rng::with_seed(1);
    for path in ["a.json", "a.pftrace", "a.json.gz", "a.pftrace.gz"].repeat(40) {
        let options = TraceOptions {
            lanes: *random.choice(&[Lanes::Domain, Lanes::Thread]).unwrap(),
            max_size: random.u64(TraceOptions::LEAST_MAX_SIZE..40_000),
            ..TraceOptions::default()
        };
        let mut program = Program::new(path, options, &"\x1b".repeat(random.usize(..100)));
        let mut open = Vec::new();
        while program.encoder.cut_at().is_none() {
            let (domain, (name, details)) = (random.u16(..50), costly_details(&mut random));
            let mut event = |send| program.event(domain, &name, Some(&details), send);
            match random.u8(..6) {
                0 => open.push((domain, event(Encoder::push), None)),
                1 => open.push((domain, event(Encoder::start), Some(name))),
                2 => _ = event(Encoder::mark),
                3 => _ = event(Encoder::counter),
                4 => program.encoder.rename_thread(&program.thread),
                _ => program.take(),
            }
        }
        for (domain, id, name) in open.into_iter().rev() {
            program.end(
                domain,
                id,
                name.as_deref(),
                Some(&costly_details(&mut random).1),
            );
            program.take();
        }
        program.encoder.note(LeftOut::DuringStall(u64::MAX));
        let size = program.finish().len() as u64;
        assert!(size <= options.max_size, "{path}: {size} for {options:?}");
    }
}

#[test]
fn a_range_that_is_too_deep_for_a_thread_lane_has_no_part_in_it() {
    let options = TraceOptions {
        lanes: Lanes::Thread,
        ..TraceOptions::default()
    };
    let mut program = Program::new("a.json", options, "app");
    let oldest = program.event(0, "oldest", None, Encoder::push);
    let newer = Vec::from_iter((0..600).map(|_| program.event(1, "newer", None, Encoder::push)));
    program.end(0, oldest, None, None);
    for id in newer.into_iter().rev() {
        program.end(1, id, None, None);
    }
    assert!(program.encoder.has_left_out_deep_events());
    let parts = 1 + 2 * (MAX_DEPTH as usize - 1);
    assert_eq!(program.phases(), [parts, parts, 0]);
}

fn with_a_minimum_of_an_hour() -> Program {
    let options = TraceOptions {
        min_duration: Duration::from_secs(3600),
        ..TraceOptions::default()
    };
    Program::new("a.json", options, "app")
}

#[test]
fn a_short_range_stays_only_if_too_many_marks_wait_for_it() {
    for (marks, ranges) in [(1000, 0), (20_000, 1)] {
        let mut program = with_a_minimum_of_an_hour();
        let range = program.event(0, "short", None, Encoder::push);
        for _ in 0..marks {
            program.event(0, "mark", None, Encoder::mark);
        }
        program.end(0, range, None, None);
        assert_eq!(program.phases(), [ranges, ranges, marks]);
    }
}

#[test]
fn a_range_that_comes_in_parts_keeps_them_all() {
    let mut program = with_a_minimum_of_an_hour();
    let split = Details {
        split_id: Some(1),
        ..Details::default()
    };
    let around = program.event(0, "around", None, Encoder::push);
    let first = program.event(0, "split", None, Encoder::push);
    program.end(0, first, None, Some(&split));
    program.end(0, around, None, None);
    let second = program.event(0, "split", Some(&split), Encoder::push);
    program.end(0, second, None, None);
    assert_eq!(program.phases(), [2, 2, 0]);
}
