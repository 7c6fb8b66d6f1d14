//! Finds the values of a JSON text as profilers write it, and decodes only those that are asked for.
//!
//! Like Perfetto, and unlike the JSON crates, it takes any bytes in a string, a backslash that escapes
//! nothing, and words such as `NaN`.

use std::borrow::Cow;

use serde_bytes::ByteBuf;

use crate::source::limits;

/// The bytes of one value, as they were written. They are empty for a member that is absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Json<'a>(pub(super) &'a [u8]);

impl<'a> Json<'a> {
    /// Without the quotes of a string: profilers write ids and times as numbers or as strings.
    #[inline]
    pub(super) fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., b'"'] => inside,
            b"null" => b"",
            other => other,
        }
    }

    pub(super) fn is_string(self) -> bool {
        self.0.starts_with(b"\"")
    }

    /// A string's text, or how any other value is written.
    #[inline]
    pub(super) fn text(self) -> Cow<'a, str> {
        let bytes = self.bare();
        match str::from_utf8(bytes) {
            Ok(text) if !bytes.contains(&b'\\') => text.into(),
            _ => self.decode().into(),
        }
    }

    /// A string whose escapes make no sense, such as a path of Windows, has none.
    fn decode(self) -> String {
        let unescaped = serde_json::from_slice::<ByteBuf>(self.0).ok();
        let unescaped = unescaped.as_ref().filter(|_| self.is_string());
        String::from_utf8_lossy(unescaped.map_or(self.bare(), |it| it)).into_owned()
    }

    pub(super) fn as_u64(self) -> Option<u64> {
        self.text().parse().ok()
    }

    /// A member of an object.
    pub(super) fn get(self, name: &str) -> Self {
        let mut found = Self::default();
        // What is no object has no members.
        _ = Scanner::new(self.0).members(|scanner, key| {
            let value = scanner.value()?;
            if key.bare() == name.as_bytes() {
                found = value;
            }
            Ok(())
        });
        found
    }
}

/// Why a scan stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    /// The bytes end before the value does.
    Incomplete,
    Expected(&'static str),
    TooDeep,
}

pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    /// How many of them it has passed.
    pub(super) at: usize,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            at: 0,
            depth: 0,
        }
    }

    /// The next byte that is not white space.
    #[inline]
    pub(super) fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Incomplete)? {
                byte if byte > b' ' || !byte.is_ascii_whitespace() => return Ok(byte),
                _ => self.at += 1,
            }
        }
    }

    #[inline(always)]
    pub(super) fn value(&mut self) -> Result<Json<'a>, Stop> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => self.pass_string()?,
            b'[' | b'{' => self.pass_nested(first)?,
            _ => self.pass_word()?,
        }
        Ok(Json(&self.bytes[start..self.at]))
    }

    /// Passes an object. `take_value` gets each key, and must pass its value.
    #[inline(always)]
    pub(super) fn members(
        &mut self,
        mut take_value: impl FnMut(&mut Self, Json<'a>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(b'{', "`{`")?;
        while self.peek()? != b'}' {
            let key = self.value()?;
            if !key.is_string() {
                return Err(Stop::Expected("a name in quotes"));
            }
            self.expect(b':', "`:`")?;
            take_value(self, key)?;
            if self.peek()? != b'}' {
                self.expect(b',', "`,` or `}`")?;
            }
        }
        self.at += 1;
        Ok(())
    }

    /// From the end of a member's value, passes the rest of its object. Returns what follows.
    pub(super) fn byte_after_members(&mut self) -> Result<u8, Stop> {
        while self.peek()? != b'}' {
            self.expect(b',', "`,` or `}`")?;
            self.value()?;
            self.expect(b':', "`:`")?;
            self.value()?;
        }
        self.at += 1;
        self.peek()
    }

    #[inline]
    fn expect(&mut self, byte: u8, in_words: &'static str) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(Stop::Expected(in_words));
        }
        self.at += 1;
        Ok(())
    }

    #[inline]
    fn pass_string(&mut self) -> Result<(), Stop> {
        let mut at = self.at + 1;
        loop {
            match self.bytes.get(at).ok_or(Stop::Incomplete)? {
                b'"' => break,
                b'\\' => at += 2,
                _ => at += 1,
            }
        }
        self.at = at + 1;
        Ok(())
    }

    /// A number, `true`, `NaN` and the like.
    #[inline]
    fn pass_word(&mut self) -> Result<(), Stop> {
        let is_after =
            |it: &u8| !matches!(it, b'0'..=b'9' | b'.' | b'-' | b'+' | b'a'..=b'z' | b'A'..=b'Z');
        match self.bytes[self.at..].iter().position(is_after) {
            None => return Err(Stop::Incomplete),
            Some(0) => return Err(Stop::Expected("a value")),
            Some(length) => self.at += length,
        }
        Ok(())
    }

    /// Counting brackets would not do: after a stray quote, that would take in the next events.
    fn pass_nested(&mut self, first: u8) -> Result<(), Stop> {
        self.depth += 1;
        if self.depth > limits::LEVELS.most {
            return Err(Stop::TooDeep);
        }
        if first == b'{' {
            self.members(|scanner, _| scanner.value().map(drop))?;
        } else {
            self.at += 1;
            while self.peek()? != b']' {
                self.value()?;
                if self.peek()? != b']' {
                    self.expect(b',', "`,` or `]`")?;
                }
            }
            self.at += 1;
        }
        self.depth -= 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Json, Scanner, Stop};

    #[test]
    fn any_string_has_a_text() {
        for (written, text) in [
            (&br#""a\"\u00e9\n\ud83d\ude00""#[..], "a\"é\n😀"),
            (br#""D:\new\work""#, r"D:\new\work"),
            (b"\"a\tb\\n\xff\"", "a\tb\n\u{fffd}"),
            (br#""\udc80""#, "\u{fffd}\u{fffd}\u{fffd}"),
            (b"null", ""),
            (b"17", "17"),
        ] {
            assert_eq!(Json(written).text(), text);
        }
    }

    #[test]
    fn every_beginning_of_a_value_is_incomplete() {
        let text = br#"{"a\"" : [1.5e-3, {}, [], NaN, "\\"], "b": {"c": null}}"#;
        for length in 0..text.len() {
            let stop = Scanner::new(&text[..length]).value().err();
            assert_eq!(stop, Some(Stop::Incomplete), "{length}");
        }
        assert_eq!(Scanner::new(text).value().unwrap().0, text);
        assert_eq!(Json(text).get("b").get("c").0, b"null");
    }
}
