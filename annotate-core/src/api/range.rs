//! The guards of open ranges.

use super::range_id::RangeId;
use crate::implementation::{Guard, StartEndRange};

/// An open push/pop range, from [`Domain::scope`](crate::Domain::scope).
///
/// Dropping it closes the range, and any of its domain that were left open above it. It belongs
/// to its thread, so it is not `Send`: across an `.await`, use a [`Range`].
#[must_use = "the range closes when this is dropped: bind it to a name such as `_range`"]
pub struct Scope {
    pub(super) guard: Guard,
}

impl Scope {
    /// The range's id. Empty if the range is not heard, or an older guard has closed it.
    #[inline]
    #[must_use]
    pub fn id(&self) -> RangeId {
        RangeId(self.guard.id())
    }
}

// Lints and borrow checking then treat the type alike with and without the runtime.
impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {}
}

/// An open start/end range, from `start!` or [`Domain::start`](crate::Domain::start).
///
/// It is on no thread's stack, and ends when it is dropped, on any thread.
#[must_use = "the range ends when this is dropped: bind it to a name such as `_range`"]
pub struct Range {
    pub(super) range: StartEndRange,
}

impl Range {
    /// The range's id. Empty if the range is not heard.
    #[inline]
    #[must_use]
    pub fn id(&self) -> RangeId {
        RangeId(self.range.id())
    }

    /// Ends the range now.
    #[inline]
    pub fn end(self) {}
}

// As for `Scope`.
impl Drop for Range {
    #[inline]
    fn drop(&mut self) {}
}

super::opaque_debug!(Scope, Range);
