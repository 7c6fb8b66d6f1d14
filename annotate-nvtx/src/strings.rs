//! Registered strings. Equal texts share a handle, since some clients register at every call.

use std::sync::atomic::{AtomicUsize, Ordering};

use annotate::__private::foreign::{OTHER, Warning};

use crate::table::{Table, hash_of};

const MAX_STRINGS: usize = 1 << 18;
const MAX_MEBIBYTES: usize = 16;

static STRINGS: Table<Box<str>, { 2 * MAX_STRINGS }> = Table::new();

/// `nvtxStringHandle_t`: a slot of the table, plus one.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct StringHandle(pub(crate) usize);

impl StringHandle {
    pub(crate) const NONE: Self = Self(0);
    const BEYOND_LIMIT: Self = Self(2 * MAX_STRINGS + 1);

    pub(crate) fn register(text: &str) -> Self {
        static BYTES: AtomicUsize = AtomicUsize::new(0);
        static FULL: Warning = Warning::new();

        let keep = || {
            let with_text =
                |bytes| Some(bytes + text.len()).filter(|&it| it <= MAX_MEBIBYTES << 20);
            let counted = BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with_text);
            counted.is_ok().then(|| text.into())
        };
        let found = STRINGS.find_or_add(hash_of(text), |kept| **kept == *text, keep);
        let Some((slot, _)) = found else {
            FULL.warn(format_args!(
                "more than {MAX_STRINGS} registered NVTX strings, or {MAX_MEBIBYTES} MiB of them: further ones are called {OTHER:?}"
            ));
            return Self::BEYOND_LIMIT;
        };
        Self(slot + 1)
    }

    /// `None` for a handle that was never given out, and for an empty text.
    #[inline]
    pub(crate) fn text(self) -> Option<&'static str> {
        match STRINGS.at(self.0.wrapping_sub(1)) {
            Some(text) => (!text.is_empty()).then_some(text),
            None => (self == Self::BEYOND_LIMIT).then_some(OTHER),
        }
    }
}
