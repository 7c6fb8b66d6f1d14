//! One pool: its memory, and what the threads that write it share outside that memory.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use annotate_trace::clock::ClockReading;
use annotate_trace::model::ProcessInfo;
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::header::Header;
use annotate_trace::pool::label::{LabelEntry, UNLISTED};
use annotate_trace::pool::layout::Layout;

use super::blocks::{Blocks, Claim};
use super::clock;
use super::slots::Slots;
use crate::enabled::backend::recorder::process_info;
use crate::enabled::catalog::Label;
use crate::enabled::sys::{os, report};

/// So many blocks that ended threads have left part-used wait for new threads.
const SPARE_BLOCKS: usize = 16;

/// Whom a pool is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Flight,
    Launcher,
    Tool,
}

impl Role {
    pub(super) const ALL: [Self; 3] = [Self::Flight, Self::Launcher, Self::Tool];
}

/// A mapping of zeroes that is large enough for its layout.
pub(super) struct Memory {
    start: NonNull<u8>,
    layout: Layout,
    /// Whether a forked child has it too.
    is_inherited: bool,
}

impl Memory {
    pub(super) fn private(layout: Layout) -> Option<Self> {
        Some(Self {
            start: os::map_memory(layout.words().checked_mul(8)?)?,
            layout,
            is_inherited: true,
        })
    }

    /// Creates a file at `path`, which stays locked for as long as it is mapped.
    #[cfg(target_os = "linux")]
    pub(super) fn in_file(
        path: &std::path::Path,
        layout: Layout,
        is_inherited: bool,
    ) -> io::Result<Self> {
        let bytes = layout.words().checked_mul(8);
        let start = os::map_new_file(path, bytes.ok_or(io::ErrorKind::OutOfMemory)?)?;
        Ok(Self {
            start,
            layout,
            is_inherited: is_inherited || !os::keep_from_children(start, layout.words() * 8),
        })
    }

    /// Also gives the file in memory that is mapped, for a launcher. It stays locked while it is mapped.
    #[cfg(target_os = "linux")]
    pub(super) fn shared(layout: Layout, is_inherited: bool) -> io::Result<(Self, std::fs::File)> {
        let bytes = layout.words().checked_mul(8);
        let (start, file) = os::map_new_memory_file(bytes.ok_or(io::ErrorKind::OutOfMemory)?)?;
        let memory = Self {
            start,
            layout,
            is_inherited: is_inherited || !os::keep_from_children(start, layout.words() * 8),
        };
        Ok((memory, file))
    }

    fn bytes(&self) -> usize {
        self.layout.words() * 8
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever borrows from it holds its pool.
        unsafe { os::unmap_memory(self.start, self.bytes()) };
    }
}

pub(super) struct Pool {
    /// These two borrow from `memory`, and so last only as long as the pool does.
    pub(super) blocks: Blocks<'static>,
    pub(super) slots: Slots<'static>,
    pub(super) role: Role,
    /// Tells it from the other pools of this process and its ancestors. Never 0.
    pub(super) serial: u32,
    pub(super) began: ClockReading,
    is_closed: AtomicBool,
    /// How many blocks are owned or spare.
    owned: AtomicUsize,
    /// Each is 0, or a [`SpareBlock`].
    spare: [AtomicU64; SPARE_BLOCKS],
    /// How much of the table of labels is taken.
    label_words: AtomicUsize,
    memory: Memory,
}

/// What it takes to find a label in one pool, without a look at that pool.
#[derive(Clone, Copy)]
pub(super) struct PoolKey {
    role: Role,
    serial: u32,
}

impl PoolKey {
    /// The label's offset in the pool's table, if it has one yet.
    #[inline(always)]
    pub(super) fn offset_of(self, label: &Label) -> Option<u32> {
        // Pairs with the release in `add_label`.
        let known = label.in_pools[self.role as usize].load(Ordering::Acquire);
        (known as u32 == self.serial).then_some((known >> 32) as u32)
    }
}

/// A block that is owned, and by no thread.
#[derive(Clone, Copy)]
pub(super) struct SpareBlock {
    pub(super) block: u32,
    /// How many of its words are taken, which is never 0.
    pub(super) end: u16,
    pub(super) events: u16,
}

impl Pool {
    /// Writes the header. With a `process` whose texts are empty, it allocates nothing.
    pub(super) fn new(role: Role, memory: Memory, id: u64, mut process: ProcessInfo) -> Self {
        static LAST_SERIAL: AtomicU32 = AtomicU32::new(0);

        let (layout, began) = (memory.layout, clock::reading());
        let since = began.nanos.saturating_sub(process.began_monotonic);
        (process.began_monotonic, process.began_wall) = (began.nanos, process.began_wall + since);
        let header = Header {
            layout,
            id,
            process,
            began_ticks: began.ticks,
        };
        let all = NonNull::slice_from_raw_parts(memory.start.cast::<AtomicU64>(), layout.words());
        // SAFETY: the mapping is aligned and this long, and any bits are an `AtomicU64`.
        let words = unsafe { all.as_ref() };
        header.encode(|at, word| words[at].store(word, Ordering::Release));
        Self {
            blocks: Blocks {
                words,
                layout,
                keeps_unread: role == Role::Launcher,
            },
            slots: Slots::in_pool(words, &layout),
            role,
            serial: LAST_SERIAL.fetch_add(1, Ordering::Relaxed) + 1,
            began,
            is_closed: AtomicBool::new(false),
            owned: AtomicUsize::new(0),
            spare: Default::default(),
            label_words: AtomicUsize::new(0),
            memory,
        }
    }

