//! What the macros' expansions name.

pub use core::any::type_name;
pub use core::option::Option::Some;
pub use core::{file, line, module_path};

pub use annotate_macros::{call, inherited};

pub use crate::name::Name;
pub use crate::output::Output;
pub use crate::runtime::{CaptureGuard, Guard, Keys, Polls, Site, Span, capture};

/// Has the compiler check keys that are never evaluated.
pub fn check_keys(_: impl FnOnce(&mut Keys)) {}
