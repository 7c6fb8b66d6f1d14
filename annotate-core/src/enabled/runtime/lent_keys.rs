//! Evaluating keys with no allocation: each thread has one `Keys`, which it lends to each event.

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
    let mut keys = thread.keys.take().or_else(new_keys)?;
    evaluate(thread, fill, &mut keys);
    let sent = send(&mut keys);
    keys.clear();
    thread.keys.put_back(Some(keys));
    Some(sent)
}

#[cold]
#[inline(never)]
pub(super) fn new_keys() -> Option<OwnBox<Keys>> {
    try_box(Keys::default()).ok()
}

#[inline(always)]
pub(super) fn evaluate(thread: &ThreadState, fill: &mut dyn FnMut(&mut Keys), keys: &mut Keys) {
    /// Clears the flag even if the user's code panics.
    struct Evaluating<'a>(&'a ThreadState);

    impl Drop for Evaluating<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.is_evaluating_keys.set(false);
        }
    }

    thread.is_evaluating_keys.set(true);
    let _evaluating = Evaluating(thread);
    fill(keys);
}
