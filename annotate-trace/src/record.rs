//! What a thread notes of one event, as 64-bit words.
//!
//! A record is a header, the clock's ticks, and then only what it needs: an id, a payload, details
//! and text, in that order. The two ends of a range with a static name are two words each.
//!
//! | Header bits | |
//! |---|---|
//! | 0..8 | the kind |
//! | 8 | whether there is an id |
//! | 9..11 | the payload's type, or 0 |
//! | 11 | whether there are details: four words, and then the fields |
//! | 12 | whether the range that begins is long, which only a reader sets |
//! | 13..16 | free |
//! | 16..32 | bytes of text |
//! | 32..64 | the subject |

use std::ops::Deref;

use crate::details::DetailsIn;
use crate::fields::FieldBytes;
use crate::model::{Details, Number, RangeId};
use crate::text::cut;

const HAS_ID: u64 = 1 << 8;
const PAYLOAD_TYPE_SHIFT: u32 = 9;
const HAS_DETAILS: u64 = 1 << 11;
pub(crate) const IS_LONG: u64 = 1 << 12;
const TEXT_BYTES_SHIFT: u32 = 16;
const SUBJECT_SHIFT: u32 = 32;
/// Stands for a parent, a split or a text that is `None`.
const ABSENT: u64 = u64::MAX;

/// What a record tells of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecordKind {
    /// A push/pop range begins.
    Push,
    /// The newest push/pop range of a domain ends.
    Pop,
    /// A start/end range begins.
    Start,
    /// A start/end range ends.
    End,
    /// An instant, or the report of a [device's span](crate::device).
    Mark,
    /// A counter's sample.
    Counter,
    /// Another thread writes the buffer from here on.
    ThreadBegan,
    /// The thread has a new name.
    ThreadRenamed,
    /// One of the thread's open push/pop ranges gets an id, in place of any that it had.
    Identify,
    /// An open range, of any thread, gets more fields.
    LateFields,
    /// The thread's [meter](crate::meters) of waiting has changed. The id is its value, as in the next two,
    /// and the subject the least gap that can hold the new wait.
    Waited,
    /// That of allocations. The payload is their bytes, and the subject their [guest](crate::meters::Meters::guest).
    Allocated,
    /// A panic has begun or ceased to unwind the thread.
    Panicking,
}

impl RecordKind {
    /// By their numbers in a header.
    const ALL: [Self; 13] = [
        Self::Push,
        Self::Pop,
        Self::Start,
        Self::End,
        Self::Mark,
        Self::Counter,
        Self::ThreadBegan,
        Self::ThreadRenamed,
        Self::Identify,
        Self::LateFields,
        Self::Waited,
        Self::Allocated,
        Self::Panicking,
    ];

    /// The kind of the record that has this header.
    #[inline]
    pub(crate) fn of(header: u64) -> Option<Self> {
        Self::ALL.get(usize::from(header as u8)).copied()
    }

    /// Whether it gives a meter's value.
    #[inline]
    pub(crate) fn is_meter(self) -> bool {
        matches!(self, Self::Waited | Self::Allocated | Self::Panicking)
    }

    /// Whether it begins an event, and so has a label as its subject.
    #[inline]
    pub fn has_label(self) -> bool {
        matches!(self, Self::Push | Self::Start | Self::Mark | Self::Counter)
    }
}

/// One record, without its ticks.
#[derive(Debug, PartialEq)]
pub struct RecordIn<'a, Bytes> {
    /// What it tells of.
    pub kind: RecordKind,
    /// A label's id, or for a pop a domain's. For `Identify`, how many open ranges are newer.
    /// For the `End` of a future with polls, the number of its outcome.
    pub subject: u32,
    /// The id of the range that ends or is identified, or the system's id of a thread.
    pub id: Option<u64>,
    /// The event's payload, the counter's sample, or how many polls a future has had.
    pub payload: Option<Number>,
    /// The event's fields, and its ties to other ranges.
    pub details: Option<&'a DetailsIn<Bytes>>,
    /// A dynamic name, or a thread's name. At most [`MAX_TEXT_BYTES`](Self::MAX_TEXT_BYTES).
    pub text: &'a str,
    /// See [`TraceEvent::is_long`](crate::model::TraceEvent::is_long). It is not encoded.
    pub is_long: bool,
}

