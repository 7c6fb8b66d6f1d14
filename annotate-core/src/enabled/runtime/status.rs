//! How far the library has got in this process.

use std::sync::atomic::{AtomicU8, Ordering};

static STATUS: AtomicU8 = AtomicU8::new(Status::NotStarted as u8);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    /// No backend has ever been attached, and range calls do nothing.
    Idle,
    /// A thread is looking for tools. Others do not wait, which could deadlock with the loader's lock.
    Starting,
    /// A backend has been attached. From here to exit, `push` and `pop` keep their stacks.
    Attached,
    /// A range can come before the library's constructor has run.
    NotStarted,
}

impl Status {
    #[inline]
    pub(crate) fn get() -> Self {
        // Pairs with the releases in `advance` and `set`.
        match STATUS.load(Ordering::Acquire) {
            0 => Self::Idle,
            1 => Self::Starting,
            2 => Self::Attached,
            _ => Self::NotStarted,
        }
    }

    /// The whole cost of an idle call that has no gate.
    #[inline]
    pub(crate) fn is_idle() -> bool {
        STATUS.load(Ordering::Relaxed) == Self::Idle as u8
    }

    /// Changes the status if it is still `from`, and returns whether it did.
    pub(crate) fn advance(from: Self, to: Self) -> bool {
        STATUS
            .compare_exchange(from as u8, to as u8, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }

    pub(super) fn set(status: Self) {
        STATUS.store(status as u8, Ordering::Release);
    }
}
