//! An event as words in a buffer.
//!
//! A record is a header, the clock's ticks, and then only what it needs: a ticket, a payload and
//! text, in that order. The two ends of a range with a static name are two words each.
//!
//! | Header bits | |
//! |---|---|
//! | 0..3 | the kind |
//! | 3 | whether there is a ticket |
//! | 4..6 | the payload's type, or 0 |
//! | 8..32 | bytes of text |
//! | 32..64 | the subject |

use crate::event::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Push,
    /// Its subject is a domain's number. Others' is a label's.
    Pop,
    Start,
    End,
    Mark,
    Counter,
    /// The buffer has a new owner. The ticket is the thread's id, and the text its name.
    ThreadBegan,
    ThreadRenamed,
}

const HAS_TICKET: u64 = 1 << 3;
const EXTRAS: u64 = 0xffff_fff8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Record<'a> {
    pub(super) kind: Kind,
    pub(super) subject: u32,
    pub(super) ticket: Option<u64>,
    pub(super) payload: Option<Number>,
    pub(super) text: &'a str,
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn new(kind: Kind, subject: u32) -> Self {
        Self {
            kind,
            subject,
            ticket: None,
            payload: None,
            text: "",
        }
    }

    #[inline]
    pub(super) fn word_count(&self) -> u64 {
        let numbers = u64::from(self.ticket.is_some()) + u64::from(self.payload.is_some());
        2 + numbers + self.text.len().div_ceil(8) as u64
    }

    #[inline(always)]
    pub(super) fn encode(&self, ticks: u64, mut put: impl FnMut(u64)) {
        let (payload_type, payload) = match self.payload {
            None => (0, None),
            Some(Number::Unsigned(value)) => (1, Some(value)),
            Some(Number::Signed(value)) => (2, Some(value.cast_unsigned())),
            Some(Number::Float(value)) => (3, Some(value.to_bits())),
        };
        let header = self.kind as u64
            | self.ticket.map_or(0, |_| HAS_TICKET)
            | payload_type << 4
            | (self.text.len() as u64) << 8
            | u64::from(self.subject) << 32;
        put(header);
        put(ticks);
        if let Some(ticket) = self.ticket {
            put(ticket);
        }
        if let Some(payload) = payload {
            put(payload);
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

    /// Takes the first record off `words`, with its ticks, if it is two words and no more.
    #[inline(always)]
    pub(super) fn decode_bare(words: &mut &[u64]) -> Option<(Self, u64)> {
        let (&[header, ticks], rest) = words.split_first_chunk()?;
        (header & EXTRAS == 0).then(|| {
            *words = rest;
            (Self::from_header(header), ticks)
        })
    }

    #[inline(always)]
    fn from_header(header: u64) -> Self {
        let kind = match header % 8 {
            0 => Kind::Push,
            1 => Kind::Pop,
            2 => Kind::Start,
            3 => Kind::End,
            4 => Kind::Mark,
            5 => Kind::Counter,
            6 => Kind::ThreadBegan,
            _ => Kind::ThreadRenamed,
        };
        Self::new(kind, (header >> 32) as u32)
    }

    /// Takes the first record off `words`, with its ticks. Its text is put in `scratch`.
    #[inline]
    pub(super) fn decode(words: &mut &[u64], scratch: &'a mut Vec<u8>) -> Option<(Self, u64)> {
        let (&[header, ticks], rest) = words.split_first_chunk()?;
        *words = rest;
        let mut record = Self::from_header(header);
        let mut next = || words.split_off_first().copied();
        if header & HAS_TICKET != 0 {
            record.ticket = next();
        }
        record.payload = match header >> 4 & 3 {
            0 => None,
            1 => Some(Number::Unsigned(next()?)),
            2 => Some(Number::Signed(next()?.cast_signed())),
            _ => Some(Number::Float(f64::from_bits(next()?))),
        };
        let length = header as u32 as usize >> 8;
        let text = words.split_off(..length.div_ceil(8))?;
        scratch.clear();
        scratch.extend(text.iter().flat_map(|word| word.to_le_bytes()));
        record.text = str::from_utf8(scratch.get(..length)?).ok()?;
        Some((record, ticks))
    }
}

#[cfg(test)]
mod tests {
    use super::{Number, Record};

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
                kind: Record::from_header(random.u64(..8)).kind,
                subject: random.u32(..),
                ticket: random.bool().then(|| random.u64(..)),
                payload: payloads[random.usize(..4)],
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
