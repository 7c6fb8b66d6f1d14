//! `ANNOTATE_CAPTURE`: a capture that opens and closes at given calls of one range.

use std::sync::atomic::{AtomicU64, Ordering};

use super::control::ControlLock;
use crate::enabled::catalog::Label;
use crate::enabled::config::{self, Window};

/// The calls of the range so far, over all threads. It changes only under the [`ControlLock`].
static CALLS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn calls_of_window_range() -> u64 {
    // Pairs with the release in `count_call`, before which the capture has opened.
    CALLS.load(Ordering::Acquire)
}

/// The window, if it still depends on calls of ranges with this label.
pub(super) fn awaiting(label: &Label) -> Option<&'static Window> {
    let window = config::get().window.as_ref()?;
    let last_that_matters = window.last.unwrap_or(window.first);
    (label.name == Some(&window.name) && calls_of_window_range() <= last_that_matters)
        .then_some(window)
}

/// Counts a call, before its range begins. The window's last call gets its end.
pub(super) fn count_call(window: &Window) -> Option<WindowEnd> {
    let lock = ControlLock::lock();
    let call = calls_of_window_range();
    if call == window.first {
        lock.open_capture();
    }
    CALLS.store(call.saturating_add(1), Ordering::Release);
    (Some(call) == window.last).then(|| WindowEnd(()))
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
        ControlLock::lock().close_capture();
    }
}
