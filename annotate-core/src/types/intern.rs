//! Values that are made once and kept for good.
//!
//! Nothing here locks or waits, so a `fork` at any moment leaves it usable in the child.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A cell that is empty or holds a `&'static T`.
pub(crate) struct AtomicRef<T: 'static> {
    pointer: AtomicPtr<T>,
    holds: PhantomData<&'static T>,
}

impl<T> AtomicRef<T> {
    pub(crate) const fn new() -> Self {
        Self {
            pointer: AtomicPtr::new(ptr::null_mut()),
            holds: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: `replace` is the only writer. It stores a `&'static T`, with a release that
        // pairs with this acquire.
        unsafe { self.pointer.load(Ordering::Acquire).as_ref() }
    }

    /// Stores `new` if the cell still holds `old`, and returns whether it did.
    pub(crate) fn replace(&self, old: Option<&'static T>, new: &'static T) -> bool {
        let old = old.map_or(ptr::null(), ptr::from_ref).cast_mut();
        let new = ptr::from_ref(new).cast_mut();
        self.pointer
            .compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }

    /// Threads that race may each call `make`. All get the first one's value.
    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| self.init(make))
    }

    #[cold]
    fn init(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        let made = make();
        self.replace(None, made);
        self.get().unwrap_or(made)
    }
}

impl<T> fmt::Debug for AtomicRef<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pointer.fmt(formatter)
    }
}

/// A set of at most `N` values, each with a number that never changes.
pub(crate) struct InternTable<T: 'static, const N: usize>([AtomicRef<T>; N]);

impl<T, const N: usize> InternTable<T, N> {
    pub(crate) const fn new() -> Self {
        Self([const { AtomicRef::new() }; N])
    }

    /// Finds the value that `matches`, or makes it from its number. `None` when the table is full.
    ///
    /// The search begins at `hash`. With a constant there, numbers are consecutive.
    pub(crate) fn intern(
        &self,
        hash: usize,
        matches: impl Fn(&T) -> bool,
        make: impl Fn(usize) -> T,
    ) -> Option<&'static T> {
        (0..N)
            .map(|step| (hash % N + step) % N)
            .map(|number| self.0[number].get_or_init(|| leak(make(number))))
            .find(|value| matches(value))
    }
}

impl<T, const N: usize> std::ops::Deref for InternTable<T, N> {
    type Target = [AtomicRef<T>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub(crate) fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[cfg(test)]
mod tests {
    use super::InternTable;

    #[test]
    fn equal_values_share_a_number_until_the_table_is_full() {
        let table = InternTable::<(char, usize), 2>::new();
        let number = |key| {
            let found = table.intern(5, |value| value.0 == key, |number| (key, number));
            found.map(|value| value.1)
        };
        let numbers = ['a', 'b', 'a', 'c', 'b'].map(number);
        assert_eq!(numbers, [Some(1), Some(0), Some(1), None, Some(0)]);
    }
}
