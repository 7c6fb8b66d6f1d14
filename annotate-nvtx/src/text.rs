//! Clients' strings, in NVTX's two widths.

use std::borrow::Cow;
use std::ffi::c_char;
use std::slice;

use annotate::__private::foreign::MAX_TEXT_BYTES;

/// The name of whatever has none, or has it in a payload.
pub(crate) const UNNAMED: &str = "(unnamed)";

/// Longer than the limit by a character, so that the runtime sees the cut and reports it.
const MAX_READ: usize = MAX_TEXT_BYTES + size_of::<char>();

/// A string that a client has passed. Only a client makes one, and NVTX has it promise that the
/// pointer is null, or leads to a string that ends in a zero and lasts for the call.
pub(crate) trait Text: Copy {
    /// Null is empty, and whatever is not Unicode becomes U+FFFD.
    fn read(&self) -> Cow<'_, str>;
}

/// UTF-8, for the functions whose names end in `A`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Narrow(*const c_char);

/// UTF-32, for those whose names end in `W`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Wide(*const u32);

impl Text for Narrow {
    #[inline]
    fn read(&self) -> Cow<'_, str> {
        if self.0.is_null() {
            return Cow::Borrowed("");
        }
        // SAFETY: it reads no further than the string's zero.
        let length = unsafe { libc::strnlen(self.0, MAX_READ) };
        // SAFETY: those bytes are the string's.
        let bytes = unsafe { slice::from_raw_parts(self.0.cast(), length) };
        // The test alone is several times quicker than the lossy conversion.
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
    }
}

impl Text for Wide {
    fn read(&self) -> Cow<'_, str> {
        if self.0.is_null() {
            return Cow::Borrowed("");
        }
        (0..MAX_READ)
            // SAFETY: no unit is read after the string's zero.
            .map(|at| unsafe { self.0.wrapping_add(at).read_unaligned() })
            .take_while(|&unit| unit != 0)
            .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect()
    }
}
