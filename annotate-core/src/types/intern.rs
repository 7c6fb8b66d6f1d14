//! Values that are made once and kept for good.
//!
//! Nothing here locks or waits, so a `fork` at any moment leaves it usable in the child.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicUsize, Ordering};

/// A cell that is empty or holds a `&'static T`.
#[repr(transparent)] // A watcher follows the list of gates.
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
        // SAFETY: `replace` is the only writer. It stores null or a `&'static T`, with a release that
        // pairs with this acquire.
        unsafe { self.pointer.load(Ordering::Acquire).as_ref() }
    }

    /// Stores `new` if the cell still holds `old`, and returns whether it did.
    pub(crate) fn replace(
        &self,
        old: Option<&'static T>,
        new: impl Into<Option<&'static T>>,
    ) -> bool {
        let old = old.map_or(ptr::null(), ptr::from_ref).cast_mut();
        let new = new.into().map_or(ptr::null(), ptr::from_ref).cast_mut();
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

/// A set of at most `N` values, numbered from 0 in the order in which they came.
pub(crate) struct InternTable<T: 'static, const N: usize> {
    values: [AtomicRef<T>; N],
    /// A hash table of the values' numbers plus one. It is at most half full, so a search is short
    /// even for a value that is not there.
    index: [[AtomicU16; N]; 2],
    /// How many values the index holds. A value goes in just after it has been added.
    indexed: AtomicUsize,
}

impl<T, const N: usize> InternTable<T, N> {
    pub(crate) const fn new() -> Self {
        assert!(N < u16::MAX as usize);
        Self {
            values: [const { AtomicRef::new() }; N],
            index: [const { [const { AtomicU16::new(0) }; N] }; 2],
            indexed: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn get(&self, number: usize) -> Option<&'static T> {
        self.values.get(number)?.get()
    }

    /// Finds the value that `matches`, or makes it from its number. `None` when the table is full.
    pub(crate) fn intern(
        &self,
        hash: usize,
        matches: impl Fn(&T) -> bool,
        make: impl Fn(usize) -> T,
    ) -> Option<&'static T> {
        self.intern_kept(hash, matches, |number| leak(make(number)))
    }

    /// The same, with a `make` that chooses the value's memory.
    pub(crate) fn intern_kept(
        &self,
        hash: usize,
        matches: impl Fn(&T) -> bool,
        make: impl Fn(usize) -> &'static T,
    ) -> Option<&'static T> {
        // Pairs with the release in `add_to_index`.
        let is_full = self.indexed.load(Ordering::Acquire) == N;
        let numbers = self
            .probe(hash)
            .map_while(|entry| entry.load(Ordering::Acquire).checked_sub(1));
        let mut candidates = numbers.filter_map(|number| self.get(number.into()));
        let found = candidates.find(|value| matches(value));
        if found.is_some() || is_full {
            return found;
        }
        // Another thread may be adding the same value, so it must be looked for in every place.
        let number =
            (0..N).find(|&number| matches(self.values[number].get_or_init(|| make(number))))?;
        self.add_to_index(hash, number as u16 + 1);
        self.get(number)
    }

    fn add_to_index(&self, hash: usize, new: u16) {
        for entry in self.probe(hash) {
            match entry.compare_exchange(0, new, Ordering::Release, Ordering::Relaxed) {
                Ok(_) => self.indexed.fetch_add(1, Ordering::Release),
                Err(old) if old == new => return,
                Err(_) => continue,
            };
            return;
        }
    }

    /// The entries of the index in which a value with this hash may be, in order.
    fn probe(&self, hash: usize) -> impl Iterator<Item = &AtomicU16> {
        let entries = self.index.as_flattened();
        (0..entries.len()).map(move |step| &entries[hash.wrapping_add(step) % entries.len()])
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
        assert_eq!(numbers, [Some(0), Some(1), Some(0), None, Some(1)]);
    }

    #[test]
    fn a_full_table_refuses_without_looking_at_every_value() {
        let table = InternTable::<usize, 64>::new();
        let looks = std::cell::Cell::new(0);
        let intern = |key: usize| {
            let matches = |value: &usize| {
                looks.set(looks.get() + 1);
                *value == key
            };
            table.intern(key * 2, matches, |_| key).copied()
        };
        assert!((0..64).all(|key| intern(key) == Some(key)));
        looks.set(0);
        assert_eq!((intern(64), looks.get()), (None, 1));
    }
}
