//! Where things are in a pool. Positions and lengths count 64-bit little-endian words.

/// The first word of every pool.
pub const MAGIC: [u8; 8] = *b"ANNOPOOL";
/// The version of the format that this crate describes. Version 1 is the same without meters and futures' outcomes.
pub const VERSION: u64 = 2;

/// The bytes of blocks in a pool whose size nobody chose.
pub const DEFAULT_SIZE: u64 = 16 << 20;
/// The least size of a pool.
pub const MIN_SIZE: u64 = 100_000;
/// The greatest size of a pool.
pub const MAX_SIZE: u64 = 16 << 30;

/// The length of a block, of which the first word says how many of the others are written.
pub const BLOCK_WORDS: usize = 1024;
/// The length of a slot, which holds a copy of one open start/end range.
pub const SLOT_WORDS: usize = 32;
/// Set in a slot's id while the slot is being written.
pub const SLOT_BEING_WRITTEN: u64 = 1 << 63;

const MAX_BLOCKS: usize = (MAX_SIZE / 8) as usize / BLOCK_WORDS;
const MAX_SLOTS: usize = 1 << 16;
const MIN_LABEL_WORDS: usize = 8 << 10;
const MAX_LABEL_WORDS: usize = 2 << 20;

/// A launcher's pool has so many blocks for threads to own, besides those that may be unread.
const LAUNCHER_THREAD_BLOCKS: usize = 32 << 10;
const LAUNCHER_SLOTS: usize = 4 << 10;
const LAUNCHER_LABEL_WORDS: usize = 32 << 20;
/// The length of the largest page that a system may have.
pub const PAGE_WORDS: usize = 8 << 10;

/// The words of the header that change.
pub mod counter {
    /// The sequence number that the latest attempt to claim a block took. The first takes 1.
    pub const SEQUENCE: usize = 16;
    /// How many ranges, marks and samples have been in blocks that are now released or overwritten.
    pub const RELEASED_EVENTS: usize = 17;
    /// How many ranges, marks and samples found no block.
    pub const DROPPED_EVENTS: usize = 18;
    /// The monotonic clock in some thread's latest reading.
    pub const LATEST_READING: usize = 19;
    /// How many open start/end ranges have no slot.
    pub const RANGES_WITHOUT_SLOT: usize = 20;
    /// For the process alone: whether a search for a free slot has failed since one was last freed.
    pub const SLOTS_ARE_FULL: usize = 21;
    /// How many blocks at the pool's end have never been claimed. Only a launcher's pool counts them.
    pub const UNTOUCHED_BLOCKS: usize = 22;
    /// Written by a launcher, which changes it each time it has read the pool.
    pub const PROGRESS: usize = 24;
    /// For the process alone: the block at which the next search for a drained one begins.
    pub const NEXT_TO_TRY: usize = 25;
    /// For the process alone: the [`PROGRESS`] at which such a search last failed.
    pub const NONE_DRAINED_AT: usize = 26;
    /// How many nanoseconds the threads, added up, have waited for the launcher.
    pub const WAITED_NANOS: usize = 27;
    /// In a flight file, 1 while the process is a forked child that has not called `exit`. Such a
    /// child ends by `_exit` or `exec` when all is well, and neither leaves a sign.
    pub const MAY_END_UNSEEN: usize = 31;
}

/// The length of the header.
pub const HEADER_WORDS: usize = 256;

/// The sizes of a pool's parts, which lie in the order of the methods that find them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// [`BLOCK_WORDS`], except in models of the protocol.
    pub block_words: usize,
    /// How many blocks there are.
    pub blocks: usize,
    /// How many slots there are: a power of two.
    pub slots: usize,
    /// The length of the table of labels.
    pub label_words: usize,
}

impl Layout {
    /// A pool with about `size` bytes of blocks. Its tables add an eighth to that.
    pub fn for_size(size: u64) -> Self {
        let blocks = (size.clamp(MIN_SIZE, MAX_SIZE) / 8) as usize / BLOCK_WORDS;
        Self {
            block_words: BLOCK_WORDS,
            blocks,
            slots: (blocks * 2).next_power_of_two().min(MAX_SLOTS),
            label_words: (blocks * BLOCK_WORDS / 16).clamp(MIN_LABEL_WORDS, MAX_LABEL_WORDS),
        }
    }

