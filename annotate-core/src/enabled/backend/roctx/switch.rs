//! Which pauses and resumes may be passed on to AMD's tools.
//!
//! rocprofv3 aborts the process on a pause while it is not running, and some releases count resumes.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use super::detect;

const UNKNOWN: u8 = 0;
const RUNNING: u8 = 1;
const PAUSED: u8 = 2;

/// What the tool was last told. A forked child keeps it, as the tool does.
pub(super) struct Switch {
    state: AtomicU8,
    awaits_first_resume: AtomicBool,
    /// The tool may then be paused at any time.
    switches_itself: bool,
}

impl Switch {
    pub(super) fn new() -> Self {
        let begins_paused = detect::selects_regions();
        Self {
            state: AtomicU8::new(if begins_paused { PAUSED } else { UNKNOWN }),
            awaits_first_resume: AtomicBool::new(begins_paused),
            switches_itself: detect::has_collection_periods(),
        }
    }

    /// Notes a pause or a resume, and returns whether the tool is to be told.
    pub(super) fn set_paused(&self, paused: bool) -> bool {
        // Relaxed, since the runtime makes these calls one at a time.
        if !paused {
            self.awaits_first_resume.store(false, Ordering::Relaxed);
        }
        let state = if paused { PAUSED } else { RUNNING };
        self.state.swap(state, Ordering::Relaxed) != state && !self.switches_itself
    }

    /// Whether the tool began paused, and has not been resumed yet.
    pub(super) fn awaits_first_resume(&self) -> bool {
        self.awaits_first_resume.load(Ordering::Relaxed)
    }
}
