//! The warning for annotated code that runs at exit, after the recorder has finished.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::enabled::sys::{os, report};

/// The id of the thread that completed the recorder's outputs at exit, or 0.
static FINISHED_ON: AtomicU64 = AtomicU64::new(0);

pub(crate) fn note_outputs_completed() {
    FINISHED_ON.store(os::thread_id(), Ordering::Relaxed);
}

/// Other threads that still run are merely cut off, as by any exit.
#[inline]
pub(crate) fn warn_if_too_late() {
    static TOO_LATE: report::Once = report::Once::new();
    let finished_on = FINISHED_ON.load(Ordering::Relaxed);
    if finished_on != 0 && finished_on == os::thread_id() {
        TOO_LATE.warn(format_args!(
            "an exit handler ran annotated code after the recorder had finished: its events are not recorded"
        ));
    }
}
