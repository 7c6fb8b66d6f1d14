//! The library's own lines on stderr.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os;

static LOGGING: AtomicBool = AtomicBool::new(false);

pub(crate) fn start_logging() {
    LOGGING.store(true, Ordering::Relaxed);
}

/// One line about something that is set up wrongly, or was lost.
#[cold]
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    let mut text = String::new();
    let _ = text.write_fmt(message);
    let text: String = text.chars().map(printable).collect();
    os::write_stderr(&format!("annotate: {text}\n"));
}

/// One line for `ANNOTATE_LOG`.
#[inline]
pub(crate) fn log(message: fmt::Arguments<'_>) {
    if LOGGING.load(Ordering::Relaxed) {
        warn(message);
    }
}

/// A warning that is given the first time only.
pub(crate) struct Once(AtomicBool);

impl Once {
    pub(crate) const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[cold]
    pub(crate) fn warn(&self, message: fmt::Arguments<'_>) {
        if !self.0.swap(true, Ordering::Relaxed) {
            warn(message);
        }
    }
}

/// A visible stand-in for a character that would act on a terminal, such as `␛` for escape.
pub(crate) fn printable(character: char) -> char {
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
