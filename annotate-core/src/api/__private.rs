//! What the macros' expansions name. It is not public API, and changes without notice.

pub use core::any::type_name;
pub use core::option::Option::Some;
pub use core::{file, line, module_path};

pub use super::formatted::{Formatted, OtherFormatted};
pub use annotate_macros::provisional;

use super::range::Range;
pub use super::return_type::ReturnType;
pub use crate::implementation::{
    CaptureGuard, Guard, Keys, Polls, Site, StartEndRange, call, capture, inherited,
};
pub use crate::types::name::Name;

/// Wraps the range of a `start!` in its public type.
#[inline]
pub fn range(range: StartEndRange) -> Range {
    Range::new(range)
}

/// Has the compiler check keys that are never evaluated.
pub fn check_keys(_: impl FnOnce(&mut Keys)) {}
