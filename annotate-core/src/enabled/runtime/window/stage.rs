//! How far a process has got with its capture window.

pub(super) const STAGE_BITS: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Waiting = 1,
    Open,
    Over,
}

impl Stage {
    /// The stage in a word's lowest bits.
    pub(super) fn in_word(word: u64) -> Self {
        match word % (1 << STAGE_BITS) {
            2 => Self::Open,
            3 => Self::Over,
            _ => Self::Waiting,
        }
    }
}
