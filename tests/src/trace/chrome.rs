//! A strict reader of the Chrome JSON that the recorder writes: a bare array, one event a line.

use std::collections::HashMap;
use std::io::BufRead;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::lanes::{LaneId, Lanes};
use super::{ALL_DOMAINS, Arguments, DEVICE_SUFFIX, Ending, Kind, Number, Sample, Slice, Trace};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Event<'a> {
    ph: char,
    pid: u32,
    tid: Option<u32>,
    name: Option<String>,
    cat: Option<String>,
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(rename = "tts")]
    _thread_time: Option<f64>,
    id2: Option<LocalId>,
    #[serde(rename = "s")]
    _scope: Option<char>,
    #[serde(rename = "module")]
    _module: Option<String>,
    /// These three are the arrows in a trace that the command has written.
    #[serde(rename = "bind_id")]
    _flow: Option<String>,
    #[serde(rename = "flow_in")]
    _flow_in: Option<bool>,
    #[serde(rename = "flow_out")]
    _flow_out: Option<bool>,
    #[serde(default)]
    args: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LocalId {
    local: String,
}

pub(super) fn read(input: impl BufRead, ending: Ending, lanes: &mut Lanes<'_>) -> Trace {
    let mut reader = Reader::default();
    // The array's punctuation since the last event.
    let mut punctuation = String::new();
    let mut expected = "[";
    let mut lines = input.split(b'\n').map(Result::unwrap).peekable();
    while let Some(line) = lines.next() {
        let may_be_torn = ending == Ending::Cut && lines.peek().is_none();
        let line = match String::from_utf8(line) {
            Err(_) if may_be_torn => break,
            line => line.expect("JSON is UTF-8"),
        };
        let Some((first, last)) = line.find('{').zip(line.rfind('}')) else {
            punctuation += line.trim();
            continue;
        };
        let event = match serde_json::from_str(&line[first..=last]) {
            Ok(event) => event,
            Err(_) if may_be_torn => break,
            Err(error) => panic!("{error} in {line}"),
        };
        punctuation += line[..first].trim();
        assert_eq!(punctuation, expected, "before {line}");
        (punctuation, expected) = (line[last + 1..].trim().to_owned(), ",");
        reader.take(event, lanes);
    }
    assert_eq!(expected, ",", "Perfetto rejects a file with no event");
    if ending == Ending::Complete {
        assert_eq!(punctuation, "]", "the end of the array");
    }
    reader.trace
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    /// The label of each lane, by pid and invented tid.
    labels: HashMap<(u32, u32), Label>,
    /// The name of each lane of a device, likewise.
    devices: HashMap<(u32, u32), String>,
}

impl Reader {
    fn take(&mut self, event: Event<'_>, lanes: &mut Lanes<'_>) {
        match event.ph {
            'M' => self.take_name(&event),
            'B' => lanes.begin(event.lane(), self.slice(Kind::PushPop, &event)),
            'b' => lanes.begin(event.lane(), self.slice(Kind::StartEnd, &event)),
            'i' => lanes.begin(event.lane(), self.slice(Kind::Mark, &event)),
            'E' | 'e' => {
                if let Some(open) = lanes.innermost(event.lane()) {
                    // Perfetto passes over an end that does not match, and reports nothing.
                    let (name, domain) = (event.name.as_ref(), event.cat.as_ref());
                    let fits = name.is_none_or(|name| *name == open.name)
                        && (event.ph == 'E' || domain == Some(&open.domain));
                    assert!(fits, "{event:?} does not end {open:?}");
                }
                lanes.end(event.lane(), event.time(), event.arguments());
            }
            'C' => {
                let name = event.name.as_ref().expect("a counter has a name");
                for (domain, value) in &event.args {
                    assert!(value.is_number(), "{event:?}");
                    self.trace.samples.push(Sample {
                        counter: format!("{name} {domain}"),
                        pid: event.pid,
                        time: event.time(),
                        value: number(value),
                    });
                }
            }
            _ => panic!("unknown phase in {event:?}"),
        }
    }

