//! Where one thread writes in one pool, and how it moves on to its next block.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::clock::ClockReading;
use annotate_trace::meters::Meters;
use annotate_trace::pool::layout::{BLOCK_WORDS, SLOT_WORDS, counter};
use annotate_trace::pool::memo::{self, MemoKind};
use annotate_trace::record::put_text;

use super::blocks::{self, Claim};
use super::held_block::HeldBlock;
use super::open_ranges::OpenRanges;
use super::pool::{PoolKey, SpareBlock};
use super::registry::HeldPool;
use super::slots::Slot;
use super::supervision;
use crate::enabled::backend::Record;
use crate::enabled::backend::records::clock;
use crate::enabled::backend::records::meter::{self, Meter, Reader, Reading};
use crate::enabled::sys::local::Here;
use crate::enabled::sys::os;
use crate::enabled::sys::own_vec::OwnText;
use crate::types::text;

/// The most words that one call of [`Cursor::make_room`] may ask for, besides those of the meters.
pub(super) const MAX_ROOM: usize = 256;
/// A block gives only this much of its thread's name.
const MAX_NAME_BYTES: usize = 256;
/// A block in which no more than this is taken has room for a new thread's memos and first record.
const MAX_SPARE_END: usize = BLOCK_WORDS - MAX_ROOM - 2 * Meters::MAX_WORDS - 64;

/// No record comes later than this after a reading of both clocks.
const READING_NANOS: u64 = 100_000_000;
/// The same in ticks, should a suspend have made the counter's rate seem absurd.
const MAX_READING_TICKS: u64 = 1 << 30;
/// How far ahead of its records a thread asks for the pool's memory.
const PREFETCH_WORDS: usize = 128;
const CLOCK_MEMO_WORDS: usize = 3;
/// A `Started` memo has a header, a thread's serial number and its id before its record.
pub(super) const MAX_SLOT_RECORD: usize = SLOT_WORDS - 3;

/// What each of a thread's blocks says of it.
pub(super) struct ThreadMemos {
    /// Unique in the process. 0 until the thread is named.
    pub(super) serial: u64,
    pub(super) tid: u64,
    pub(super) name: OwnText,
    pub(super) open: OpenRanges,
}

pub(super) struct Cursor {
    /// Where in the block its last word is, which is also its count of words. The cells change while a
    /// [`Room`] borrows the block.
    last: Cell<usize>,
    /// How many ranges, marks and samples have begun in the block.
    events: Cell<u64>,
    reading: ClockReading,
    /// For how long after it the reading serves.
    reading_ticks: u64,
    /// Its thread's.
    meter: Here<Meter>,
    pub(super) pool: HeldBlock,
    pub(super) key: PoolKey,
    claim: Option<Claim>,
    /// The block before, and its count of events, until this one has a record.
    previous: Cell<Option<(Claim, u64)>>,
    /// Each of the thread's records from these ticks on is in the block.
    block_began: u64,
    /// The count for the next `Thread` memo.
    thread_memos: u64,
}

/// The place for a block's next words.
#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    block: &'a [AtomicU64],
    pub(super) words: &'a [AtomicU64],
    /// Where in the block the last of those words is.
    pub(super) last: usize,
}

impl Room<'_> {
    #[inline(always)]
    pub(super) fn write(self, record: Record<'_>, ticks: u64) {
        let mut filler = Filler::new(self.words);
        record.encode(
            ticks,
            #[inline(always)]
            |word| filler.put(word),
        );
    }
}

impl Cursor {
    pub(super) fn new(pool: HeldPool) -> Self {
        Self {
            last: Cell::new(0),
            events: Cell::new(0),
            reading: pool.began,
            reading_ticks: 0,
            meter: meter::current(),
            key: pool.key(),
            pool: HeldBlock::none_in(pool),
            claim: None,
            previous: Cell::new(None),
            block_began: 0,
            thread_memos: 0,
        }
    }