    /// A pool that the program, or whoever started it, has asked for. It allocates, and reads files.
    pub(super) fn for_this_process(role: Role, memory: Memory) -> Self {
        clock::choose(clock::is_counter_trusted());
        let process = process_info::now(&process_info::title());
        Self::new(role, memory, process.began_wall, process)
    }

    pub(super) fn address(&self) -> u64 {
        self.memory.start.addr().get() as u64
    }

    /// One of the header's counters.
    pub(super) fn counter(&self, at: usize) -> &AtomicU64 {
        &self.blocks.words[at]
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Frees the memory, and a file's lock. The addresses stay, for threads that are still writing.
    #[cfg(target_os = "linux")]
    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // SAFETY: the mapping is ours, and is reached only through atomics.
        unsafe { os::replace_with_zeroes(self.memory.start, self.memory.bytes()) };
    }

    /// # Safety
    ///
    /// This is a forked child, in which the pool is never used or dropped.
    pub(super) unsafe fn unmap_in_child(&self) {
        if self.memory.is_inherited {
            // SAFETY: the caller vouches for it.
            unsafe { os::unmap_memory(self.memory.start, self.memory.bytes()) };
        }
    }

    /// Counts one more thread that owns a block, unless too few blocks would be left to take turns.
    pub(super) fn admit_thread(&self) -> bool {
        let limit = self.blocks.layout.blocks * 3 / 4;
        let one_more = |owned| (owned < limit).then_some(owned + 1);
        self.owned
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .is_ok()
    }

    /// Undoes [`admit_thread`](Self::admit_thread).
    pub(super) fn dismiss_thread(&self) {
        self.owned.fetch_sub(1, Ordering::Relaxed);
    }

    /// Returns whether the block was kept. If so, whoever takes it counts as admitted.
    pub(super) fn keep_spare(&self, spare: SpareBlock) -> bool {
        let word =
            u64::from(spare.block) << 32 | u64::from(spare.end) << 16 | u64::from(spare.events);
        self.spare.iter().any(|place| {
            place
                .compare_exchange(0, word, Ordering::Release, Ordering::Relaxed)
                .is_ok()
        })
    }

    pub(super) fn take_spare(&self) -> Option<(Claim, SpareBlock)> {
        let filled = self
            .spare
            .iter()
            .filter(|it| it.load(Ordering::Relaxed) != 0);
        // Pairs with the release in `keep_spare`.
        let mut words = filled.map(|place| place.swap(0, Ordering::Acquire));
        let word = words.find(|&word| word != 0)?;
        let spare = SpareBlock {
            block: (word >> 32) as u32,
            end: (word >> 16) as u16,
            events: word as u16,
        };
        Some((self.blocks.claim_on(spare.block as usize), spare))
    }

    pub(super) fn key(&self) -> PoolKey {
        PoolKey {
            role: self.role,
            serial: self.serial,
        }
    }

    #[inline(always)]
    pub(super) fn offset_of(&self, label: &Label) -> u32 {
        self.key()
            .offset_of(label)
            .unwrap_or_else(|| self.add_label(label))
    }

    /// Threads that race each write an entry, and all use the first one's.
    #[cold]
    #[inline(never)]
    fn add_label(&self, label: &Label) -> u32 {
        let offset = self.write_label(label).unwrap_or_else(|| {
            static FULL: report::Once = report::Once::new();
            if self.role != Role::Tool {
                FULL.warn(format_args!(
                    "the pool has no room for the names of further sites, which are recorded as \"(other)\": make it larger"
                ));
            }
            UNLISTED | u32::from(label.domain.id.0)
        });
        let ours = u64::from(offset) << 32 | u64::from(self.serial);
        // A thread that is late for a closed pool must not take the place of the next one's entry.
        let if_older = |known| ((known as u32) < self.serial).then_some(ours);
        let place = &label.in_pools[self.role as usize];
        let _ = place.fetch_update(Ordering::AcqRel, Ordering::Acquire, if_older);
        self.key().offset_of(label).unwrap_or(offset)
    }

    fn write_label(&self, label: &Label) -> Option<u32> {
        let entry = LabelEntry {
            domain: label.domain.id,
            domain_name: label.domain.name,
            name: label.name,
            category: label.category.map(|category| category.name),
            source: label.source,
            is_poll: label.is_poll,
        };
        let Blocks { words, layout, .. } = self.blocks;
        let with_entry =
            |taken| Some(taken + entry.word_count()).filter(|&end| end <= layout.label_words);
        let offset = self
            .label_words
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, with_entry)
            .ok()?;
        let mut at = layout.label(offset);
        entry.encode(|word| {
            words[at].store(word, Ordering::Relaxed);
            at += 1;
        });
        Some(offset as u32)
    }
}

impl PoolBytes for Pool {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let (into, _) = into.as_chunks_mut();
        let rest = self.blocks.words.get((offset / 8) as usize..);
        let words = rest.and_then(|rest| rest.get(..into.len()));
        for (bytes, word) in into
            .iter_mut()
            .zip(words.ok_or(io::ErrorKind::UnexpectedEof)?)
        {
            *bytes = word.load(Ordering::Relaxed).to_le_bytes();
        }
        std::sync::atomic::fence(Ordering::Acquire);
        Ok(())
    }
}
