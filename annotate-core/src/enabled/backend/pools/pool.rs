//! One pool: its memory, and what the threads that write it share outside that memory.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use annotate_trace::clock::ClockReading;
use annotate_trace::model::ProcessInfo;
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::header::Header;
use annotate_trace::pool::label::{LabelEntry, UNLISTED};

use super::blocks::{Blocks, Claim};
use super::memory::Memory;
use super::slots::Slots;
use crate::enabled::backend::records::{clock, process_info};
use crate::enabled::catalog::Label;
use crate::enabled::sys::{os, report};

/// So many blocks that ended threads have left part-used wait for new threads.
const SPARE_BLOCKS: usize = 16;

/// Whom a pool is for. A thread makes room in this order, so that it holds no second block of another pool while
/// it waits for a launcher.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Launcher,
    Flight,
    Watcher,
}

impl Role {
    pub(super) const ALL: [Self; 3] = [Self::Launcher, Self::Flight, Self::Watcher];
}

pub(super) struct Pool {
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

        let (layout, began) = (memory.layout(), clock::reading());
        let since = began.nanos.saturating_sub(process.began_monotonic);
        (process.began_monotonic, process.began_wall) = (began.nanos, process.began_wall + since);
        let header = Header {
            layout,
            id,
            process,
            began_ticks: began.ticks,
            program: os::program_id(),
        };
        let words = memory.words();
        header.encode(|at, word| words[at].store(word, Ordering::Release));
        Self {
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
        clock::choose();
        let process = process_info::now(&process_info::title());
        Self::new(role, memory, process.began_wall, process)
    }

    pub(super) fn blocks(&self) -> Blocks<'_> {
        Blocks {
            words: self.memory.words(),
            layout: self.memory.layout(),
            keeps_unread: self.role == Role::Launcher,
        }
    }

    /// The block's words, for its owner.
    pub(super) fn block(&self, claim: Claim) -> Option<&[AtomicU64]> {
        self.memory.block(claim.block)
    }

    /// For a launcher's pool. Its first page faults come here, where they are in no range.
    pub(super) fn prepare_for_launcher(&self) {
        self.blocks().mark_untouched();
        let first_words = [self.memory.label(0, 1), self.memory.block(0)];
        first_words.into_iter().flatten().for_each(touch);
    }

    /// For the same. It grows only while fewer than `max_unread` blocks wait for the launcher.
    pub(super) fn claim_drained(&self, max_unread: usize) -> Option<Claim> {
        let limit = self.owned.load(Ordering::Relaxed) + max_unread;
        let may_touch = |block| block < limit && self.memory.block(block).is_some();
        let claim = self.blocks().claim_drained(may_touch)?;
        touch(self.block(claim)?);
        Some(claim)
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> Slots<'_> {
        self.memory.slots()
    }

    pub(super) fn address(&self) -> u64 {
        self.memory.words().as_ptr().addr() as u64
    }

    /// One of the header's counters.
    pub(super) fn counter(&self, at: usize) -> &AtomicU64 {
        &self.memory.words()[at]
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Frees the memory, and a file's lock. The addresses stay, for threads that are still writing.
    #[cfg(target_os = "linux")]
    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.memory.discard();
    }

    /// # Safety
    ///
    /// This is a forked child, in which the pool is never used or dropped.
    pub(super) unsafe fn unmap_in_child(&self) {
        // SAFETY: the caller vouches for it.
        unsafe { self.memory.unmap_in_child() };
    }

    /// Counts one more thread that owns a block, unless too few blocks would be left to take turns.
    pub(super) fn admit_thread(&self) -> bool {
        let limit = self.blocks().layout.blocks * 3 / 4;
        let has_room =
            |owned: usize| owned < limit && self.memory.block(owned * 4 / 3 + 1).is_some();
        let one_more = |owned| has_room(owned).then_some(owned + 1);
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
        Some((self.blocks().claim_on(spare.block as usize), spare))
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
            let advice = match self.role {
                Role::Flight => Some("make it larger"),
                Role::Launcher if !self.is_closed() => Some("raise `ulimit -f` or `-v`"),
                Role::Launcher | Role::Watcher => None,
            };
            if let Some(advice) = advice {
                FULL.warn(format_args!(
                    "the pool has no room for the names of further sites, which are recorded as \"(other)\": {advice}"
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
        let (layout, length) = (self.memory.layout(), entry.word_count());
        let with_entry = |taken| Some(taken + length).filter(|&end| end <= layout.label_words);
        let offset = self
            .label_words
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, with_entry)
            .ok()?;
        let (words, mut at) = (self.memory.label(offset, length)?, 0);
        entry.encode(&mut |word| {
            words[at].store(word, Ordering::Relaxed);
            at += 1;
        });
        Some(offset as u32)
    }
}

/// Has the system fill in the pages of words that are about to be overwritten.
fn touch(words: &[AtomicU64]) {
    const LEAST_PAGE_WORDS: usize = 512;
    for word in words.iter().step_by(LEAST_PAGE_WORDS) {
        word.store(0, Ordering::Relaxed);
    }
}

impl PoolBytes for Pool {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let (into, _) = into.as_chunks_mut();
        let rest = self.memory.words().get((offset / 8) as usize..);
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
