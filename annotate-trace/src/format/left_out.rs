//! The notes in which a trace says what it lacks.

use std::fmt;

use super::nesting::MAX_DEPTH;

/// What a trace lacks. The note is a sentence of fixed words round one number, for people and for
/// programs to read. So its words are part of the formats, and never change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeftOut {
    /// What [`MAX_DEPTH`] has kept out.
    TooDeep,
    /// The ranges that are shorter than this many nanoseconds.
    ShorterThan(u64),
    /// All that came once the file had no room within this many bytes.
    BeyondSize(u64),
    /// This many events, which came while the file took no data.
    DuringStall(u64),
    /// This many events, which a pool had overwritten before they were read.
    Overwritten(u64),
    /// This many events, which found no room in a pool.
    WithoutRoom(u64),
    /// This many open ranges, the outermost of stacks that were too deep for a pool to keep whole.
    OuterRanges(u64),
    /// This many open start/end ranges, whose beginnings were lost and for which a pool had no slot.
    WithoutSlot(u64),
    /// This many ranges, whose beginnings are known and whose ends are lost.
    WithoutEnd(u64),
    /// What was in this many damaged blocks of a pool.
    DamagedBlocks(u64),
    /// The last events of a process whose trace was cut short.
    AfterCut,
}

impl LeftOut {
    /// How every note ends.
    pub const LAST_WORDS: &str = " are left out";
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => write!(f, "ranges and marks nested more than {MAX_DEPTH} deep"),
            Self::ShorterThan(nanos) => write!(f, "ranges shorter than {nanos} ns"),
            Self::BeyondSize(bytes) => write!(f, "events beyond a size of {bytes} bytes"),
            Self::DuringStall(count) => write!(f, "{count} events during a stalled output"),
            Self::Overwritten(count) => write!(f, "{count} overwritten events"),
            Self::WithoutRoom(count) => write!(f, "{count} events that found no room"),
            Self::OuterRanges(count) => write!(f, "{count} outer ranges of deep stacks"),
            Self::WithoutSlot(count) => {
                write!(f, "{count} open start/end ranges that found no slot")
            }
            Self::WithoutEnd(count) => write!(f, "{count} ranges whose ends were lost"),
            Self::DamagedBlocks(count) => write!(f, "the events of {count} damaged blocks"),
            Self::AfterCut => f.write_str("events after the trace was cut short"),
        }?;
        f.write_str(Self::LAST_WORDS)
    }
}
