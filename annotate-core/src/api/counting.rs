//! The allocator that counts.

use core::alloc::{GlobalAlloc, Layout};

use crate::implementation::count_allocation;

/// A global allocator that gives each recorded range its allocations. It passes every call on to `A`.
///
/// ```
/// use std::alloc::System;
///
/// #[global_allocator]
/// static ALLOCATOR: annotate::Counting<System> = annotate::Counting::new(System);
/// # fn main() {}
/// ```
///
/// A range has the requests of its thread, also those of its children. A `realloc` is one, of the new
/// size. Those of the library itself, and of the expressions in keys, do not count.
#[derive(Debug, Default)]
pub struct Counting<A> {
    inner: A,
}

impl<A> Counting<A> {
    /// Wraps any allocator.
    pub const fn new(inner: A) -> Self {
        Self { inner }
    }

    /// The allocator that it wraps.
    pub const fn inner(&self) -> &A {
        &self.inner
    }
}

// SAFETY: each call goes to `A` unchanged, and counting neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size());
        // SAFETY: the caller's promises are those that `A` asks for.
        unsafe { self.inner.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size());
        // SAFETY: as in `alloc`.
        unsafe { self.inner.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count_allocation(new_size);
        // SAFETY: as in `alloc`, and the block came from `A`.
        unsafe { self.inner.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { self.inner.dealloc(block, layout) }
    }
}
