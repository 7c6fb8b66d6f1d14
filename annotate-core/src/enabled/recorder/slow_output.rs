//! Tells the user when an output that still moves is so slow that it holds the program up.

use std::time::Duration;

use super::watchdog;
use crate::enabled::sys::report;

/// An output that takes 10 MB a second, or more, is never blamed.
const FAIR_TIME_PER_BYTE: Duration = Duration::from_nanos(100);
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct SlowOutputWarning {
    /// Such as `trace app.json`.
    output: String,
    /// How long the program has waited, less a fair time for what was written since.
    delay: Duration,
    line: report::Once,
}

impl SlowOutputWarning {
    pub(super) fn new(output: String) -> Self {
        Self {
            output,
            delay: Duration::ZERO,
            line: report::Once::new(),
        }
    }

    /// The writer has just waited so long for the output.
    pub(super) fn note_wait(&mut self, time: Duration) {
        if watchdog::is_program_waiting() {
            // Any more was spent stopped in a debugger, or by job control.
            self.delay += time.min(watchdog::CHECK_INTERVAL);
        }
    }

    pub(super) fn note_written(&mut self, bytes: usize) {
        let fair = FAIR_TIME_PER_BYTE.saturating_mul(bytes.try_into().unwrap_or(u32::MAX));
        self.delay = self.delay.saturating_sub(fair);
        if self.delay > PATIENCE {
            let output = &self.output;
            self.line.warn(format_args!(
                "the program is waiting for its {output}, which takes data slowly"
            ));
        }
    }

    /// A stall gets a line of its own.
    pub(super) fn note_stall(&mut self) {
        self.delay = Duration::ZERO;
    }
}
