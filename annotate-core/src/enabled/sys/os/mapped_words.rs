//! An array of words that is too large to fill in at once.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use super::{map_memory, unmap_memory};

/// `N` words that start as zeroes. A page takes memory only from its first use until the drop.
pub(crate) struct MappedWords<const N: usize>(NonNull<[AtomicU64; N]>);

// SAFETY: it owns the words, as a `Box` would.
unsafe impl<const N: usize> Send for MappedWords<N> {}
// SAFETY: the words are atomics.
unsafe impl<const N: usize> Sync for MappedWords<N> {}

impl<const N: usize> MappedWords<N> {
    /// `None` if there is no memory for them.
    pub(crate) fn new() -> Option<Self> {
        map_memory(size_of::<[AtomicU64; N]>()).map(|start| Self(start.cast()))
    }
}

impl<const N: usize> Deref for MappedWords<N> {
    type Target = [AtomicU64; N];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        // SAFETY: the mapping lives as long as `self`, and zero is an `AtomicU64`.
        unsafe { self.0.as_ref() }
    }
}

impl<const N: usize> Drop for MappedWords<N> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows it.
        unsafe { unmap_memory(self.0.cast(), size_of::<[AtomicU64; N]>()) };
    }
}
