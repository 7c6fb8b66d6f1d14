//! Per-thread state that is usable at any moment of a thread's life.
//!
//! A thread-local with a destructor is gone while other destructors still run, and registering
//! one allocates. The cells here have none: the runtime frees them when the thread ends.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::ptr;
use std::thread::LocalKey;

use super::own_vec::OwnVec;

/// This thread's value of a thread-local. It cannot be sent to another.
pub(crate) struct Here<T>(*const T);

/// Reaches a thread-local that has no destructor. Unlike `LocalKey::with` it needs no closure, which
/// the compiler may leave out of line.
#[inline(always)]
pub(crate) fn here<T>(key: &'static LocalKey<T>) -> Here<T> {
    const { assert!(!mem::needs_drop::<T>()) };
    let Ok(value) = key.try_with(ptr::from_ref) else {
        unreachable!("only a destructor makes a thread-local unusable")
    };
    Here(value)
}

impl<T> Deref for Here<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: without a destructor it lives as long as its thread, which is this one.
        unsafe { &*self.0 }
    }
}

/// A cell for a `const` thread-local that owns memory. [`take`](Self::take) frees it.
pub(crate) struct Local<T>(Cell<ManuallyDrop<T>>);

impl<T: Default> Local<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Cell::new(ManuallyDrop::new(value)))
    }

    /// Lends the value. A call that re-enters meanwhile finds it empty, and cannot panic.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut value = self.0.take();
        let result = work(&mut value);
        self.0.set(value);
        result
    }

    #[inline]
    pub(crate) fn take(&self) -> T {
        ManuallyDrop::into_inner(self.0.take())
    }
}

/// A [`Local`] list whose last item is reached in place, without the cost of lending the list.
pub(crate) struct LocalVec<T>(Local<OwnVec<T>>);

impl<T: Copy> LocalVec<T> {
    pub(crate) const fn new() -> Self {
        Self(Local::new(OwnVec::new()))
    }

    /// As [`Local::with`].
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut OwnVec<T>) -> R) -> R {
        self.0.with(work)
    }

    pub(crate) fn free(&self) {
        self.0.take();
    }

    /// Whether another item fits without an allocation.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        // SAFETY: the closure only reads the list's length and capacity.
        unsafe { self.in_place(|all| all.has_room()) }
    }

    /// Adds `item`, unless that would need an allocation.
    #[inline(always)]
    pub(crate) fn push_if_room(&self, item: T) -> bool {
        // SAFETY: the closure only writes an item.
        unsafe { self.in_place(|all| all.push_if_room(item)) }
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Option<T> {
        // SAFETY: the closure only copies an item.
        unsafe { self.in_place(|all| all.last().copied()) }
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<T> {
        // SAFETY: a pop neither allocates nor frees.
        unsafe { self.in_place(OwnVec::pop) }
    }

    /// # Safety
    ///
    /// `work` must not reach this list again.
    #[inline(always)]
    unsafe fn in_place<R>(&self, work: impl FnOnce(&mut OwnVec<T>) -> R) -> R {
        // SAFETY: the cell is this thread's, and the caller rules out a second reference.
        work(unsafe { &mut *self.0.0.as_ptr() })
    }
}
