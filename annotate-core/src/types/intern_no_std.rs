//! `intern` for targets without `std`, which may have no heap or atomics. Nothing is kept there.

use core::marker::PhantomData;

/// A cell that stays empty.
pub(crate) struct AtomicRef<T: 'static>(PhantomData<&'static T>);

impl<T> AtomicRef<T> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData)
    }
}
