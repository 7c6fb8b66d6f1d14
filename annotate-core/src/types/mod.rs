//! What the API, the runtime and its empty twin all use.

#[allow(dead_code, reason = "without the runtime, nothing reads an event")]
pub(crate) mod event;
pub(crate) mod intern;
pub(crate) mod name;
pub(crate) mod text;
