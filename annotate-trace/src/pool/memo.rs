//! *Memos*: what a block holds besides records, so that it can be read without the blocks before it.
//!
//! | Header bits | |
//! |---|---|
//! | 0..8 | the kind, from 0x80 up, where no record's is |
//! | 16..32 | how many words follow |
//! | 32..64 | an argument |

use crate::model::RangeId;
use crate::record::{Record, RecordKind};

const FIRST_KIND: u8 = 0x80;
const LENGTH_SHIFT: u32 = 16;
const ARGUMENT_SHIFT: u32 = 32;

/// In the argument of a [`MemoKind::Part`]: it begins its record.
pub const FIRST_PART: u32 = 1;
/// In the argument of a [`MemoKind::Part`]: it ends its record.
pub const LAST_PART: u32 = 2;

/// What a memo tells of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoKind {
    /// A thread writes from here on. Its serial number, its system id, how many `Thread` memos it
    /// has written before, and its name. The count skips one where the thread has dropped records.
    Thread,
    /// The ticks and the monotonic clock at one moment. One follows each `Thread` memo.
    Clock,
    /// Follows that: the `Push` and `Identify` records of the thread's open ranges, oldest first.
    /// Among them are those of the meters as the newest ranges began, and last as they are now.
    /// The argument is how many older ones are left out.
    Open,
    /// The serial number and system id of a thread, and a copy of a `Start` record that it wrote.
    Started,
    /// Some words of a record that is too long for a block.
    Part,
    /// The thread has ended.
    ThreadEnded,
}

impl MemoKind {
    const ALL: [Self; 6] = [
        Self::Thread,
        Self::Clock,
        Self::Open,
        Self::Started,
        Self::Part,
        Self::ThreadEnded,
    ];

    /// The first word of a memo, which `length` more follow.
    #[inline]
    pub fn header(self, length: usize, argument: u32) -> u64 {
        u64::from(FIRST_KIND + self as u8)
            | (length as u64) << LENGTH_SHIFT
            | u64::from(argument) << ARGUMENT_SHIFT
    }
}

/// How many words follow this first word of a memo.
#[inline]
pub fn length_after(header: u64) -> usize {
    usize::from((header >> LENGTH_SHIFT) as u16)
}

/// A record or a memo, as it lies in a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    /// `None` for a record.
    pub(super) memo: Option<MemoKind>,
    /// With the header.
    pub(crate) words: &'a [u64],
}

impl<'a> Item<'a> {
    /// Takes the first item off `words`. `None` at their end, and if the item is damaged.
    #[inline]
    pub(crate) fn take(words: &mut &'a [u64]) -> Option<Self> {
        let header = *words.first()?;
        let (memo, length) = match (header as u8).checked_sub(FIRST_KIND) {
            Some(kind) => (
                Some(*MemoKind::ALL.get(usize::from(kind))?),
                1 + length_after(header),
            ),
            None => (None, Record::length_of(words)?),
        };
        let words = words.split_off(..length)?;
        Some(Self { memo, words })
    }

    /// Each item, up to the first that is damaged.
    pub(super) fn all(mut words: &'a [u64]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take(&mut words))
    }

    #[inline]
    pub(super) fn body(self) -> &'a [u64] {
        &self.words[1..]
    }

    /// Its range, if it is a record of this kind: `Start` or `End`.
    pub(super) fn range_id(self, kind: RecordKind) -> Option<RangeId> {
        let is_of_kind = self.memo.is_none() && RecordKind::of(self.words[0]) == Some(kind);
        is_of_kind.then(|| Record::range_id_in(self.words))?
    }

    pub(super) fn argument(self) -> u32 {
        (self.words[0] >> ARGUMENT_SHIFT) as u32
    }
}
