//! What a thread notes of one event, as 64-bit words.
//!
//! A record is a header, the clock's ticks, and then only what it needs: an id, a payload, the id
//! of a split and text, in that order. The two ends of a range with a static name are two words each.
//!
//! | Header bits | |
//! |---|---|
//! | 0..8 | the kind |
//! | 8 | whether there is an id |
//! | 9..11 | the payload's type, or 0 |
//! | 11 | whether it continues a range that was split |
//! | 12..16 | free |
//! | 16..32 | bytes of text |
//! | 32..64 | the subject |

use crate::model::Number;

const HAS_ID: u64 = 1 << 8;
const PAYLOAD_TYPE_SHIFT: u32 = 9;
const CONTINUES: u64 = 1 << 11;
const TEXT_BYTES_SHIFT: u32 = 16;
const SUBJECT_SHIFT: u32 = 32;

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
    /// An instant.
    Mark,
    /// A counter's sample.
    Counter,
    /// Another thread writes the buffer from here on.
    ThreadBegan,
    /// The thread has a new name.
    ThreadRenamed,
    /// A pop that ends only a part of its range.
    Split,
}

impl RecordKind {
    /// By their numbers in a header.
    const ALL: [Self; 9] = [
        Self::Push,
        Self::Pop,
        Self::Start,
        Self::End,
        Self::Mark,
        Self::Counter,
        Self::ThreadBegan,
        Self::ThreadRenamed,
        Self::Split,
    ];
}

/// One record, without its ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// What it tells of.
    pub kind: RecordKind,
    /// A label's id, or for a pop a domain's.
    pub subject: u32,
    /// What pairs an end with its start or a split with the next part, or the system's id of a thread.
    pub id: Option<u64>,
    /// The event's payload, or the counter's sample.
    pub payload: Option<Number>,
    /// The id of the split after which this range goes on.
    pub continues: Option<u64>,
    /// A dynamic name, or a thread's name. At most [`MAX_TEXT_BYTES`](Self::MAX_TEXT_BYTES).
    pub text: &'a str,
}

impl<'a> Record<'a> {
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
            continues: None,
            text: "",
        }
    }

    /// How many words [`encode`](Self::encode) gives.
    #[inline]
    pub fn word_count(&self) -> u64 {
        let numbers = u64::from(self.id.is_some())
            + u64::from(self.payload.is_some())
            + u64::from(self.continues.is_some());
        2 + numbers + self.text.len().div_ceil(8) as u64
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
            | self.continues.map_or(0, |_| CONTINUES)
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
        if let Some(split_id) = self.continues {
            put(split_id);
        }
        let (whole, last) = self.text.as_bytes().as_chunks();
        for &bytes in whole {
            put(u64::from_le_bytes(bytes));
        }
        if !last.is_empty() {
            put(last
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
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

    /// Takes the first record off `words`, with its ticks. Its text is put in `scratch`.
    #[inline]
    pub(crate) fn decode(words: &mut &[u64], scratch: &'a mut Vec<u8>) -> Option<(Self, u64)> {
        let (&[header, ticks], rest) = words.split_first_chunk()?;
        *words = rest;
        let kind = *RecordKind::ALL.get(usize::from(header as u8))?;
        let mut record = Self::new(kind, (header >> SUBJECT_SHIFT) as u32);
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
        if header & CONTINUES != 0 {
            record.continues = Some(next()?);
        }
        let length = usize::from((header >> TEXT_BYTES_SHIFT) as u16);
        let text = words.split_off(..length.div_ceil(8))?;
        scratch.clear();
        scratch.extend(text.iter().flat_map(|word| word.to_le_bytes()));
        record.text = str::from_utf8(scratch.get(..length)?).ok()?;
        Some((record, ticks))
    }
}

#[cfg(test)]
mod tests {
    use super::{Number, Record, RecordKind};

    #[test]
    fn records_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut words, mut scratch) = (Vec::new(), Vec::new());
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12)).map(|_| random.char(..)).collect();
            let payloads = [
                None,
                Some(Number::Unsigned(random.u64(..))),
                Some(Number::Signed(random.i64(..))),
                Some(Number::Float(random.f64())),
            ];
            let record = Record {
                kind: RecordKind::ALL[random.usize(..RecordKind::ALL.len())],
                subject: random.u32(..),
                id: random.bool().then(|| random.u64(..)),
                payload: payloads[random.usize(..4)],
                continues: random.bool().then(|| random.u64(..)),
                text: &text,
            };
            let ticks = random.u64(..);
            words.clear();
            record.encode(ticks, |word| words.push(word));
            assert_eq!(words.len() as u64, record.word_count());
            let mut rest = &words[..];
            let decoded = Record::decode(&mut rest, &mut scratch);
            assert_eq!((decoded, rest), (Some((record, ticks)), &[][..]));
        }
    }
}
