//! Chrome's trace JSON.
//!
//! It is the bare array, which loads without its closing bracket. Ranges of two domains may
//! overlap without nesting, which one `tid` cannot show, so each thread has an invented `tid` for
//! each of its domains: a lane.

use std::io::Write;
use std::process;

use super::{Ending, FIRST_NEGATIVE, Format, Moment, Thread, grown_to, without_nul};
use crate::catalog::DomainInfo;
use crate::event::Number;
use crate::os;

pub(super) struct Chrome {
    json: Json,
    /// How an event of the whole process begins.
    process_prefix: Vec<u8>,
    /// By buffer, then by domain.
    lanes: Vec<Vec<Lane>>,
    lane_count: u64,
    /// By label: its fields, up to the last argument that never changes.
    fields: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Lane {
    thread_serial: u64,
    /// How its events begin.
    prefix: Vec<u8>,
}

impl Chrome {
    pub(super) fn new(title: &str) -> Self {
        let pid = process::id();
        let mut json = Json::default();
        // Perfetto refuses an empty array, so the process's name is always there.
        let _ = write!(
            json.bytes,
            "[\n{{\"pid\":{pid},\"ph\":\"M\",\"name\":\"process_name\","
        );
        json.raw(b"\"args\":{\"identity\":")
            .string(&os::process_identity().unwrap_or_default());
        json.raw(b",\"name\":").string(title).raw(b"}}");
        Self {
            json,
            process_prefix: prefix(pid.into()),
            lanes: Vec::new(),
            lane_count: 0,
            fields: Vec::new(),
        }
    }

    /// Begins an event on a lane, up to its time.
    #[inline(always)]
    fn on_lane(&mut self, thread: &Thread, domain: u16, time: u64) -> &mut Json {
        let lane = grown_to(grown_to(&mut self.lanes, thread.buffer), domain.into());
        if lane.thread_serial != thread.serial {
            self.lane_count += 1;
            *lane = Lane {
                thread_serial: thread.serial,
                prefix: prefix(self.lane_count),
            };
            self.json.name_lane(lane, thread, domain);
        }
        self.json.raw(&lane.prefix).time(time)
    }

    /// Ends an event with its name, domain and arguments.
    #[inline(always)]
    fn describe(&mut self, event: &Moment<'_>) {
        let fields = grown_to(&mut self.fields, event.label_number as usize);
        if fields.is_empty() {
            *fields = fixed_fields(event);
        }
        if event.label.name.is_none() {
            self.json.raw(b",\"name\":").string(event.text);
        }
        self.json.raw(fields);
        if let Some(payload) = event.payload {
            if !fields.ends_with(b"{") {
                self.json.raw(b",");
            }
            self.json.raw(b"\"payload\":").number(payload);
        }
        self.json.raw(b"}}");
    }

    /// Begins one end of a start/end range, which has a track of the process to itself.
    fn on_own_track(&mut self, phase: char, number: u64, time: u64) -> &mut Json {
        self.json.raw(&self.process_prefix).time(time);
        let _ = write!(
            self.json.bytes,
            ",\"ph\":\"{phase}\",\"id2\":{{\"local\":\"{number:#x}\"}}"
        );
        &mut self.json
    }
}

impl Format for Chrome {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.json.bytes
    }

    fn push(&mut self, thread: &Thread, range: &Moment<'_>) {
        self.on_lane(thread, range.label.domain.number, range.time)
            .raw(b",\"ph\":\"B\"");
        self.describe(range);
    }

    fn pop(&mut self, thread: &Thread, domain: u16, ending: Ending) {
        self.on_lane(thread, domain, ending.time)
            .raw(b",\"ph\":\"E\"")
            .close(ending);
    }

    fn start(&mut self, range: &Moment<'_>) {
        self.on_own_track('b', range.number, range.time);
        self.describe(range);
    }

    fn end(&mut self, start: &Moment<'_>, ending: Ending) {
        let json = self.on_own_track('e', start.number, ending.time);
        json.raw(b",\"name\":").string(start.name());
        json.raw(b",\"cat\":")
            .string(start.label.domain.name)
            .close(ending);
    }

    fn mark(&mut self, thread: &Thread, mark: &Moment<'_>) {
        self.on_lane(thread, mark.label.domain.number, mark.time)
            .raw(b",\"ph\":\"i\"");
        self.describe(mark);
    }

