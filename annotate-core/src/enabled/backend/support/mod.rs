//! What several vendors' backends need.

pub(super) mod c_text;
pub(super) mod field_text;
#[cfg(target_os = "linux")]
pub(super) mod late_start;
pub(super) mod library;
#[cfg(target_os = "linux")]
pub(super) mod plain_text;
#[cfg(target_os = "linux")]
pub(super) mod single_stack;
pub(super) mod text_buffer;
pub(super) mod unheard;
