//! Per-thread state that is usable at any moment of a thread's life.
//!
//! A thread-local with a destructor is gone while other destructors still run, and registering
//! one allocates. The cells here have none: the runtime frees them when the thread ends.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::ptr;
use std::thread::LocalKey;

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

    /// Like [`with`](Self::with), without the cost of moving the value out and back.
    ///
    /// # Safety
    ///
    /// `work` must not reach this cell again, so it must not allocate: the allocator may be annotated.
    #[inline(always)]
    pub(crate) unsafe fn with_in_place<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the cell is this thread's, and the caller rules out a second reference.
        work(unsafe { &mut *self.0.as_ptr() })
    }

    #[inline]
    pub(crate) fn take(&self) -> T {
        ManuallyDrop::into_inner(self.0.take())
    }

    #[inline]
    pub(crate) fn replace(&self, value: T) -> T {
        ManuallyDrop::into_inner(self.0.replace(ManuallyDrop::new(value)))
    }
}

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// While this lives the thread is inside the library, and the ranges that it reaches are unheard:
/// those of an annotated allocator, or of a key's expression.
pub(crate) struct Inside {
    was_inside: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl Inside {
    #[inline]
    pub(crate) fn enter() -> Self {
        Self {
            was_inside: here(&INSIDE).replace(true),
            on_this_thread: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn is_entered() -> bool {
        here(&INSIDE).get()
    }

    /// `None` if the thread is inside already.
    #[inline]
    pub(crate) fn from_outside() -> Option<Self> {
        (!Self::is_entered()).then(Self::enter)
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        here(&INSIDE).set(self.was_inside);
    }
}
