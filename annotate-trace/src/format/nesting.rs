//! Keeps a lane within the depth that Perfetto can show.

/// Perfetto pairs the ends on a deeper lane with the wrong beginnings, in every format.
pub const MAX_DEPTH: u32 = 512;

/// How many ranges are open on one lane, be they in the trace or not.
#[derive(Default)]
pub(super) struct Nesting(u32);

impl Nesting {
    /// Whether a range or a mark that begins now would be too deep.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.0 >= MAX_DEPTH
    }

    #[inline(always)]
    pub(super) fn push(&mut self) {
        self.0 += 1;
    }

    /// Returns whether the range that ends is in the trace.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> bool {
        self.0 -= 1;
        !self.is_full()
    }
}
