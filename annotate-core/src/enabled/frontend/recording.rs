//! The calls that write from inside the process.

use std::io;
use std::path::Path;

use crate::enabled::recorder::{self, Recording};
use crate::enabled::runtime::ReentryGuard;
use crate::enabled::{lifecycle, runtime};
use crate::types::recording::RecordingSettings;

pub(crate) fn flush() -> io::Result<()> {
    let reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    runtime::drain_streams(&reentry);
    recorder::flush()
}

#[inline]
pub(crate) fn dump(path: &Path) -> io::Result<()> {
    let reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    runtime::poll_streams(&reentry);
    recorder::dump(path)
}

pub(crate) fn start_recording(settings: RecordingSettings) -> io::Result<Recording> {
    let _reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    recorder::start(settings, lifecycle::stay_until_exit)
}