/// A record whose fields are on the heap.
pub type Record<'a> = RecordIn<'a, Vec<u8>>;

impl<Bytes> Clone for RecordIn<'_, Bytes> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<Bytes> Copy for RecordIn<'_, Bytes> {}

/// Holds what a decoded record borrows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    details: Details,
    text: Vec<u8>,
}

impl<Bytes: Deref<Target = [u8]>> RecordIn<'_, Bytes> {
    /// The longest text that a header can describe.
    pub const MAX_TEXT_BYTES: usize = u16::MAX as usize;

    /// A record of two words.
    #[inline]
    pub fn new(kind: RecordKind, subject: u32) -> Self {
        Self {
            kind,
            subject,
            id: None,
            payload: None,
            details: None,
            text: "",
            is_long: false,
        }
    }

    /// How many words [`encode`](Self::encode) gives.
    #[inline(always)]
    pub fn word_count(&self) -> u64 {
        let numbers = usize::from(self.id.is_some()) + usize::from(self.payload.is_some());
        let details = self
            .details
            .map_or(0, |details| 4 + words_for(&details.fields.0));
        (2 + numbers + details + words_for(self.text.as_bytes())) as u64
    }

    /// Gives `put` each word in turn.
    #[inline(always)]
    pub fn encode(&self, ticks: u64, mut put: impl FnMut(u64)) {
        let (payload_type, payload) = match self.payload {
            None => (0, None),
            Some(Number::Unsigned(value)) => (1, Some(value)),
            Some(Number::Signed(value)) => (2, Some(value.cast_unsigned())),
            Some(Number::Float(value)) => (3, Some(value.to_bits())),
        };
        let header = self.kind as u64
            | self.id.map_or(0, |_| HAS_ID)
            | payload_type << PAYLOAD_TYPE_SHIFT
            | self.details.map_or(0, |_| HAS_DETAILS)
            | (self.text.len() as u64) << TEXT_BYTES_SHIFT
            | u64::from(self.subject) << SUBJECT_SHIFT;
        put(header);
        put(ticks);
        if let Some(id) = self.id {
            put(id);
        }
        if let Some(payload) = payload {
            put(payload);
        }
        if let Some(details) = self.details {
            put(details.range_id.0);
            put(details.parent.map_or(ABSENT, |parent| parent.0));
            put(details.split_id.unwrap_or(ABSENT));
            put(details.fields.0.len() as u64);
            put_bytes(&details.fields.0, &mut put);
        }
        put_bytes(self.text.as_bytes(), &mut put);
    }

    /// An encoded record's header, with another subject.
    #[inline]
    pub fn with_subject(header: u64, subject: u32) -> u64 {
        u64::from(header as u32) | u64::from(subject) << SUBJECT_SHIFT
    }
}

impl<Bytes: FieldBytes> RecordIn<'_, Bytes> {
    /// As [`encode`](Self::encode), in at most `words` words, which are at least 8. To fit, it
    /// loses its last fields, and then the end of its text.
    ///
    /// It is for slow paths, which share this one copy of the encoder.
    #[inline(never)]
    pub fn encode_within(&self, words: usize, ticks: u64, put: &mut dyn FnMut(u64)) {
        const WORDS_OF_NUMBERS: usize = 8;
        let (mut text, mut room) = (self.text, usize::MAX);
        if self.word_count() > words as u64 {
            room = (words - WORDS_OF_NUMBERS) * 8;
            text = cut(text, room);
            room -= text.len().next_multiple_of(8);
        }
        let details = self.details.map(|details| DetailsIn {
            drawing: None,
            range_id: details.range_id,
            parent: details.parent,
            split_id: details.split_id,
            fields: details.fields.within(room),
        });
        let shortened = RecordIn {
            kind: self.kind,
            subject: self.subject,
            id: self.id,
            payload: self.payload,
            details: details.as_ref(),
            text,
            is_long: false,
        };
        shortened.encode(ticks, put);
    }
}

