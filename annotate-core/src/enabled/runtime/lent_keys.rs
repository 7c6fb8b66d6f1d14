//! Evaluating keys with no allocation: each thread has one `Keys`, which it lends to each event.

use super::keys::Keys;
use super::thread::ThreadState;

/// Lends the keys that `fill`, the user's code, has evaluated.
#[inline(always)]
pub(super) fn with_keys<R>(
    thread: &ThreadState,
    fill: &mut dyn FnMut(&mut Keys),
    send: impl FnOnce(&mut Keys) -> R,
) -> R {
    let mut keys = thread.keys.take().unwrap_or_else(new_keys);
    evaluate(thread, fill, &mut keys);
    let sent = send(&mut keys);
    keys.clear();
    thread.keys.put_back(Some(keys));
    sent
}

#[cold]
#[inline(never)]
fn new_keys() -> Box<Keys> {
    Box::default()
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