    /// A pool for a launcher, in which about `size` bytes of blocks may be unread. Only the parts that
    /// are used take memory, so it is as large as `max_bytes` allows. Its blocks begin a page.
    pub fn for_launcher(size: u64, max_bytes: u64) -> Self {
        let (unread, least) = (Self::for_size(size), Self::for_size(MIN_SIZE));
        let halved = |times: u32| {
            let blocks = (unread.blocks + LAUNCHER_THREAD_BLOCKS) >> times;
            let mut layout = Self {
                blocks: blocks.clamp(least.blocks, MAX_BLOCKS),
                slots: (LAUNCHER_SLOTS >> times).max(least.slots),
                ..least
            };
            let labels = (LAUNCHER_LABEL_WORDS >> times).max(2 * PAGE_WORDS);
            layout.label_words = labels - layout.label(0) % PAGE_WORDS;
            layout
        };
        let mut layouts = (0..MAX_BLOCKS.ilog2()).map(halved);
        let largest = layouts.find(|layout| layout.words() as u64 * 8 <= max_bytes);
        largest.unwrap_or_else(|| halved(MAX_BLOCKS.ilog2()))
    }

    /// How many blocks, from the first on, may have been claimed, if [`counter::UNTOUCHED_BLOCKS`] is this.
    #[inline]
    pub fn blocks_in_use(&self, untouched: u64) -> usize {
        (self.blocks as u64).saturating_sub(untouched) as usize
    }

    /// Whether a process could have made it.
    pub(super) fn is_possible(&self) -> bool {
        self.block_words == BLOCK_WORDS
            && (1..=MAX_BLOCKS).contains(&self.blocks)
            && (1..=MAX_SLOTS).contains(&self.slots)
            && self.label_words <= LAUNCHER_LABEL_WORDS
    }

    /// A block's [`DirectoryEntry`].
    #[inline]
    pub fn directory(&self, block: usize) -> usize {
        HEADER_WORDS + block
    }

    /// Where a launcher writes a block's sequence number, once it has read all of the block.
    #[inline]
    pub fn drained(&self, block: usize) -> usize {
        self.directory(self.blocks) + block
    }

    /// The id of the range in a slot, or 0.
    #[inline]
    pub fn slot_id(&self, slot: usize) -> usize {
        self.drained(self.blocks) + slot
    }

    /// A slot.
    #[inline]
    pub fn slot(&self, slot: usize) -> usize {
        self.slot_id(self.slots) + slot * SLOT_WORDS
    }

    /// The label that records know by this offset.
    #[inline]
    pub fn label(&self, offset: usize) -> usize {
        self.slot(self.slots) + offset
    }

    /// A block.
    #[inline]
    pub fn block(&self, block: usize) -> usize {
        let first = self.label(self.label_words);
        first.next_multiple_of(self.block_words) + block * self.block_words
    }

    /// The length of the whole pool.
    pub fn words(&self) -> usize {
        self.block(self.blocks)
    }
}

/// What the directory says of one block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DirectoryEntry {
    /// Tells this use of the block from all other uses of blocks. A thread's later blocks have higher ones.
    pub sequence: u64,
    /// Who may write it.
    pub state: BlockState,
}

/// A stage in the life of a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockState {
    /// It has never been used.
    Unused,
    /// A thread has claimed it, and is overwriting its start.
    Claimed,
    /// Records may be added to it.
    Owned,
    /// It is complete, and may be overwritten.
    Released,
    /// It is complete, and will be passed over once: it was owned for long, so its end is recent.
    Resting,
}

impl DirectoryEntry {
    const STATE_BITS: u32 = 3;

    /// Its word in the directory.
    #[inline]
    pub fn to_word(self) -> u64 {
        self.sequence << Self::STATE_BITS | self.state as u64
    }

    /// Any word is some entry.
    #[inline]
    pub fn from_word(word: u64) -> Self {
        let state = match word % (1 << Self::STATE_BITS) {
            1 => BlockState::Claimed,
            2 => BlockState::Owned,
            3 => BlockState::Released,
            4 => BlockState::Resting,
            _ => BlockState::Unused,
        };
        Self {
            sequence: word >> Self::STATE_BITS,
            state,
        }
    }

    /// Whether nothing more will be added to the block.
    #[inline]
    pub fn is_complete(self) -> bool {
        matches!(self.state, BlockState::Released | BlockState::Resting)
    }

    /// Whether the block holds records.
    pub(super) fn is_readable(self) -> bool {
        self.is_complete() || self.state == BlockState::Owned
    }
}
