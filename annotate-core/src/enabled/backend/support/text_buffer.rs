//! A thread's room for the text of one event, so that fields of any length need no allocation.

use std::ffi::CStr;

use crate::enabled::sys::local::Local;

thread_local! {
    static BUFFER: Local<String> = const { Local::new(String::new()) };
}

/// Lends the buffer, empty.
pub(crate) fn with_buffer<R>(work: impl FnOnce(&mut String) -> R) -> R {
    BUFFER.with(|buffer| {
        buffer.with(|buffer| {
            buffer.clear();
            work(buffer)
        })
    })
}

/// For the `thread_ended` of each backend that uses the buffer.
pub(crate) fn free() {
    BUFFER.with(Local::take);
}

/// Appends `text`. A NUL, which would end a C string early, becomes `␀`.
pub(crate) fn push_without_nul(buffer: &mut String, text: &str) {
    for (index, piece) in text.split('\0').enumerate() {
        if index > 0 {
            buffer.push('␀');
        }
        buffer.push_str(piece);
    }
}

/// Ends a text that holds no NUL, and lends it as a C string.
pub(crate) fn as_c_text(buffer: &mut String) -> &CStr {
    buffer.push('\0');
    CStr::from_bytes_until_nul(buffer.as_bytes()).unwrap_or_default()
}
