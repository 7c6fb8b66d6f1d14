//! What the macros' expansions name.

pub use core::any::type_name;
pub use core::option::Option::Some;
pub use core::{file, line, module_path};

pub use annotate_macros::provisional;

pub use crate::name::Name;
pub use crate::output::ReturnType;
pub use crate::runtime::{CaptureGuard, Guard, Keys, Polls, Site, Span, call, capture, inherited};

/// Wraps the range of a `start!` in its public type.
#[inline]
pub fn range(range: Span) -> crate::Range {
    crate::Range::new(range)
}

/// Has the compiler check keys that are never evaluated.
pub fn check_keys(_: impl FnOnce(&mut Keys)) {}