impl<'a> Record<'a> {
    /// The subject in an encoded record's header.
    #[inline]
    pub(crate) fn subject_in(header: u64) -> u32 {
        (header >> SUBJECT_SHIFT) as u32
    }

    /// How many words the first record of `words` says that it has.
    #[inline]
    pub(crate) fn length_of(words: &[u64]) -> Option<usize> {
        let header = *words.first()?;
        let mut length = words_before_details(header);
        if header & HAS_DETAILS != 0 {
            let field_bytes = u32::try_from(*words.get(length + 3)?).ok()?;
            length += 4 + field_bytes.div_ceil(8) as usize;
        }
        Some(length + usize::from((header >> TEXT_BYTES_SHIFT) as u16).div_ceil(8))
    }

    /// The range that the first record of `words` starts or ends.
    pub(crate) fn range_id_in(words: &[u64]) -> Option<RangeId> {
        let header = *words.first()?;
        let at = match RecordKind::of(header)? {
            RecordKind::Start if header & HAS_DETAILS != 0 => words_before_details(header),
            RecordKind::End if header & HAS_ID != 0 => 2,
            _ => return None,
        };
        words.get(at).copied().map(RangeId)
    }

    /// Whether the first record of `words` names a parent.
    pub(crate) fn has_parent_in(words: &[u64]) -> bool {
        let with_details = words.first().filter(|&header| header & HAS_DETAILS != 0);
        let parent = with_details.and_then(|&header| words.get(words_before_details(header) + 1));
        parent.is_some_and(|&parent| parent != ABSENT)
    }

    /// Takes the first record off `words`, with its ticks, if it is a push or a pop of two words.
    #[inline(always)]
    pub(crate) fn decode_bare(words: &mut &[u64]) -> Option<(Self, u64)> {
        let (&[header, ticks], rest) = words.split_first_chunk()?;
        let kind = match header as u32 {
            low if low == RecordKind::Push as u32 => RecordKind::Push,
            low if low == RecordKind::Pop as u32 => RecordKind::Pop,
            _ => return None,
        };
        *words = rest;
        Some((Self::new(kind, (header >> SUBJECT_SHIFT) as u32), ticks))
    }

    /// Takes the first record off `words`, with its ticks.
    #[inline]
    pub(crate) fn decode(words: &mut &[u64], scratch: &'a mut Scratch) -> Option<(Self, u64)> {
        let (&[header, ticks], rest) = words.split_first_chunk()?;
        *words = rest;
        let kind = RecordKind::of(header)?;
        let mut record = Self::new(kind, (header >> SUBJECT_SHIFT) as u32);
        record.is_long = header & IS_LONG != 0;
        let mut next = || words.split_off_first().copied();
        if header & HAS_ID != 0 {
            record.id = Some(next()?);
        }
        record.payload = match header >> PAYLOAD_TYPE_SHIFT & 3 {
            0 => None,
            1 => Some(Number::Unsigned(next()?)),
            2 => Some(Number::Signed(next()?.cast_signed())),
            _ => Some(Number::Float(f64::from_bits(next()?))),
        };
        if header & HAS_DETAILS != 0 {
            let (details, present) = (&mut scratch.details, |word| {
                (word != ABSENT).then_some(word)
            });
            details.range_id = RangeId(next()?);
            details.parent = present(next()?).map(RangeId);
            details.split_id = present(next()?);
            let length = usize::try_from(next()?).ok()?;
            take_bytes(words, length, &mut details.fields.0)?;
            record.details = Some(details);
        }
        let length = usize::from((header >> TEXT_BYTES_SHIFT) as u16);
        if length > 0 {
            take_bytes(words, length, &mut scratch.text)?;
            record.text = str::from_utf8(&scratch.text).ok()?;
        }
        Some((record, ticks))
    }
}

