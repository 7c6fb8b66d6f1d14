//! One event of a log, and its bytes. Only the process that wrote them reads them.
//!
//! An entry is a byte of kind and flags, then varints: its [`Stamp`], as differences from the one
//! before, and its label. What the flags announce follows.

use annotate_trace::model::{Details, FieldValue, Number, RangeId};

use crate::source::arguments::Arguments;

const KIND: u8 = 0b111;
const HAS_NAME: u8 = 1 << 3;
const HAS_PAYLOAD: u8 = 1 << 4;
const HAS_DETAILS: u8 = 1 << 5;
const IS_UNFINISHED: u8 = 1 << 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Push,
    Pop,
    Start,
    End,
    Mark,
    Counter,
    /// In a thread's stream: a start/end range that has no parent began here.
    Orphan,
}

impl Kind {
    /// By their numbers.
    const ALL: [Self; 7] = [
        Self::Push,
        Self::Pop,
        Self::Start,
        Self::End,
        Self::Mark,
        Self::Counter,
        Self::Orphan,
    ];
}

/// What changes little from one entry to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Stamp {
    pub(super) time: u64,
    /// The clock as the thread read it.
    pub(super) ticks: u64,
    /// The event's number. For an end, that of the range's beginning.
    pub(super) event: u64,
}

/// An entry on its way into a log.
#[derive(Clone, Copy, Default)]
pub(super) struct NewEntry<'a> {
    pub(super) kind: Kind,
    pub(super) stamp: Stamp,
    pub(super) label: u32,
    pub(super) dynamic_name: &'a str,
    pub(super) payload: Option<Number>,
    pub(super) details: Option<&'a Details>,
    pub(super) is_unfinished: bool,
}

impl NewEntry<'_> {
    #[inline(always)]
    pub(super) fn encode(&self, before: Stamp, out: &mut Vec<u8>) {
        let flag = |flag: u8, is_set: bool| flag * u8::from(is_set);
        out.push(
            self.kind as u8
                | flag(HAS_NAME, !self.dynamic_name.is_empty())
                | flag(HAS_PAYLOAD, self.payload.is_some())
                | flag(HAS_DETAILS, self.details.is_some())
                | flag(IS_UNFINISHED, self.is_unfinished),
        );
        put_difference(before.time, self.stamp.time, out);
        put_difference(before.ticks, self.stamp.ticks, out);
        put_difference(before.event, self.stamp.event, out);
        put_varint(self.label.into(), out);
        if !self.dynamic_name.is_empty() {
            put_text(self.dynamic_name, out);
        }
        if let Some(payload) = self.payload {
            put_value(FieldValue::Number(payload), out);
        }
        if let Some(details) = self.details {
            put_varint(details.range_id.0, out);
            for id in [details.parent.map(|id| id.0), details.split_id] {
                put_varint(id.map_or(0, |id| id.saturating_add(1)), out);
            }
            put_varint(details.fields.iter().count() as u64, out);
            for (name, value) in details.fields.iter() {
                put_text(name, out);
                put_value(value, out);
            }
        }
    }
}

/// An entry that has been read. Reading the next into it reuses its memory.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    pub(super) stamp: Stamp,
    pub(super) label: u32,
    pub(super) dynamic_name: String,
    pub(super) arguments: Arguments,
}

impl Entry {
    /// `None` if the bytes are no entry.
    #[inline]
    pub(super) fn decode(&mut self, before: Stamp, bytes: &mut &[u8]) -> Option<()> {
        let flags = *bytes.split_off_first()?;
        self.kind = *Kind::ALL.get(usize::from(flags & KIND))?;
        self.stamp = Stamp {
            time: take_difference(before.time, bytes)?,
            ticks: take_difference(before.ticks, bytes)?,
            event: take_difference(before.event, bytes)?,
        };
        self.label = take_varint(bytes)?.try_into().ok()?;
        self.dynamic_name.clear();
        self.arguments.clear();
        self.arguments.is_unfinished = flags & IS_UNFINISHED != 0;
        if flags & HAS_NAME != 0 {
            self.dynamic_name.push_str(take_text(bytes)?);
        }
        if flags & HAS_PAYLOAD != 0
            && let FieldValue::Number(payload) = take_value(bytes)?
        {
            self.arguments.payload = Some(payload);
        }
        if flags & HAS_DETAILS != 0 {
            let details = &mut self.arguments.details;
            details.range_id = RangeId(take_varint(bytes)?);
            details.parent = take_varint(bytes)?.checked_sub(1).map(RangeId);
            details.split_id = take_varint(bytes)?.checked_sub(1);
            for _ in 0..take_varint(bytes)? {
                details.fields.push(take_text(bytes)?, take_value(bytes)?);
            }
        }
        Some(())
    }
}

