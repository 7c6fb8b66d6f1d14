//! The little of protobuf's wire format that a writer needs.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

/// A message's fields, encoded.
#[derive(Default)]
pub(super) struct Message {
    pub(super) bytes: Vec<u8>,
}

impl Message {
    #[inline(always)]
    pub(super) fn uint(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | VARINT).varint(value)
    }

    pub(super) fn double(&mut self, field: u64, value: f64) -> &mut Self {
        self.varint(field << 3 | FIXED_64).raw(&value.to_le_bytes())
    }

    pub(super) fn string(&mut self, field: u64, text: &str) -> &mut Self {
        self.varint(field << 3 | LENGTH_DELIMITED)
            .varint(text.len() as u64)
            .raw(text.as_bytes())
    }

    #[inline(always)]
    pub(super) fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        // Nearly every length fits the one byte that is left for it.
        self.varint(field << 3 | LENGTH_DELIMITED).raw(&[0]);
        let start = self.bytes.len();
        fill(self);
        match self.bytes.len() - start {
            length @ ..0x80 => self.bytes[start - 1] = length as u8,
            length => self.widen_length(start - 1, length),
        }
        self
    }

    #[cold]
    fn widen_length(&mut self, at: usize, length: usize) {
        let mut prefix = Self::default();
        prefix.varint(length as u64);
        self.bytes.splice(at..=at, prefix.bytes);
    }

    #[inline(always)]
    pub(super) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::Message;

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
