//! The little of protobuf's wire format that a writer needs.

use crate::text::without_nul;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

/// A message's fields, encoded.
#[derive(Default)]
pub(super) struct Message {
    pub(super) bytes: Vec<u8>,
}

impl Message {
    pub(super) fn uint(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | VARINT).varint(value)
    }

    pub(super) fn double(&mut self, field: u64, value: f64) -> &mut Self {
        self.fixed(field, value.to_bits())
    }

    pub(super) fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | FIXED_64).raw(&value.to_le_bytes())
    }

    pub(super) fn string(&mut self, field: u64, text: &str) -> &mut Self {
        let text = without_nul(text);
        self.varint(field << 3 | LENGTH_DELIMITED)
            .varint(text.len() as u64)
            .raw(text.as_bytes())
    }

    #[inline(always)]
    pub(super) fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        // Nearly every length fits the one byte that is left for it.
        let start = self
            .varint(field << 3 | LENGTH_DELIMITED)
            .varint(0)
            .bytes
            .len();
        fill(self);
        match self.bytes.len() - start {
            length @ ..0x80 => self.bytes[start - 1] = length as u8,
            length => self.widen_length(start - 1, length),
        }
        self
    }

    #[cold]
    fn widen_length(&mut self, at: usize, length: usize) {
        let body = self.bytes.split_off(at + 1);
        self.bytes.pop();
        self.varint(length as u64).raw(&body);
    }

    #[inline(always)]
    pub(super) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    #[inline(never)]
    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
        self
    }
}

/// A few encoded fields that are copied often. One copy of fixed size is cheaper than a call.
#[derive(Clone, Copy, Default)]
pub(super) struct Snippet {
    bytes: [u8; 16],
    length: u8,
}

impl Snippet {
    /// `None` if what `fill` writes is too long.
    pub(super) fn new(fill: impl FnOnce(&mut Message)) -> Option<Self> {
        let (mut message, mut bytes) = (Message::default(), [0; 16]);
        fill(&mut message);
        let length = message.bytes.len();
        bytes.get_mut(..length)?.copy_from_slice(&message.bytes);
        Some(Self {
            bytes,
            length: length as u8,
        })
    }
}

impl Message {
    pub(super) fn snippet(&mut self, snippet: &Snippet) -> &mut Self {
        self.raw(&snippet.bytes[..snippet.length.into()])
    }

    /// Writes the nested message `field`, made of the number `first` and two snippets. Both field
    /// numbers are below 16.
    #[inline(always)]
    pub(super) fn short_nested(&mut self, field: u64, first: (u64, u64), rest: [&Snippet; 2]) {
        // The remainders below change no offset: they let the compiler leave out its checks.
        const ROOM: usize = 48;
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; ROOM]);
        let Some(window) = self.bytes.last_chunk_mut::<ROOM>() else {
            return;
        };
        window[0] = (field << 3 | LENGTH_DELIMITED) as u8;
        window[2] = (first.0 << 3 | VARINT) as u8;
        let (mut end, mut value) = (3, first.1);
        while value >= 0x80 {
            window[end % 16] = value as u8 | 0x80;
            (end, value) = (end + 1, value >> 7);
        }
        window[end % 16] = value as u8;
        end += 1;
        for snippet in rest {
            window[end % 32..][..16].copy_from_slice(&snippet.bytes);
            end += usize::from(snippet.length);
        }
        window[1] = (end - 2) as u8;
        self.bytes.truncate(start + end);
    }
}

#[cfg(test)]
mod tests {
    use super::{Message, Snippet};

    #[test]
    fn the_short_way_gives_the_same_bytes() {
        let (text, number) = ("x".repeat(14), 300);
        let first = Snippet::new(|fields| _ = fields.string(2, &text)).unwrap();
        let second = Snippet::new(|fields| _ = fields.uint(3, number)).unwrap();
        let (mut short, mut long) = (Message::default(), Message::default());
        for value in (0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit]) {
            short.short_nested(1, (8, value), [&first, &second]);
            long.nested(1, |fields| {
                _ = fields.uint(8, value).string(2, &text).uint(3, number)
            });
        }
        assert_eq!(short.bytes, long.bytes);
        assert!(Snippet::new(|fields| _ = fields.string(2, &"x".repeat(15))).is_none());
    }

    #[test]
    fn long_messages_get_long_lengths() {
        let mut message = Message::default();
        message.uint(34, 300).nested(1, |inner| {
            inner.string(2, &"x".repeat(200));
        });
        let start = [
            0x90, 0x02, 0xac, 0x02, 0x0a, 0xcb, 0x01, 0x12, 0xc8, 0x01, b'x',
        ];
        assert_eq!(message.bytes[..start.len()], start);
        assert_eq!(message.bytes.len(), 210);
    }
}
