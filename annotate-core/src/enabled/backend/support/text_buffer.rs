//! A thread's room for the text of one event, so that fields of any length need no allocation.

use std::ffi::CStr;
use std::mem;
use std::ops::{Deref, DerefMut};

use crate::enabled::sys::local::{Local, here};

thread_local! {
    static BUFFER: Local<String> = const { Local::new(String::new()) };
}

/// The thread's buffer, on loan. A call that re-enters meanwhile gets a new one.
pub(crate) struct TextBuffer(String);

impl TextBuffer {
    /// It is empty.
    pub(crate) fn borrow() -> Self {
        let mut text = here(&BUFFER).take();
        text.clear();
        Self(text)
    }

    /// Ends a text that holds no NUL, and lends it as a C string.
    pub(crate) fn as_c_text(&mut self) -> &CStr {
        self.push('\0');
        CStr::from_bytes_until_nul(self.as_bytes()).unwrap_or_default()
    }
}

impl Deref for TextBuffer {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

impl DerefMut for TextBuffer {
    fn deref_mut(&mut self) -> &mut String {
        &mut self.0
    }
}

impl Drop for TextBuffer {
    fn drop(&mut self) {
        here(&BUFFER).with(|kept| mem::swap(kept, &mut self.0));
    }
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
