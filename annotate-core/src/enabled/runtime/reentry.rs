//! Keeps the library from hearing the ranges that it causes itself.

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, compiler_fence};

use super::thread_state::current;

/// While this lives the thread is inside the library, and the ranges that it reaches are unheard:
/// those of an annotated allocator, of a key's expression, or of a signal handler.
pub(crate) struct ReentryGuard {
    was_inside: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl ReentryGuard {
    #[inline]
    pub(crate) fn enter() -> Self {
        let was_inside = current().is_inside.replace(true);
        // With the one in `drop`, it keeps the guarded work between the two changes of the flag.
        compiler_fence(Ordering::SeqCst);
        Self {
            was_inside,
            on_this_thread: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn is_entered() -> bool {
        current().is_inside.get()
    }

    /// `None` if the thread is inside the library already.
    #[inline]
    pub(crate) fn from_outside() -> Option<Self> {
        (!Self::is_entered()).then(Self::enter)
    }
}

impl Drop for ReentryGuard {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        current().is_inside.set(self.was_inside);
    }
}
