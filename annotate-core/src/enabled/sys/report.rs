//! The library's own lines on stderr.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use annotate_trace::text::printable;

use super::os;
use super::own_vec::OwnText;

static LOGGING: AtomicBool = AtomicBool::new(false);

pub(crate) fn start_logging() {
    LOGGING.store(true, Ordering::Relaxed);
}

/// One line about something that is set up wrongly, or was lost.
#[cold]
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    let (mut text, mut line) = (OwnText::new(), OwnText::new());
    let _ = write!(text, "annotate: {message}");
    for character in text.chars() {
        let _ = line.write_char(printable(character));
    }
    line.push_str("\n");
    os::write_stderr(&line);
}

/// One line for `ANNOTATE_LOG`.
#[inline]
pub(crate) fn log(message: fmt::Arguments<'_>) {
    if is_logging() {
        warn(message);
    }
}

pub(crate) fn is_logging() -> bool {
    LOGGING.load(Ordering::Relaxed)
}

/// A warning that is given the first time only.
pub(crate) struct Once(AtomicBool);

impl Once {
    pub(crate) const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[cold]
    pub(crate) fn warn(&self, message: fmt::Arguments<'_>) {
        // The load spares later calls a write to shared memory.
        if !self.0.load(Ordering::Relaxed) && !self.0.swap(true, Ordering::Relaxed) {
            warn(message);
        }
    }
}