    fn take_name(&mut self, event: &Event<'_>) {
        let name = event.text("name").expect("metadata gives a name");
        match event.name.as_deref() {
            Some("process_name") => {
                self.trace.processes.insert(event.pid, name);
                self.trace.left_out.extend(event.text("left_out"));
            }
            Some("thread_name") if name.ends_with(DEVICE_SUFFIX) => {
                self.devices.insert((event.pid, event.tid.unwrap()), name);
            }
            Some("thread_name") => {
                let label = Label::parse(&name);
                let thread = (event.pid, label.tid);
                self.trace.threads.insert(thread, label.thread.clone());
                self.labels.insert((event.pid, event.tid.unwrap()), label);
            }
            _ => panic!("unknown metadata in {event:?}"),
        }
    }

    fn slice(&self, kind: Kind, event: &Event<'_>) -> Slice {
        let domain = event.cat.clone().expect("a slice has a domain");
        let device = event
            .tid
            .and_then(|tid| self.devices.get(&(event.pid, tid)));
        let kind = device
            .filter(|_| event.ph == 'B')
            .map_or(kind, |_| Kind::StartEnd);
        let tid = (kind != Kind::StartEnd).then(|| {
            let label = event.tid.and_then(|tid| self.labels.get(&(event.pid, tid)));
            let label = label.unwrap_or_else(|| panic!("the lane of {event:?} has no name"));
            assert!(
                [&*domain, ALL_DOMAINS].contains(&&*label.domain),
                "the lane of {event:?}"
            );
            label.tid
        });
        let mut slice = Slice {
            kind,
            name: event.name.clone().expect("a slice has a name"),
            domain,
            pid: event.pid,
            tid,
            start: event.time(),
            ..Slice::default()
        };
        slice.add_arguments(event.arguments());
        slice.check_device_lane(device.map_or("", String::as_str));
        slice
    }
}

impl Event<'_> {
    fn lane(&self) -> LaneId {
        if matches!(self.ph, 'b' | 'e') {
            let id = &self.id2.as_ref().expect("a local id").local;
            let id = u64::from_str_radix(id.trim_start_matches("0x"), 16).unwrap();
            (Kind::StartEnd, self.pid, id)
        } else {
            (Kind::PushPop, self.pid, self.tid.expect("a tid").into())
        }
    }

    /// Read from the digits, since a float would round them.
    fn time(&self) -> i64 {
        let text = self.ts.expect("a timestamp").get();
        let (micros, fraction) = text.split_once('.').unwrap_or((text, ""));
        assert!(fraction.len() <= 3 && !text.starts_with('-'), "ts {text}");
        format!("{micros}{fraction:0<3}").parse().unwrap()
    }

    fn arguments(&self) -> Arguments {
        let value = |value: &Value| match value.as_str() {
            Some(text) => text.into(),
            None => super::Value::Number(number(value)),
        };
        self.args
            .iter()
            .map(|(name, it)| (name.clone(), value(it)))
            .collect()
    }

    fn text(&self, key: &str) -> Option<String> {
        Some(self.args.get(key)?.as_str().expect("text").to_owned())
    }
}

fn number(value: &Value) -> Number {
    match value {
        Value::Bool(value) => Number::Bool(*value),
        Value::String(text) => Number::from_text(text),
        Value::Number(number) => Number::from_text(&number.to_string()),
        _ => panic!("{value} is not a number"),
    }
}

/// The name of a lane: `THREAD TID [DOMAIN]`.
pub(super) struct Label {
    pub(super) thread: String,
    pub(super) tid: u32,
    pub(super) domain: String,
}

impl Label {
    pub(super) fn parse(text: &str) -> Self {
        let label = text.match_indices(" [").find_map(|(at, bracket)| {
            let (thread, tid) = text[..at].rsplit_once(' ')?;
            Some(Self {
                thread: thread.to_owned(),
                tid: tid.parse().ok()?,
                domain: text[at + bracket.len()..].strip_suffix(']')?.to_owned(),
            })
        });
        label.unwrap_or_else(|| panic!("{text:?} is not the name of a lane"))
    }
}
