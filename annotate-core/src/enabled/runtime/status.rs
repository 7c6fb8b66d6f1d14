//! How far the library has got in this process.

use std::sync::atomic::{AtomicU16, Ordering};

/// The low byte is a [`Status`]. The high byte is the *doorbell*, which a watcher writes
/// from outside: calls that have no gate then see that the library is not idle.
static STATUS: AtomicU16 = AtomicU16::new(Status::NotStarted as u16);
const DOORBELL: u16 = 0xff00;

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
        match STATUS.load(Ordering::Acquire) & !DOORBELL {
            0 => Self::Idle,
            1 => Self::Starting,
            2 => Self::Attached,
            _ => Self::NotStarted,
        }
    }

    /// The whole cost of an idle call that has no gate.
    #[inline]
    pub(crate) fn is_idle() -> bool {
        STATUS.load(Ordering::Relaxed) == Self::Idle as u16
    }

    /// Whether the library has yet to start, or the doorbell has rung.
    #[inline]
    pub(crate) fn needs_attention() -> bool {
        STATUS.load(Ordering::Acquire) >= Self::NotStarted as u16
    }

    /// The doorbell's address. Watchers attach only where the low byte comes first.
    pub(crate) fn doorbell() -> usize {
        STATUS.as_ptr().expose_provenance() + 1
    }

    /// Whether the doorbell has rung since the call before.
    pub(crate) fn take_ring() -> bool {
        STATUS.fetch_and(!DOORBELL, Ordering::AcqRel) & DOORBELL != 0
    }

    /// Changes the status if it is still `from`, and returns whether it did.
    pub(crate) fn advance(from: Self, to: Self) -> bool {
        Self::change_if(|now| now == from as u16, to)
    }

    pub(super) fn set(status: Self) {
        Self::change_if(|_| true, status);
    }

    fn change_if(is_wanted: impl Fn(u16) -> bool, to: Self) -> bool {
        let change = |word| is_wanted(word & !DOORBELL).then_some(word & DOORBELL | to as u16);
        STATUS
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, change)
            .is_ok()
    }
}
