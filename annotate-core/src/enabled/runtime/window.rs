//! `ANNOTATE_CAPTURE`: a capture that opens and closes at given calls of one range.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use super::control::ControlLock;
use crate::enabled::backend::copies::{self, interface::CaptureToken};
use crate::enabled::backend::recorder;
use crate::enabled::config::{self, Window};
use crate::enabled::sys::reentry::ReentryGuard;

/// The calls of the range so far, over all threads and over this copy's followers.
pub(crate) static WINDOW_CALLS: AtomicU64 = AtomicU64::new(0);
/// The parts of the window's [`CaptureToken`]. They are used only under the [`ControlLock`].
static OPENED_IN: AtomicU32 = AtomicU32::new(0);
static OPENED_BY: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn calls_of_window_range() -> u64 {
    // Pairs with the release in `count_window_call`, before which the capture has opened.
    let calls = copies::leader().map_or(&WINDOW_CALLS, |leader| leader.window_calls);
    calls.load(Ordering::Acquire)
}

/// The window, if it still depends on calls of ranges with this name.
#[inline]
pub(super) fn awaiting(name: &str) -> Option<&'static Window> {
    let window = config::get().window.as_ref()?;
    let last_that_matters = window.last.unwrap_or(window.first);
    (name == window.name && calls_of_window_range() <= last_that_matters).then_some(window)
}

/// Counts a call, before its range begins. The window's last call gets its end.
pub(super) fn count_call(window: &Window) -> Option<WindowEnd> {
    let call = match copies::leader() {
        Some(leader) => (leader.count_window_call)(window.first),
        None => count_window_call(window.first),
    };
    (Some(call) == window.last).then(|| WindowEnd(()))
}

/// Returns the call's number, and opens the window if that is `first`.
pub(crate) extern "C" fn count_window_call(first: u64) -> u64 {
    let count_unless_first = || {
        let next = |call: u64| (call != first).then(|| call.saturating_add(1));
        WINDOW_CALLS.fetch_update(Ordering::AcqRel, Ordering::Acquire, next)
    };
    // The count passes the first call only once the capture is open, so later calls wait here.
    count_unless_first().unwrap_or_else(|_| {
        let lock = ControlLock::lock();
        count_unless_first().unwrap_or_else(|first| {
            let capture = lock.open_capture();
            OPENED_IN.store(capture.fork_generation, Ordering::Relaxed);
            OPENED_BY.store(capture.opened_by, Ordering::Relaxed);
            WINDOW_CALLS.store(first.saturating_add(1), Ordering::Release);
            first
        })
    })
}

pub(crate) extern "C" fn close_window() {
    let _reentry = ReentryGuard::enter();
    ControlLock::lock().close_capture(CaptureToken {
        fork_generation: OPENED_IN.load(Ordering::Relaxed),
        opened_by: OPENED_BY.load(Ordering::Relaxed),
    });
    recorder::save_summary();
    copies::followers().for_each(|follower| (follower.save_summary)());
}

/// Closes the window when it is dropped.
pub(super) struct WindowEnd(());

impl WindowEnd {
    /// Leaves the window open. A flag in the range's stack entry stands for this value instead.
    pub(super) fn move_to_stack(self) {
        std::mem::forget(self);
    }

    /// The value that such a flag stood for.
    pub(super) fn from_stack() -> Self {
        Self(())
    }
}

impl Drop for WindowEnd {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        let _reentry = ReentryGuard::enter();
        copies::leader().map_or_else(|| close_window(), |leader| (leader.close_window)());
    }
}
