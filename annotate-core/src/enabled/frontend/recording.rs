//! The calls that write from inside the process.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::enabled::recorder::{self, Recording};
use crate::enabled::runtime::ReentryGuard;
use crate::enabled::{lifecycle, runtime};
use crate::types::lanes::Lanes;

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

pub(crate) fn start_recording(
    path: Option<&Path>,
    lanes: Lanes,
    min_duration: Duration,
    max_size: u64,
) -> io::Result<Recording> {
    let _reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    recorder::start(
        path,
        lanes,
        min_duration,
        max_size,
        lifecycle::stay_until_exit,
    )
}
