//! What the macros' expansions name. It is not public API, and changes without notice.

pub use core::any::type_name;
pub use core::option::Option::Some;
pub use core::{file, line, module_path};

pub use super::formatted::{Formatted, OtherFormatted};
pub use annotate_macros::provisional;

use super::range::Range;
use super::range_id::RangeId;
pub use super::return_type::ReturnType;
use super::wrapped::Wrapped;
use crate::implementation;
/// For `annotate-nvtx`, which is never built without the runtime.
#[cfg(all(
    feature = "runtime",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
))]
pub use crate::implementation::foreign;
pub use crate::implementation::{
    CaptureGuard, Guard, Keys, LazyPolls, Polls, Site, StartEndRange, call, capture, inherited,
};
pub use crate::types::name::Name;

/// Wraps the range of a `start!` in its public type.
#[inline]
pub fn range(range: StartEndRange) -> Range {
    Range { range }
}

/// Has the compiler check keys that are never evaluated.
pub fn check_keys(_: impl FnOnce(&mut Keys)) {}

/// Pairs the ranges of a `wrap!` with its value.
#[inline]
pub fn wrapped<T>(ranges: LazyPolls, value: T) -> Wrapped<T> {
    Wrapped::new(ranges, value)
}

/// The key `parent`.
#[inline]
pub fn parent(keys: &mut Keys, parent: RangeId) {
    keys.set_parent(parent.0);
}

/// `record!`.
#[inline]
pub fn record(range: RangeId, fields: impl FnOnce(&mut Keys)) {
    implementation::record(range.0, fields);
}

/// The key `bind`, on a function that is not async.
#[inline]
pub fn id_of_scope(range: &Guard) -> RangeId {
    RangeId(range.id())
}

/// The key `bind`, on an async function.
#[inline]
pub fn id_of_start(range: &StartEndRange) -> RangeId {
    RangeId(range.id())
}

/// The key `bind`, with `polls`.
#[inline]
pub fn id_of_polls(range: &Polls) -> RangeId {
    RangeId(range.id())
}
