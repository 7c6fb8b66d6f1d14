//! What the API, the runtime and its empty twin all use.

#![cfg_attr(
    any(target_os = "none", target_os = "cuda", target_os = "amdhsa"),
    allow(dead_code, reason = "the limits are for calls that need `std`")
)]

#[allow(dead_code, reason = "without the runtime, nothing reads an event")]
pub(crate) mod event;
#[allow(dead_code, reason = "without the runtime, nothing reads a field")]
pub(crate) mod field;
#[cfg_attr(
    any(target_os = "none", target_os = "cuda", target_os = "amdhsa"),
    path = "intern_no_std.rs"
)]
pub(crate) mod intern;
pub(crate) mod name;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
#[allow(dead_code, reason = "the recorder has its own")]
pub(crate) mod no_recording;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) mod recording;
pub(crate) mod text;
