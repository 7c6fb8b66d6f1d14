//! One event of Chrome's trace format.

use std::io::Read;

use annotate_trace::model::FieldValue;
use anyhow::{Context, Result};
use smallvec::SmallVec;

use super::syntax::{Json, Scanner, Stop};
use crate::source::input::Input;
use crate::source::numbers::parse_number;

#[derive(Default)]
pub(super) struct Event<'a> {
    pub(super) ph: &'a [u8],
    pub(super) name: Json<'a>,
    pub(super) cat: Json<'a>,
    /// We write it on the first event of each site.
    pub(super) module: Option<Json<'a>>,
    pub(super) pid: &'a [u8],
    pub(super) tid: &'a [u8],
    /// What pairs the two ends of an async range, or tells counters of one name apart.
    pub(super) id: Json<'a>,
    /// Whether the id means something only in its process.
    pub(super) is_id_local: bool,
    ts: Json<'a>,
    dur: Json<'a>,
    /// The same two by the thread's CPU clock.
    tts: Json<'a>,
    tdur: Json<'a>,
    args: SmallVec<[(Json<'a>, Json<'a>); 4]>,
}

impl<'a> Event<'a> {
    /// Fills in an empty event.
    pub(super) fn scan(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        scanner.members(|scanner, key| {
            let key = key.bare();
            if key == b"args" && scanner.peek()? == b'{' {
                return scanner.members(|scanner, name| {
                    scanner.value().map(|value| self.args.push((name, value)))
                });
            }
            let value = scanner.value()?;
            match key {
                b"ph" => self.ph = value.bare(),
                b"name" => self.name = value,
                b"cat" => self.cat = value,
                b"module" => self.module = Some(value),
                b"pid" => self.pid = system_id(value),
                b"tid" => self.tid = system_id(value),
                b"ts" => self.ts = value,
                b"dur" => self.dur = value,
                b"tts" => self.tts = value,
                b"tdur" => self.tdur = value,
                b"id" => self.id = value,
                b"id2" => {
                    let local = value.get("local");
                    self.is_id_local = !local.0.is_empty();
                    self.id = match self.is_id_local {
                        true => local,
                        false => value.get("global"),
                    };
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// In nanoseconds.
    #[inline]
    pub(super) fn time(&self) -> Result<i64> {
        nanos(self.ts.bare()).context("an event's `ts` is missing, or is no time")
    }

    /// In nanoseconds. `None` if it has none, or a negative one, as an unfinished range has.
    pub(super) fn length(&self) -> Result<Option<i64>> {
        let length = Some(self.dur.bare()).filter(|it| !it.is_empty());
        let length = length.map(|it| nanos(it).context("an event's `dur` is no time"));
        Ok(length.transpose()?.filter(|&length| length >= 0))
    }

    #[inline]
    pub(super) fn has_thread_time(&self) -> bool {
        !self.tts.0.is_empty()
    }

    /// In nanoseconds: the CPU time of a complete event, or else the reading of its thread's CPU clock.
    pub(super) fn thread_time(&self) -> Option<u64> {
        let micros = if self.ph == b"X" { self.tdur } else { self.tts }.bare();
        nanos(Some(micros).filter(|it| !it.is_empty())?)?
            .try_into()
            .ok()
    }

    #[inline]
    pub(super) fn argument(&self, name: &str) -> Option<Json<'a>> {
        let found = self.args.iter().find(|it| it.0.bare() == name.as_bytes());
        found.map(|&(_, value)| value)
    }

    pub(super) fn text_argument(&self, name: &str) -> Option<String> {
        let value = self.argument(name).filter(|it| it.is_string());
        value.map(|it| it.text().into_owned())
    }

    /// Gives all arguments but one to `visit`. A list or an object is given as its JSON.
    #[inline]
    pub(super) fn each_argument(
        &self,
        except: Option<&str>,
        mut visit: impl FnMut(&str, FieldValue<'_>) -> Result<()>,
    ) -> Result<()> {
        for &(name, value) in &self.args {
            if value.0 == b"null" || except.map(str::as_bytes) == Some(name.bare()) {
                continue;
            }
            let mut text = value.text();
            if let [b'[' | b'{', ..] = value.0
                && let Ok(nested) = serde_json::from_str::<serde_json::Value>(&text)
            {
                text = nested.to_string().into();
            }
            let value = match value.0 {
                b"true" | b"false" => FieldValue::Bool(text == "true"),
                [b'"' | b'[' | b'{', ..] => FieldValue::Text(&text),
                _ => parse_number(&text).map_or(FieldValue::Text(&text), FieldValue::Number),
            };
            visit(&name.text(), value)?;
        }
        Ok(())
    }
}

/// The input is at an event that cannot be read. Goes on to the next that can, or else to the end of
/// their list. Returns how many it has passed.
pub(super) fn skip_to_next(input: &mut Input<impl Read>) -> Result<u64> {
    const SEARCHED: usize = 1 << 18;
    let mut passed = 0;
    input.consume(1);
    loop {
        let bytes = input.peek(SEARCHED)?;
        let bytes = &bytes[..bytes.len().min(SEARCHED)];
        let is_event = |&at: &usize| {
            let mut event = Event::default();
            event.scan(&mut Scanner::new(&bytes[at..])).is_ok() && !event.ph.is_empty()
        };
        let is_list_end = |&at: &usize| {
            // A list in an event's arguments is followed by more brackets than the file has open.
            let after = Scanner::new(&bytes[at + 1..]).byte_after_members();
            bytes[..at].trim_ascii_end().ends_with(b"}")
                && matches!(after, Err(Stop::Incomplete) | Ok(b'{' | b'['))
        };
        let found = (memchr::memchr_iter(b'{', bytes).find(is_event))
            .or_else(|| memchr::memchr_iter(b']', bytes).find(is_list_end))
            .or((bytes.len() < SEARCHED).then_some(bytes.len()));
        let length = found.unwrap_or(SEARCHED / 2);
        passed += memchr::memmem::find_iter(&bytes[..length], b"\"ph\"").count() as u64;
        input.consume(length);
        if found.is_some() {
            return Ok(passed.max(1));
        }
    }
}

/// A table that has held it as a float adds `.0`.
#[inline]
fn system_id(value: Json<'_>) -> &[u8] {
    let id = value.bare();
    id.strip_suffix(b".0").unwrap_or(id)
}

/// From microseconds. A float would lose the last digits of a time since 1970.
#[inline]
fn nanos(micros: &[u8]) -> Option<i64> {
    let append = |value: i64, digit: &u8| {
        (digit.is_ascii_digit()).then(|| value * 10 + i64::from(digit - b'0'))
    };
    // Most have three decimals, and too few digits to overflow.
    if let [whole @ .., b'.', _, _, _] = micros
        && whole.len() <= 15
        && let Some(nanos) = (whole.iter().try_fold(0, append))
            .and_then(|it| micros[whole.len() + 1..].iter().try_fold(it, append))
    {
        return Some(nanos);
    }
    nanos_of_any(str::from_utf8(micros).ok()?)
}

fn nanos_of_any(micros: &str) -> Option<i64> {
    let (digits, exponent) = micros.split_once(['e', 'E']).unwrap_or((micros, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.get(..fraction.len().min(19))?;
    let value: i128 = [whole, fraction].concat().parse().ok()?;
    let shift = i32::from(exponent.parse::<i16>().ok()?) + 3 - fraction.len() as i32;
    let scale = 10_i128.checked_pow(shift.unsigned_abs())?;
    let nanos = match shift {
        0.. => value.checked_mul(scale)?,
        _ => value.checked_add(scale / 2)?.div_euclid(scale),
    };
    nanos.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::nanos;

    #[test]
    fn times_are_read_exactly() {
        for (micros, expected) in [
            ("0", Some(0)),
            ("3392424761.076", Some(3_392_424_761_076)),
            ("3392424761.0759997", Some(3_392_424_761_076)),
            ("1695835542514261.001", Some(1_695_835_542_514_261_001)),
            ("1.695835542514261e+15", Some(1_695_835_542_514_261_000)),
            ("68.0", Some(68_000)),
            ("5E-3", Some(5)),
            ("-1", Some(-1000)),
            ("1e30", None),
            ("9223372036854775.808", None),
            (".", None),
            ("", None),
            ("1,5", None),
        ] {
            assert_eq!(nanos(micros.as_bytes()), expected, "{micros}");
        }
    }
}
