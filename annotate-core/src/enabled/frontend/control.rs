//! The calls that pause, capture, name a thread and list the backends.

use std::fmt::Display;

use crate::enabled::backend::copies::interface::CaptureToken;
use crate::enabled::lifecycle;
use crate::enabled::runtime::{self, ReentryGuard};

pub(crate) fn set_paused(paused: bool) {
    lifecycle::ensure_started();
    runtime::set_paused(paused);
}

/// An open capture. Like a range, one that is reached from inside the library does nothing.
#[derive(Debug)]
pub struct CaptureGuard(Option<CaptureToken>);

pub fn capture() -> CaptureGuard {
    if ReentryGuard::is_entered() {
        return CaptureGuard(None);
    }
    lifecycle::ensure_started();
    CaptureGuard(Some(runtime::open_capture()))
}

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        if let Some(capture) = self.0 {
            runtime::close_capture(capture);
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
