//! The calls that pause, capture, name a thread and list the backends.

use std::fmt::Display;

use crate::enabled::lifecycle;
use crate::enabled::runtime::{self, ControlLock};
use crate::enabled::sys::reentry::ReentryGuard;

pub(crate) fn set_paused(paused: bool) {
    lifecycle::ensure_started();
    ControlLock::lock().set_paused(paused);
}

/// An open capture.
#[derive(Debug)]
pub struct CaptureGuard {
    /// Like a range, a capture that is reached from inside the library does nothing.
    is_open: bool,
}

pub fn capture() -> CaptureGuard {
    if ReentryGuard::is_entered() {
        return CaptureGuard { is_open: false };
    }
    lifecycle::ensure_started();
    ControlLock::lock().open_capture();
    CaptureGuard { is_open: true }
}

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        if self.is_open {
            ControlLock::lock().close_capture();
        }
    }
}

pub(crate) fn name_thread(name: &dyn Display) {
    lifecycle::ensure_started();
    runtime::name_thread(&ReentryGuard::enter(), name);
}

pub(crate) fn backends() -> Vec<&'static str> {
    lifecycle::ensure_started();
    let _reentry = ReentryGuard::enter();
    runtime::attached().names().collect()
}
