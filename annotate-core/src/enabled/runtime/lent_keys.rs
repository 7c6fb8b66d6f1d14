//! Evaluating keys with no allocation: each thread has one `Keys`, which it lends to each event.

use super::keys::Keys;
use super::thread::ThreadState;

/// Lends the keys that `fill`, the user's code, has evaluated. `None` if they are lent already.
#[inline(always)]
pub(super) fn with_keys<R>(
    thread: &ThreadState,
    fill: &mut dyn FnMut(&mut Keys),
    send: impl FnOnce(&mut Keys) -> R,
) -> Option<R> {
    let mut keys = thread.keys.try_borrow_mut().ok()?;
    keys.clear();
    evaluate(thread, fill, &mut keys);
    Some(send(&mut keys))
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
