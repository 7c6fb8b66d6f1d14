//! Users' text, made fit for each output.

use std::borrow::Cow;

/// A visible stand-in for a character that would act on a terminal, such as `␛` for escape.
pub fn printable(character: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match character {
        '\0'..' ' => char::from_u32(CONTROL_PICTURES + u32::from(character)).unwrap_or('?'),
        '\x7f' => '␡',
        // C1 controls, line separators, and overrides of the text's direction.
        '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => character,
    }
}

/// `text` with each character made [`printable`].
pub fn for_terminal(text: &str) -> String {
    text.chars().map(printable).collect()
}

/// `text` with `␀` for each NUL, at which Perfetto and C would stop reading.
pub fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') {
        text.replace('\0', "␀").into()
    } else {
        text.into()
    }
}

/// FNV-1a, which gives the same hash in every run and release.
#[inline]
pub fn stable_hash(text: &str) -> u64 {
    stable_hash_of_bytes(text.bytes())
}

/// The same for what need not be text.
#[inline]
pub fn stable_hash_of_bytes(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// With its ASCII letters in lower case. One copy serves all callers, as for the next.
#[inline(never)]
pub fn lower_case(text: &std::ffi::OsStr) -> String {
    text.to_string_lossy().to_ascii_lowercase()
}

/// As `str::contains`, each use of which adds a kilobyte to a program.
#[inline(never)]
pub fn contains(text: &str, part: &str) -> bool {
    (0..=text.len()).any(|at| text.as_bytes()[at..].starts_with(part.as_bytes()))
}

/// The longest start of `text` that fits in `limit` bytes and ends on a character.
pub fn cut(text: &str, limit: usize) -> &str {
    let mut ends = (0..=limit.min(text.len())).rev();
    ends.find_map(|end| text.get(..end)).unwrap_or_default()
}