/// Unlike `div_ceil`, it need not allow for an overflow.
#[inline(always)]
fn words_for(bytes: &[u8]) -> usize {
    (bytes.len() + 7) >> 3
}

#[inline]
fn words_before_details(header: u64) -> usize {
    2 + usize::from(header & HAS_ID != 0) + usize::from(header >> PAYLOAD_TYPE_SHIFT & 3 != 0)
}

/// Gives `put` a text that stands alone: its length, and then its bytes.
#[inline(never)]
pub fn put_text(text: Option<&str>, mut put: &mut dyn FnMut(u64)) {
    put(text.map_or(ABSENT, |text| text.len() as u64));
    put_bytes(text.unwrap_or_default().as_bytes(), &mut put);
}

/// Takes off `words` what [`put_text`] gave. `None` if that is damaged.
pub(crate) fn take_text(words: &mut &[u64]) -> Option<Option<String>> {
    let length = *words.split_off_first()?;
    if length == ABSENT {
        return Some(None);
    }
    let mut bytes = Vec::new();
    take_bytes(words, length.try_into().ok()?, &mut bytes)?;
    String::from_utf8(bytes).ok().map(Some)
}

#[inline(always)]
fn put_bytes(bytes: &[u8], put: &mut impl FnMut(u64)) {
    let (whole, last) = bytes.as_chunks();
    for &bytes in whole {
        put(u64::from_le_bytes(bytes));
    }
    if last.is_empty() {
        return;
    }
    put(match bytes.last_chunk() {
        Some(&eight) => u64::from_le_bytes(eight) >> (64 - 8 * last.len()),
        None => (last.iter()).rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    });
}

/// Moves `length` bytes off `words`, in place of what `into` holds.
fn take_bytes(words: &mut &[u64], length: usize, into: &mut Vec<u8>) -> Option<()> {
    let taken = words.split_off(..length.div_ceil(8))?;
    into.clear();
    into.extend(taken.iter().flat_map(|word| word.to_le_bytes()));
    into.truncate(length);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::{Details, Number, RangeId, Record, RecordKind, Scratch};
    use crate::model::FieldValue;

    #[test]
    fn records_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut words, mut scratch) = (Vec::new(), Scratch::default());
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12)).map(|_| random.char(..)).collect();
            let payloads = [
                None,
                Some(Number::Unsigned(random.u64(..))),
                Some(Number::Signed(random.i64(..))),
                Some(Number::Float(random.f64())),
            ];
            let mut details = Details {
                range_id: RangeId(random.u64(..9)),
                parent: random.bool().then(|| RangeId(random.u64(..9))),
                split_id: random.bool().then(|| random.u64(..9)),
                ..Details::default()
            };
            for _ in 0..random.usize(..3) {
                details.fields.push("name", FieldValue::Text(&text));
            }
            let record = Record {
                kind: RecordKind::ALL[random.usize(..RecordKind::ALL.len())],
                subject: random.u32(..),
                id: random.bool().then(|| random.u64(..)),
                payload: payloads[random.usize(..4)],
                details: random.bool().then_some(&details),
                text: &text,
                is_long: false,
            };
            let ticks = random.u64(..);
            words.clear();
            record.encode(ticks, |word| words.push(word));
            assert_eq!(words.len() as u64, record.word_count());
            let parent = record.details.and_then(|it| it.parent);
            assert_eq!(Record::has_parent_in(&words), parent.is_some());
            let mut rest = &words[..];
            let decoded = Record::decode(&mut rest, &mut scratch);
            assert_eq!((decoded, rest), (Some((record, ticks)), &[][..]));
        }
    }
}
