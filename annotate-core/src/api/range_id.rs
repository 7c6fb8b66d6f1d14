//! Naming a range: as a parent, or to give it more fields.

use crate::implementation;

/// Stands for one range, in the key `parent` and in [`record!`](crate::record).
///
/// It comes from the key `bind`, from [`current`], or from [`Scope::id`](crate::Scope::id) and
/// [`Range::id`](crate::Range::id). It may go to any thread, and outlive its range. The id of a
/// range that is not heard is *empty*, and so is the default.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RangeId(pub(super) implementation::RangeId);

impl RangeId {
    #[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
    pub(super) const EMPTY: Self = Self(implementation::RangeId::NONE);

    /// Whether it stands for no range. Use it to skip work that only a `record!` needs.
    #[inline]
    #[must_use]
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

super::opaque_debug!(RangeId);

/// The newest heard push/pop range on this thread, in any domain. Empty if there is none.
///
/// A poll stands for its future, and an `async fn` without `polls` is never current. So use this
/// for `parent`, and the key `bind` for [`record!`](crate::record).
///
/// ```
/// #[annotate::annotate]
/// fn render(tiles: &[u32]) {
///     let here = annotate::current();
///     std::thread::scope(|threads| {
///         for tile in tiles {
///             threads.spawn(move || annotate::scope!("tile", parent = here, fields(tile) => ()));
///         }
///     });
/// }
///
/// render(&[1, 2]);
/// ```
#[inline]
#[must_use]
pub fn current() -> RangeId {
    RangeId(implementation::current())
}
