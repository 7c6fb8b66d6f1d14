//! Names fitted to what a tool keeps. It drops any other event without a word.

use std::ffi::CStr;

use annotate_trace::text::printable;

const LONGEST: usize = 1023;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    bytes: usize,
    /// Only letters, digits and `_`. Any other character becomes `_`.
    words_only: bool,
    /// Text that is empty, or that a spreadsheet would take for a formula, gets a leading `_`.
    guards_start: bool,
}

impl Limits {
    pub(super) const MSPROF: Self = Self {
        bytes: 155,
        words_only: false,
        guards_start: true,
    };
    pub(super) const MSPTI: Self = Self {
        bytes: 254,
        words_only: false,
        guards_start: false,
    };
    pub(super) const MSPROF_OP: Self = Self {
        bytes: LONGEST,
        words_only: true,
        guards_start: true,
    };
    pub(super) const DOMAIN: Self = Self {
        words_only: true,
        ..Self::MSPROF
    };

    /// Lends `parts`, joined and fitted, as a C string.
    pub(super) fn fit<R>(self, parts: &[&str], call: impl FnOnce(&CStr) -> R) -> R {
        let mut characters = (parts.iter().flat_map(|part| part.chars()))
            .map(|character| match character {
                _ if self.words_only && !character.is_ascii_alphanumeric() => '_',
                '\0' => printable(character),
                _ => character,
            })
            .peekable();
        let is_refused = matches!(characters.peek(), None | Some('=' | '+' | '-' | '@'));
        let guard = (self.guards_start && is_refused).then_some('_');

        let mut buffer = [0; LONGEST + 1];
        let mut length = 0;
        for character in guard.into_iter().chain(characters) {
            if length + character.len_utf8() > self.bytes {
                break;
            }
            length += character.encode_utf8(&mut buffer[length..]).len();
        }
        call(CStr::from_bytes_until_nul(&buffer).unwrap_or_default())
    }
}
