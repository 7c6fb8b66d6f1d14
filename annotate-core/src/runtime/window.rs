//! `ANNOTATE_CAPTURE`: a capture that opens and closes at given calls of one range.

use std::sync::atomic::{AtomicU64, Ordering};

use super::control::Switch;
use crate::catalog::Label;
use crate::config::{self, Window};

/// The calls of the range so far, over all threads. It changes only under the [`Switch`].
static CALLS: AtomicU64 = AtomicU64::new(0);

pub(super) fn calls() -> u64 {
    // Pairs with the release in `count_call`, before which the capture has opened.
    CALLS.load(Ordering::Acquire)
}

/// The window, if it still depends on calls of ranges with this label.
pub(super) fn awaiting(label: &Label) -> Option<&'static Window> {
    let window = config::get().window.as_ref()?;
    let last_that_matters = window.last.unwrap_or(window.first);
    (label.name == Some(&window.name) && calls() <= last_that_matters).then_some(window)
}

/// Counts a call, before its range begins. The window's last call gets its end.
pub(super) fn count_call(window: &Window) -> Option<WindowEnd> {
    let switch = Switch::lock();
    let call = calls();
    if call == window.first {
        switch.open_capture();
    }
    CALLS.store(call.saturating_add(1), Ordering::Release);
    (Some(call) == window.last).then(|| WindowEnd(()))
}

/// Closes the window when it is dropped.
pub(super) struct WindowEnd(());

impl WindowEnd {
    /// Hands the duty to a flag on the stack, which gets it back from [`resumed`](Self::resumed).
    pub(super) fn postpone(self) {
        std::mem::forget(self);
    }

    pub(super) fn resumed() -> Self {
        Self(())
    }
}

impl Drop for WindowEnd {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        Switch::lock().close_capture();
    }
}
