//! A shared library with its own copy of `annotate`, which does as it is told.

mod commands;

use std::ffi::{CStr, c_char};

/// # Safety
///
/// `command` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn obey(command: *const c_char) {
    // SAFETY: the caller vouches for it.
    commands::obey(unsafe { CStr::from_ptr(command) }.to_str().unwrap());
}
