//! Evaluating keys. Each thread has one `Keys`, which it lends to each event to spare an allocation.

use super::keys::Keys;
use super::thread::ThreadState;
use crate::enabled::sys::own_memory::{OwnBox, try_box};

/// Lends the keys that `fill`, the user's code, has evaluated. `None` if there is no memory for them.
#[inline(always)]
pub(super) fn with_keys<R>(
    thread: &ThreadState,
    fill: &mut dyn FnMut(&mut Keys),
    send: impl FnOnce(&mut Keys) -> R,
) -> Option<R> {
    let (mut lent, mut spare) = (thread.keys.try_borrow_mut().ok(), None::<OwnBox<Keys>>);
    let keys: &mut Keys = match &mut lent {
        Some(keys) => keys,
        // A key's expression has dropped a guard, and the spans above that one are being reopened.
        None => &mut *spare.insert(new_keys()?),
    };
    keys.clear();
    evaluate(thread, fill, keys);
    Some(send(keys))
}

#[cold]
#[inline(never)]
pub(super) fn new_keys() -> Option<OwnBox<Keys>> {
    try_box(Keys::new()).ok()
}

#[inline(always)]
pub(super) fn evaluate(thread: &ThreadState, fill: &mut dyn FnMut(&mut Keys), keys: &mut Keys) {
    /// Restores the flag even if the user's code panics.
    struct Evaluating<'a>(&'a ThreadState, bool);

    impl Drop for Evaluating<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.is_evaluating_keys.set(self.1);
        }
    }

    let _evaluating = Evaluating(thread, thread.is_evaluating_keys.replace(true));
    fill(keys);
}
