//! What every value goes through before it is parsed, and the words that all variables share.

use std::ffi::{OsStr, OsString};
use std::io;

use crate::enabled::sys::os;

/// Takes off the blanks, line ends and quotes that a `.env` file or `cmd.exe` leaves round a value.
pub(crate) fn unwrapped(value: &OsStr) -> OsString {
    let bytes = match value.as_encoded_bytes().trim_ascii() {
        // In `"a","b"` the first and last quotes are no pair.
        [first @ (b'"' | b'\''), inner @ .., last] if first == last && !inner.contains(first) => {
            inner.trim_ascii()
        }
        bytes => bytes,
    };
    os::path_from_bytes(bytes)
}

/// What a yes-or-no value says, if it is one.
pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" | "none" => Some(false),
        _ => None,
    }
}

/// The error for a value that the program gave.
pub(crate) fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
