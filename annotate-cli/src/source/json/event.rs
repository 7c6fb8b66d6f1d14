//! One event of Chrome's trace format.

use std::borrow::Cow;

use annotate_trace::model::FieldValue;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::values::parse;
use crate::source::arguments::parse_number;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub(super) ph: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) name: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) cat: Cow<'a, str>,
    /// We write it on the first event of each site.
    pub(super) module: Option<String>,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    id2: Option<ScopedId<'a>>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    args: Option<IndexMap<String, &'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScopedId<'a> {
    #[serde(borrow)]
    Local(&'a RawValue),
    Global(&'a RawValue),
}

impl<'a> Event<'a> {
    pub(super) fn pid(&self) -> &'a str {
        id(self.pid)
    }

    pub(super) fn tid(&self) -> &'a str {
        id(self.tid)
    }

    /// What pairs the two ends of an async range.
    pub(super) fn async_id(&self) -> &'a str {
        match self.id2 {
            Some(ScopedId::Local(id) | ScopedId::Global(id)) => bare(Some(id)),
            None => bare(self.id),
        }
    }

    /// In nanoseconds.
    pub(super) fn time(&self) -> Result<i64> {
        nanos(bare(self.ts)).context("an event's `ts` is missing, or is no time")
    }

    /// In nanoseconds. `None` if it has none, or a negative one, as an unfinished range has.
    pub(super) fn length(&self) -> Result<Option<i64>> {
        let length = self
            .dur
            .map(|_| nanos(bare(self.dur)).context("an event's `dur` is no time"));
        Ok(length.transpose()?.filter(|&length| length >= 0))
    }

    pub(super) fn text_argument(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.args.as_ref()?.get(name)?.get()).ok()
    }

    /// A list or an object is given as its JSON.
    pub(super) fn each_argument(
        &self,
        mut visit: impl FnMut(&str, FieldValue<'_>) -> Result<()>,
    ) -> Result<()> {
        for (name, value) in self.args.iter().flatten() {
            let json = value.get();
            match json.as_bytes() {
                b"null" => {}
                b"true" | b"false" => visit(name, FieldValue::Bool(json == "true"))?,
                [b'"', ..] => visit(name, FieldValue::Text(&parse::<String>(json.as_bytes())?))?,
                [b'[' | b'{', ..] => {
                    let compact = parse::<serde_json::Value>(json.as_bytes())?.to_string();
                    visit(name, FieldValue::Text(&compact))?;
                }
                _ => visit(name, FieldValue::Number(parse_number(json)?))?,
            }
        }
        Ok(())
    }
}

/// Tools write ids and times as numbers or as strings.
fn bare(value: Option<&RawValue>) -> &str {
    value.map_or("", |value| value.get().trim_matches('"'))
}

/// A table that has held it as a float adds `.0`.
fn id(value: Option<&RawValue>) -> &str {
    bare(value).trim_end_matches(".0")
}

/// From microseconds. A float would lose the last digits of a time since 1970.
fn nanos(micros: &str) -> Option<i64> {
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
            ("", None),
            ("1,5", None),
        ] {
            assert_eq!(nanos(micros), expected, "{micros}");
        }
    }
}