#[inline]
fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

/// The sign goes in the lowest bit, so that a small step back is short too.
#[inline]
fn put_difference(from: u64, to: u64, out: &mut Vec<u8>) {
    let difference = to.wrapping_sub(from).cast_signed();
    put_varint(
        ((difference << 1) ^ (difference >> 63)).cast_unsigned(),
        out,
    );
}

#[inline]
fn take_difference(from: u64, bytes: &mut &[u8]) -> Option<u64> {
    let number = take_varint(bytes)?;
    Some(from.wrapping_add((number >> 1) ^ (number & 1).wrapping_neg()))
}

fn put_text(text: &str, out: &mut Vec<u8>) {
    put_varint(text.len() as u64, out);
    out.extend(text.as_bytes());
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::try_from(take_varint(bytes)?).ok()?;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

fn put_value(value: FieldValue<'_>, out: &mut Vec<u8>) {
    let (letter, bits) = match value {
        FieldValue::Number(Number::Unsigned(number)) => (b'u', number),
        FieldValue::Number(Number::Signed(number)) => (b'i', number.cast_unsigned()),
        FieldValue::Number(Number::Float(number)) => (b'f', number.to_bits()),
        FieldValue::Bool(value) => (b'b', value.into()),
        FieldValue::Text(text) => {
            out.push(b't');
            return put_text(text, out);
        }
    };
    out.push(letter);
    put_varint(bits, out);
}

fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<FieldValue<'a>> {
    Some(match bytes.split_off_first()? {
        b'u' => FieldValue::Number(Number::Unsigned(take_varint(bytes)?)),
        b'i' => FieldValue::Number(Number::Signed(take_varint(bytes)?.cast_signed())),
        b'f' => FieldValue::Number(Number::Float(f64::from_bits(take_varint(bytes)?))),
        b'b' => FieldValue::Bool(take_varint(bytes)? != 0),
        _ => FieldValue::Text(take_text(bytes)?),
    })
}

#[cfg(test)]
mod tests {
    use annotate_trace::model::{Details, FieldValue, Number, RangeId};

    use super::{Entry, Kind, NewEntry, Stamp};

    #[test]
    fn any_entry_is_read_as_it_was_written() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut before, mut read) = (Stamp::default(), Entry::default());
        for _ in 0..2000 {
            let [time, ticks, event, bits] = [(); 4].map(|()| random.u64(..) >> random.u32(..64));
            let numbers = [
                Number::Unsigned(bits),
                Number::Signed(bits.cast_signed().wrapping_neg()),
                Number::Float(bits as f64 / 3.0),
            ];
            let mut details = Details {
                range_id: RangeId(bits),
                parent: random.bool().then_some(RangeId(event / 2)),
                split_id: random.bool().then_some(time / 2),
                ..Details::default()
            };
            let others = [FieldValue::Bool(random.bool()), FieldValue::Text("ü\n")];
            for value in numbers.map(FieldValue::Number).into_iter().chain(others) {
                details.fields.push("name", value);
            }
            let written = NewEntry {
                kind: random.choice(Kind::ALL).unwrap(),
                stamp: Stamp { time, ticks, event },
                label: random.u32(..),
                dynamic_name: random.choice(["", "naïve"]).unwrap(),
                payload: random.choice(numbers).filter(|_| random.bool()),
                details: random.bool().then_some(&details),
                is_unfinished: random.bool(),
            };
            let mut bytes = Vec::new();
            written.encode(before, &mut bytes);
            let mut rest = &bytes[..];
            read.decode(before, &mut rest).unwrap();
            assert!(rest.is_empty());
            assert_eq!(
                (read.kind, read.stamp, read.label, &*read.dynamic_name),
                (
                    written.kind,
                    written.stamp,
                    written.label,
                    written.dynamic_name
                )
            );
            let arguments = &read.arguments;
            assert_eq!(
                (
                    arguments.payload,
                    arguments.details.get(),
                    arguments.is_unfinished
                ),
                (written.payload, written.details, written.is_unfinished)
            );
            before = written.stamp;
        }
    }
}
