//! What a format keeps of the open ranges on a thread's lane.

use super::usual::Usual;
use crate::model::{RangeEnd, TraceEvent};

/// Perfetto pairs the ends on a deeper lane with the wrong beginnings, in every format.
pub const MAX_DEPTH: u32 = 512;

pub(super) struct Nesting {
    /// How many ranges are open, be they in the trace or not.
    depth: u32,
    /// The depth and the time of each that [may be long](TraceEvent::is_long).
    long: Vec<(u32, u64)>,
    pub(super) usual: Usual,
}

impl Default for Nesting {
    fn default() -> Self {
        Self {
            depth: 0,
            long: Vec::new(),
            usual: Usual::on_thread(),
        }
    }
}

impl Nesting {
    /// Whether a range or a mark that begins now would be too deep.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.depth >= MAX_DEPTH
    }

    #[inline(always)]
    pub(super) fn push(&mut self, range: &TraceEvent<'_>) {
        if range.is_long && !self.is_full() {
            self.long.push((self.depth, range.time));
        }
        self.depth += 1;
    }

    /// Returns whether the range that ends is in the trace.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> bool {
        self.depth -= 1;
        !self.is_full()
    }

    /// Whether the end of the range that was just popped has nothing to say but its time.
    #[inline(always)]
    pub(super) fn is_plain(&self, end: &RangeEnd<'_>) -> bool {
        !end.is_unfinished
            && end.details.is_none()
            && self.usual.is(&end.usage)
            && self.long.last().is_none_or(|long| long.0 != self.depth)
    }

    /// For any other end: the CPU time that a viewer is to show.
    pub(super) fn take_cpu(&mut self, end: &RangeEnd<'_>) -> Option<u64> {
        let (_, began) = self.long.pop_if(|long| long.0 == self.depth)?;
        (end.usage.cpu(end.time.saturating_sub(began))).filter(|_| !end.is_unfinished)
    }
}
