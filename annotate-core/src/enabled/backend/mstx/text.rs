//! Names and fields, fitted to what a tool keeps. It drops any other event without a word.

use std::ffi::CStr;

use crate::enabled::backend::Fields;
use crate::enabled::backend::support::field_text::push_field;
use crate::enabled::backend::support::text_buffer::TextBuffer;
use annotate_trace::text::printable;

const LONGEST: usize = 1023;

/// What one of msprof's records holds.
const MSPROF_PIECE: usize = 155;

/// Ends a text from which fields or a value are missing.
pub(super) const LEFT_OUT: &str = " …";

/// A text that is within some [`Limits`]. Zeroes follow it.
pub(super) struct Fitted([u8; LONGEST + 1]);

impl Fitted {
    pub(super) fn as_c_text(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    bytes: usize,
    /// The tool cuts a text into pieces of this size. A character that lies across two is no UTF-8
    /// in either, and ends the parsing of the whole profile.
    piece: usize,
    /// Only letters, digits and `_`. Any other character becomes `_`.
    words_only: bool,
    /// Text that is empty, or that a spreadsheet would take for a formula, gets a leading `_`.
    guards_start: bool,
}

impl Limits {
    /// From CANN 9.1 on.
    pub(super) const MSPROF: Self = Self {
        bytes: LONGEST,
        piece: MSPROF_PIECE,
        words_only: false,
        guards_start: true,
    };
    /// These also suit MSPTI, and a tool that is not known.
    pub(super) const OLD_MSPROF: Self = Self {
        bytes: MSPROF_PIECE,
        ..Self::MSPROF
    };
    pub(super) const MSPTI: Self = Self {
        bytes: 254,
        piece: LONGEST,
        words_only: false,
        guards_start: false,
    };
    pub(super) const MSPROF_OR_MSPTI: Self = Self {
        bytes: Self::MSPTI.bytes,
        ..Self::MSPROF
    };
    pub(super) const MSPROF_OP: Self = Self {
        bytes: LONGEST,
        piece: LONGEST,
        words_only: true,
        guards_start: true,
    };
    /// CANN makes each domain in both msprof and MSPTI.
    pub(super) const DOMAIN: Self = Self {
        guards_start: true,
        ..Self::MSPTI
    };
    /// What MSTX's manual allows, which neither tool insists on.
    pub(super) const STRICT_DOMAIN: Self = Self {
        words_only: true,
        ..Self::OLD_MSPROF
    };

    /// `parts`, joined and fitted.
    pub(super) fn fit(self, parts: &[&str]) -> Fitted {
        let (mut fitted, mut length) = (Fitted([0; LONGEST + 1]), 0_usize);
        let mut push = |character: char| {
            let (start, end) = (length, length + character.len_utf8());
            let fits = end <= self.bytes && end <= (start + 1).next_multiple_of(self.piece);
            if fits {
                character.encode_utf8(&mut fitted.0[start..]);
                length = end;
            }
            fits
        };
        let allowed = |character: char| match character {
            _ if self.words_only && !character.is_ascii_alphanumeric() => '_',
            '\0' => printable(character),
            _ => character,
        };
        let mut characters = parts.iter().flat_map(|part| part.chars()).map(allowed);
        let mut next = characters.next();
        if self.guards_start && matches!(next, None | Some('=' | '+' | '-' | '@')) {
            push('_');
        }
        while next.is_some_and(&mut push) {
            next = characters.next();
        }
        fitted
    }

    /// The same, with the fields after the name. A field is never cut, as it would read as another
    /// value. `msprof op`, which takes only words, gets none: it selects ranges by their whole text.
    pub(super) fn fit_with_fields(self, name: &[&str], fields: &Fields) -> TextBuffer {
        let mut text = TextBuffer::borrow();
        text.push_str(&self.fit(name).as_c_text().to_string_lossy());
        let name_bytes = text.len();
        if !self.words_only && !self.push_those_that_fit(&mut text, fields, self.bytes) {
            text.truncate(name_bytes);
            self.push_those_that_fit(&mut text, fields, self.bytes - LEFT_OUT.len());
            self.push_if_it_fits(&mut text, self.bytes, |text| text.push_str(LEFT_OUT));
        }
        text
    }

    /// Appends each field that keeps `text` within `bytes`, and returns whether all did.
    fn push_those_that_fit(self, text: &mut String, fields: &Fields, bytes: usize) -> bool {
        let mut all_fit = true;
        for (name, value) in fields.iter() {
            all_fit &= self.push_if_it_fits(text, bytes, |text| push_field(text, name, value));
        }
        all_fit
    }

    fn push_if_it_fits(
        self,
        text: &mut String,
        bytes: usize,
        push: impl FnOnce(&mut String),
    ) -> bool {
        let before = text.len();
        push(text);
        let mut cuts = (0..text.len()).step_by(self.piece);
        let fits = text.len() <= bytes && cuts.all(|cut| text.is_char_boundary(cut));
        if !fits {
            text.truncate(before);
        }
        fits
    }
}