    /// The place for so many words of a record at `ticks`, if that needs no look at the clocks or the meters.
    #[inline(always)]
    pub(super) fn quick_room(&self, words: usize, ticks: u64) -> Option<Room<'_>> {
        (self.meter.is_quiet(Reader::Pools, ticks)).then(|| self.place_for(words))?
    }

    pub(super) fn has_room(&self, words: usize, ticks: u64) -> bool {
        self.is_reading_fresh(ticks) && self.place_for(words).is_some()
    }

    /// Has [`quick_room`](Self::quick_room) serve for as long as both readings do.
    pub(super) fn stay_quiet(&self, meters: &Reading) {
        let age = meters.ticks.wrapping_sub(self.reading.ticks);
        let left = self.reading_ticks.saturating_sub(age);
        self.meter.stay_quiet(Reader::Pools, meters, left);
    }

    /// Appends the meters that differ from `noted`. Where that fails, the next block begins with them.
    pub(super) fn append_meters(&self, reading: &Reading, noted: &Meters) {
        if let Some(room) = self.place_for(Meters::MAX_WORDS) {
            let mut filler = Filler::new(room.words);
            reading.encode_changes(noted, &mut |word| filler.put(word));
            let last = room.last - filler.rest.len();
            self.commit(Room { last, ..room });
        }
    }

    #[inline(always)]
    fn place_for(&self, words: usize) -> Option<Room<'_>> {
        // The casts lose nothing, and tell the compiler that the sum cannot overflow.
        let (block, before) = (self.pool.block(), self.last.get() as u32 as usize);
        let last = before + words as u32 as usize;
        (last < block.len()).then(|| Room {
            block,
            words: &block[before + 1..last + 1],
            last,
        })
    }

    /// Where in the block the next word goes.
    fn end(&self) -> usize {
        self.last.get() + 1
    }

    #[inline(always)]
    fn is_reading_fresh(&self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.reading.ticks) < self.reading_ticks
    }

    /// Hands readers what has been written to `room`.
    #[inline(always)]
    fn commit(&self, room: Room<'_>) {
        self.last.set(room.last);
        blocks::commit(room.block, room.last + 1);
    }

    /// The same for words that begin an event.
    #[inline(always)]
    pub(super) fn commit_event(&self, room: Room<'_>) {
        self.commit(room);
        self.events.set(self.events.get() + 1);
        prefetch(room.words.as_ptr().wrapping_add(PREFETCH_WORDS));
    }

    /// Appends the record that `room` was found for.
    #[inline(always)]
    pub(super) fn fill(&self, room: Room<'_>, record: Record<'_>, ticks: u64) {
        room.write(record, ticks);
        if record.kind.has_label() {
            self.commit_event(room);
        } else {
            self.commit(room);
        }
    }

    /// Appends a record of at most [`MAX_ROOM`] words. If no room could be made, it is dropped.
    #[inline(never)]
    pub(super) fn append(&self, record: Record<'_>, ticks: u64) {
        match self.place_for(record.word_count() as usize) {
            Some(room) => self.fill(room, record, ticks),
            None if record.kind.has_label() => self.count_event(false),
            None => {}
        }
        self.release_previous();
    }

    /// Any sooner, a thread that lost its core between two blocks would have all its events overwritten.
    fn release_previous(&self) {
        if let Some((claim, events)) = self.previous.take() {
            self.pool.blocks().release(claim, events);
        }
    }

    fn append_words(&self, count: usize, words: impl Iterator<Item = u64>) -> bool {
        let Some(room) = self.place_for(count) else {
            return false;
        };
        let mut filler = Filler::new(room.words);
        words.for_each(|word| filler.put(word));
        self.commit(room);
        true
    }

    #[inline(never)]
    pub(super) fn append_memo(&self, kind: MemoKind, argument: u32, body: &[u64]) -> bool {
        let header = [kind.header(body.len(), argument)];
        let is_taken = self.append_words(1 + body.len(), header.iter().chain(body).copied());
        self.release_previous();
        is_taken
    }

    pub(super) fn count_event(&self, is_taken: bool) {
        if is_taken {
            self.events.set(self.events.get() + 1);
        } else if !self.pool.is_closed() {
            let dropped = self.pool.counter(counter::DROPPED_EVENTS);
            dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Keeps a copy of a `Start` record of at most [`MAX_SLOT_RECORD`] words in the slot that was
    /// claimed for it. Commit the record after this: a reader takes a start with no slot for one that has ended.
    #[inline(always)]
    pub(super) fn fill_slot(slot: Slot<'_>, thread: &ThreadMemos, id: u64, start: &[AtomicU64]) {
        slot.fill(
            id,
            #[inline(always)]
            |[header, serial, tid, record @ ..]| {
                header.store(
                    MemoKind::Started.header(2 + start.len(), 0),
                    Ordering::Relaxed,
                );
                serial.store(thread.serial, Ordering::Relaxed);
                tid.store(thread.tid, Ordering::Relaxed);
                for (copy, word) in record.iter().zip(start) {
                    copy.store(word.load(Ordering::Relaxed), Ordering::Relaxed);
                }
            },
        );
    }

    /// The same for a record of any length.
    pub(super) fn fill_slot_shortened(
        slot: Slot<'_>,
        thread: &ThreadMemos,
        id: u64,
        start: Record<'_>,
        ticks: u64,
    ) {
        let words: [AtomicU64; MAX_SLOT_RECORD] = Default::default();
        let mut filler = Filler::new(&words);
        start.encode_within(MAX_SLOT_RECORD, ticks, &mut |word| filler.put(word));
        Self::fill_slot(
            slot,
            thread,
            id,
            &words[..MAX_SLOT_RECORD - filler.rest.len()],
        );
    }

    /// Whether the range in `slot` began in this block.
    #[inline(always)]
    pub(super) fn has_start(&self, thread: &ThreadMemos, slot: Slot<'_>) -> bool {
        let [_, serial, _, _, ticks, ..] = slot.words;
        serial.load(Ordering::Relaxed) == thread.serial
            && ticks.load(Ordering::Relaxed) >= self.block_began
    }

    /// Appends an `End` record, after a copy of its start if that is in another block. There must be
    /// room for a slot's words too.
    pub(super) fn append_end(&self, thread: &ThreadMemos, id: u64, end: Record<'_>, ticks: u64) {
        let slot = self.pool.slots().find(id);
        if let Some(slot) = slot.filter(|&slot| !self.has_start(thread, slot)) {
            let words = slot.words.iter().map(|word| word.load(Ordering::Relaxed));
            let length = memo::length_after(slot.words[0].load(Ordering::Relaxed));
            self.append_words((1 + length).min(SLOT_WORDS), words.take(1 + length));
        }
        self.append(end, ticks);
        if let Some(slot) = slot {
            slot.free();
            self.pool.slots().note_room();
        }
    }

    /// Reads the clocks, or takes another block, or both. An append must follow, which fails if this has.
    #[cold]
    #[inline(never)]
    pub(super) fn make_room(&mut self, thread: &ThreadMemos, words: usize) {
        let _errno = os::KeptErrno::new();
        let has_new_reading = self.renew_reading();
        if self.pool.is_closed() {
            self.pool.set_block(None);
        } else if self.end() + CLOCK_MEMO_WORDS + words > self.pool.block().len() {
            self.move_to_next_block(thread);
        } else if has_new_reading {
            let ClockReading { ticks, nanos } = self.reading;
            self.append_memo(MemoKind::Clock, 0, &[ticks, nanos]);
        }
    }

    fn renew_reading(&mut self) -> bool {
        if self.is_reading_fresh(clock::ticks()) {
            return false;
        }
        let (began, now) = (self.pool.began, clock::reading());
        // The reader knows the clock's rate only from readings, so in a young pool they come sooner.
        let age_ticks = u128::from(now.ticks.wrapping_sub(began.ticks));
        let age_nanos = now.nanos.saturating_sub(began.nanos).max(READING_NANOS);
        let ticks = age_ticks * u128::from(READING_NANOS) / u128::from(age_nanos);
        (self.reading, self.reading_ticks) = (now, (ticks as u64).min(MAX_READING_TICKS));
        let latest = self.pool.counter(counter::LATEST_READING);
        latest.store(now.nanos, Ordering::Relaxed);
        supervision::check_reader(&self.pool, now.nanos);
        true
    }

    fn move_to_next_block(&mut self, thread: &ThreadMemos) {
        let Some((claim, end, events)) = self.next_block(thread) else {
            // The count then shows the reader a gap.
            self.thread_memos += u64::from(!self.pool.block().is_empty() || self.thread_memos == 0);
            self.pool.set_block(None);
            // Otherwise the ranges whose ends are now dropped would seem to be open.
            return self.give_up_block();
        };
        // The thread may have waited.
        self.renew_reading();
        let old_events = self.events.replace(events);
        self.pool.set_block(Some(claim));
        self.last.set(end - 1);
        self.write_first_memos(thread);
        self.block_began = clock::ticks();
        self.pool.blocks().publish(claim);
        let old = self.claim.replace(claim);
        self.previous.set(old.map(|it| (it, old_events)));
    }

    /// A block, the end of what is in it, and how many events those are.
    fn next_block(&self, thread: &ThreadMemos) -> Option<(Claim, usize, u64)> {
        let pool = &*self.pool;
        let fresh = || supervision::claim_block(pool).map(|claim| (claim, 1, 0));
        if self.claim.is_some() {
            return fresh();
        }
        if thread.open.is_empty()
            && let Some((claim, spare)) = pool.take_spare()
        {
            return Some((claim, spare.end.into(), spare.events.into()));
        }
        pool.admit_thread().then(fresh)?.or_else(|| {
            pool.dismiss_thread();
            None
        })
    }

    /// They are committed as one, so that no reader has the thread without its open ranges.
    fn write_first_memos(&mut self, thread: &ThreadMemos) {
        let (block, mut end) = (self.pool.block(), self.end());
        let mut write = |kind: MemoKind, body: &mut dyn FnMut(&mut Filler<'_>) -> usize| {
            let mut filler = Filler::new(&block[end + 1..]);
            let argument = body(&mut filler) as u32;
            let next = block.len() - filler.rest.len();
            block[end].store(kind.header(next - end - 1, argument), Ordering::Relaxed);
            end = next;
        };
        write(MemoKind::Thread, &mut |filler| {
            for word in [thread.serial, thread.tid, self.thread_memos] {
                filler.put(word);
            }
            let name = text::cut(&thread.name, MAX_NAME_BYTES);
            put_text(Some(name), &mut |word| filler.put(word));
            0
        });
        write(MemoKind::Clock, &mut |filler| {
            filler.put(self.reading.ticks);
            filler.put(self.reading.nanos);
            0
        });
        write(MemoKind::Open, &mut |filler| {
            thread.open.copy(&self.pool, |word| filler.put(word))
        });
        self.last.set(end - 1);
        self.thread_memos += 1;
        blocks::commit(block, end);
    }

    /// For a thread that ends. The next new thread gets the rest of its block.
    pub(super) fn leave(mut self, thread: &ThreadMemos) {
        if self.pool.is_closed() || self.claim.is_none() {
            return;
        }
        if self.end() >= self.pool.block().len() {
            self.make_room(thread, 1);
        }
        let has_ended = self.append_memo(MemoKind::ThreadEnded, 0, &[]);
        let Some(claim) = self.claim else { return };
        let spare = SpareBlock {
            block: claim.block as u32,
            end: self.end() as u16,
            events: self.events.get() as u16,
        };
        if !(has_ended && self.end() <= MAX_SPARE_END && self.pool.keep_spare(spare)) {
            self.give_up_block();
        }
    }

    fn give_up_block(&mut self) {
        if let Some(claim) = self.claim.take() {
            self.pool.blocks().release(claim, self.events.take());
            self.pool.dismiss_thread();
        }
    }
}

/// A pool is larger than the processor's nearer caches, whose own prefetching stops at each page.
#[inline(always)]
fn prefetch(_word: *const AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which ignores a bad address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_word.cast());
    }
}

/// Writes one word after another, as far as there is room.
struct Filler<'a> {
    rest: &'a [AtomicU64],
}

impl<'a> Filler<'a> {
    #[inline(always)]
    fn new(words: &'a [AtomicU64]) -> Self {
        Self { rest: words }
    }

    #[inline(always)]
    fn put(&mut self, word: u64) {
        if let Some((place, rest)) = self.rest.split_first() {
            place.store(word, Ordering::Relaxed);
            self.rest = rest;
        }
    }
}
