//! JSON's strings and numbers, written so that Perfetto reads them back unchanged.

use std::io::Write;

use crate::model::{FieldValue, Number};
use crate::text::without_nul;

#[derive(Default)]
pub(crate) struct Json {
    pub(crate) bytes: Vec<u8>,
    /// The last time's whole milliseconds, and their digits, which the next time nearly always shares.
    millis: (u64, String),
}

impl Json {
    #[inline(always)]
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Characters beyond ASCII stay as they are: Perfetto refuses an escaped surrogate pair.
    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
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

    /// Begins a member of the object that is open.
    pub(crate) fn key(&mut self, name: &str) -> &mut Self {
        if !self.bytes.ends_with(b"{") {
            self.raw(b",");
        }
        self.string(name).raw(b":")
    }

    /// Adds a whole member.
    pub(crate) fn member(&mut self, name: &str, value: FieldValue<'_>) -> &mut Self {
        self.key(name);
        match value {
            FieldValue::Number(number) => self.number(number),
            FieldValue::Bool(true) => self.raw(b"true"),
            FieldValue::Bool(false) => self.raw(b"false"),
            FieldValue::Text(text) => self.string(text),
        }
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

    pub(crate) fn digits(&mut self, number: Number) -> &mut Self {
        let _ = match number {
            Number::Unsigned(value) => write!(self.bytes, "{value}"),
            Number::Signed(value) => write!(self.bytes, "{value}"),
            Number::Float(value) => write!(self.bytes, "{value:?}"),
        };
        self
    }

    /// Microseconds, to three places.
    pub(super) fn time(&mut self, nanos: u64) -> &mut Self {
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