    fn counter(&mut self, thread: &Thread, sample: &Moment<'_>) {
        let domain = sample.label.domain.name;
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

    fn rename(&mut self, thread: &Thread) {
        for (lane, domain) in grown_to(&mut self.lanes, thread.buffer).iter().zip(0..) {
            if lane.thread_serial == thread.serial {
                self.json.name_lane(lane, thread, domain);
            }
        }
    }

    fn finish(&mut self) {
        self.json.raw(b"\n]\n");
    }
}

#[cold]
fn prefix(tid: u64) -> Vec<u8> {
    format!(",\n{{\"pid\":{},\"tid\":{tid},\"ts\":", process::id()).into_bytes()
}

#[cold]
fn fixed_fields(event: &Moment<'_>) -> Vec<u8> {
    let (mut json, label) = (Json::default(), event.label);
    if let Some(name) = label.name {
        json.raw(b",\"name\":").string(name);
    }
    json.raw(b",\"cat\":")
        .string(label.domain.name)
        .raw(b",\"args\":{");
    if let Some(source) = label.source {
        json.raw(b"\"source\":")
            .string(&format!("{}:{}", source.file, source.line));
    }
    if let Some(category) = label.category {
        let comma = label.source.map_or("", |_| ",");
        json.raw(comma.as_bytes())
            .raw(b"\"category\":")
            .string(category.name);
    }
    json.bytes
}

#[derive(Default)]
struct Json {
    bytes: Vec<u8>,
    /// The last time's whole milliseconds, and their digits, which the next time nearly always shares.
    millis: (u64, String),
}

impl Json {
    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Characters beyond ASCII stay as they are: Perfetto refuses an escaped surrogate pair.
    fn string(&mut self, text: &str) -> &mut Self {
        self.bytes.push(b'"');
        for byte in without_nul(text).bytes() {
            match byte {
                b'"' | b'\\' => self.bytes.extend([b'\\', byte]),
                ..b' ' | 0x7f => drop(write!(self.bytes, "\\u{byte:04x}")),
                _ => self.bytes.push(byte),
            }
        }
        // Perfetto takes any quote after a backslash for an escaped one, and refuses the whole file.
        if text.ends_with('\\') {
            self.bytes.pop();
            self.raw(b"u005c");
        }
        self.raw(b"\"")
    }

    /// A number that a reader would round or refuse is written as a string.
    fn number(&mut self, number: Number) -> &mut Self {
        let is_exact = match number {
            Number::Unsigned(value) => value <= 1 << 53,
            Number::Signed(value) => value.unsigned_abs() <= 1 << 53,
            Number::Float(value) => value.is_normal() || value == 0.0,
        };
        let quote: &[u8] = if is_exact { b"" } else { b"\"" };
        self.raw(quote).digits(number).raw(quote)
    }

    fn digits(&mut self, number: Number) -> &mut Self {
        let _ = match number {
            Number::Unsigned(value) => write!(self.bytes, "{value}"),
            Number::Signed(value) => write!(self.bytes, "{value}"),
            Number::Float(value) => write!(self.bytes, "{value:?}"),
        };
        self
    }

    /// Microseconds, to three places.
    #[inline(always)]
    fn time(&mut self, nanos: u64) -> &mut Self {
        let (millis, rest) = (nanos / 1_000_000, (nanos % 1_000_000) as u32);
        if millis == 0 {
            let _ = write!(self.bytes, "{}.{:03}", rest / 1000, rest % 1000);
            return self;
        }
        if millis != self.millis.0 {
            self.millis = (millis, millis.to_string());
        }
        self.bytes.extend_from_slice(self.millis.1.as_bytes());
        let digits = |n: u32| [n / 100, n / 10 % 10, n % 10].map(|digit| b'0' + digit as u8);
        let ([a, b, c], [d, e, f]) = (digits(rest / 1000), digits(rest % 1000));
        self.raw(&[a, b, c, b'.', d, e, f])
    }

    #[inline(always)]
    fn close(&mut self, ending: Ending) {
        if ending.is_unfinished {
            self.raw(b",\"args\":{\"unfinished\":true}");
        }
        self.raw(b"}");
    }

    #[cold]
    fn name_lane(&mut self, lane: &Lane, thread: &Thread, domain: u16) {
        let domain = DomainInfo::numbered(domain).map_or("", |domain| domain.name);
        self.raw(&lane.prefix)
            .raw(b"0,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":");
        self.string(&format!("{} {} [{domain}]", thread.name, thread.id))
            .raw(b"}}");
    }
}

#[cfg(test)]
mod tests {
    use super::Json;

    #[test]
    fn times_are_exact_microseconds() {
        let mut json = Json::default();
        for nanos in [7, 999_999, 1_000_000, 1_002_030, 8_640_000_000_000_001] {
            json.time(nanos).raw(b" ");
        }
        let expected = "0.007 999.999 1000.000 1002.030 8640000000000.001 ";
        assert_eq!(String::from_utf8(json.bytes).unwrap(), expected);
    }
}
