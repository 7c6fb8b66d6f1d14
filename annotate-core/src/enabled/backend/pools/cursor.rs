//! Where one thread writes in one pool, and how it moves on to its next block.

use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::clock::ClockReading;
use annotate_trace::pool::layout::{BLOCK_WORDS, SLOT_WORDS, counter};
use annotate_trace::pool::note::{self, NoteKind};
use annotate_trace::record::put_text;

use super::blocks::{self, Claim};
use super::open_ranges::OpenRanges;
use super::pool::SpareBlock;
use super::registry::HeldPool;
use super::{clock, supervision};
use crate::enabled::backend::Record;
use crate::enabled::sys::os;
use crate::enabled::sys::own_vec::OwnText;
use crate::types::text;

/// The most words that one call of [`Cursor::make_room`] may ask for.
pub(super) const MAX_ROOM: usize = 256;
/// A block gives only this much of its thread's name.
const MAX_NAME_BYTES: usize = 256;
/// A block in which no more than this is taken has room for a new thread's notes and first record.
const MAX_SPARE_END: usize = BLOCK_WORDS - MAX_ROOM - 64;

/// No record comes later than this after a reading of both clocks.
const READING_NANOS: u64 = 100_000_000;
/// The same in ticks, should a suspend have made the counter's rate seem absurd.
const MAX_READING_TICKS: u64 = 1 << 30;
const CLOCK_NOTE_WORDS: usize = 3;
/// A `Started` note has a header, a thread's serial number and its id before its record.
const STARTED_RECORD: usize = 3;

/// What each of a thread's blocks says of it.
pub(super) struct ThreadNotes {
    /// Unique in the process. 0 until the thread is named.
    pub(super) serial: u64,
    pub(super) tid: u64,
    pub(super) name: OwnText,
    pub(super) open: OpenRanges,
}

pub(super) struct Cursor {
    /// The thread's block, which lasts as long as `pool` is held. Empty while it may not be written.
    block: &'static [AtomicU64],
    /// Where the next word goes.
    end: usize,
    /// How many ranges, marks and samples have begun in the block.
    events: u64,
    reading: ClockReading,
    /// For how long after it the reading serves.
    reading_ticks: u64,
    pub(super) pool: HeldPool,
    claim: Option<Claim>,
    /// Each of the thread's records from these ticks on is in the block.
    block_began: u64,
    /// The count for the next `Thread` note.
    thread_notes: u64,
}

impl Cursor {
    pub(super) fn new(pool: HeldPool) -> Self {
        Self {
            block: &[],
            end: 1,
            events: 0,
            reading: pool.began,
            reading_ticks: 0,
            pool,
            claim: None,
            block_began: 0,
            thread_notes: 0,
        }
    }

    /// Whether so many words of a record at `ticks` can be appended as things are.
    #[inline(always)]
    pub(super) fn has_room(&self, words: usize, ticks: u64) -> bool {
        self.end + words <= self.block.len() && self.is_reading_fresh(ticks)
    }

    #[inline(always)]
    fn is_reading_fresh(&self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.reading.ticks) < self.reading_ticks
    }

    /// Appends the `count` words that `write` gives, if there is room, and returns whether there was.
    #[inline(always)]
    fn append_words(&mut self, count: usize, write: impl FnOnce(&mut Filler<'_>)) -> bool {
        let (block, end) = (self.block, self.end + count);
        let Some(words) = block.get(self.end..end) else {
            return false;
        };
        write(&mut Filler::new(words));
        self.end = end;
        blocks::commit(block, end);
        true
    }

    /// Appends a record of at most [`MAX_ROOM`] words. If no room could be made, it is dropped.
    #[inline(always)]
    pub(super) fn append(&mut self, record: Record<'_>, ticks: u64) {
        let is_taken = self.append_words(record.word_count() as usize, |filler| {
            record.encode(ticks, |word| filler.put(word));
        });
        if record.kind.has_label() {
            self.count_event(is_taken);
        }
    }

    pub(super) fn append_note(&mut self, kind: NoteKind, argument: u32, body: &[u64]) -> bool {
        self.append_words(1 + body.len(), |filler| {
            filler.put(kind.header(body.len(), argument));
            body.iter().for_each(|&word| filler.put(word));
        })
    }

    #[inline(always)]
    pub(super) fn count_event(&mut self, is_taken: bool) {
        if is_taken {
            self.events += 1;
        } else {
            self.count_dropped_event();
        }
    }

    #[cold]
    #[inline(never)]
    fn count_dropped_event(&self) {
        if !self.pool.is_closed() {
            let dropped = self.pool.counter(counter::DROPPED_EVENTS);
            dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Keeps a copy of a `Start` record in the table of open ranges.
    #[inline(always)]
    pub(super) fn add_slot(&self, thread: &ThreadNotes, id: u64, start: Record<'_>, ticks: u64) {
        self.pool.slots().add(id, |slot| {
            let mut filler = Filler::new(&slot[1..]);
            filler.put(thread.serial);
            filler.put(thread.tid);
            start.encode_within(SLOT_WORDS - STARTED_RECORD, ticks, |word| filler.put(word));
            slot[0].store(NoteKind::Started.header(filler.count, 0), Ordering::Relaxed);
        });
    }

    /// Appends an `End` record, after a copy of its start if that is in another block. There must be
    /// room for a slot's words too.
    #[inline(always)]
    pub(super) fn append_end(
        &mut self,
        thread: &ThreadNotes,
        id: u64,
        end: Record<'_>,
        ticks: u64,
    ) {
        let blocks = self.pool.blocks;
        let slots = super::slots::Slots {
            words: blocks.words,
            layout: &blocks.layout,
        };
        let Some(slot) = slots.find(id) else {
            return self.append(end, ticks);
        };
        let word = |at: usize| slot.words[at].load(Ordering::Relaxed);
        let (started_by, started_at) = (word(1), word(STARTED_RECORD + 1));
        if started_by != thread.serial || started_at < self.block_began {
            let count = (1 + note::length_after(word(0))).min(SLOT_WORDS);
            self.append_words(count, |filler| {
                (0..count).for_each(|at| filler.put(word(at)))
            });
        }
        self.append(end, ticks);
        slot.free();
    }

    /// Reads the clocks, or takes another block, or both. If it fails, appends do too.
    #[cold]
    #[inline(never)]
    pub(super) fn make_room(&mut self, thread: &ThreadNotes, words: usize) {
        let _errno = os::KeptErrno::new();
        let has_new_reading = self.renew_reading();
        if self.pool.is_closed() {
            self.block = &[];
        } else if self.end + CLOCK_NOTE_WORDS + words > self.block.len() {
            self.move_to_next_block(thread);
        } else if has_new_reading {
            let ClockReading { ticks, nanos } = self.reading;
            self.append_note(NoteKind::Clock, 0, &[ticks, nanos]);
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

    fn move_to_next_block(&mut self, thread: &ThreadNotes) {
        let Some((claim, end, events)) = self.next_block(thread) else {
            // The count then shows the reader a gap.
            self.thread_notes += u64::from(!self.block.is_empty() || self.thread_notes == 0);
            self.block = &[];
            return;
        };
        // The thread may have waited.
        self.renew_reading();
        let (blocks, old_events) = (self.pool.blocks, self.events);
        (self.block, self.end, self.events) = (blocks.words_of(claim), end, events);
        self.write_first_notes(thread);
        self.block_began = clock::ticks();
        blocks.publish(claim);
        if let Some(old) = self.claim.replace(claim) {
            blocks.release(old, old_events);
        }
    }

    /// A block, the end of what is in it, and how many events those are.
    fn next_block(&self, thread: &ThreadNotes) -> Option<(Claim, usize, u64)> {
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
    fn write_first_notes(&mut self, thread: &ThreadNotes) {
        let (block, mut end) = (self.block, self.end);
        let mut write = |kind: NoteKind, body: &mut dyn FnMut(&mut Filler<'_>) -> usize| {
            let mut filler = Filler::new(&block[end + 1..]);
            let argument = body(&mut filler) as u32;
            block[end].store(kind.header(filler.count, argument), Ordering::Relaxed);
            end += 1 + filler.count;
        };
        write(NoteKind::Thread, &mut |filler| {
            for word in [thread.serial, thread.tid, self.thread_notes] {
                filler.put(word);
            }
            let name = text::cut(&thread.name, MAX_NAME_BYTES);
            put_text(Some(name), &mut |word| filler.put(word));
            0
        });
        write(NoteKind::Clock, &mut |filler| {
            filler.put(self.reading.ticks);
            filler.put(self.reading.nanos);
            0
        });
        write(NoteKind::Open, &mut |filler| {
            thread.open.copy(&self.pool, |word| filler.put(word))
        });
        (self.end, self.thread_notes) = (end, self.thread_notes + 1);
        blocks::commit(block, end);
    }

    /// For a thread that ends. The next new thread gets the rest of its block.
    pub(super) fn leave(mut self, thread: &ThreadNotes) {
        if self.pool.is_closed() || self.claim.is_none() {
            return;
        }
        if self.end >= self.block.len() {
            self.make_room(thread, 1);
        }
        let has_ended = self.append_note(NoteKind::ThreadEnded, 0, &[]);
        let Some(claim) = self.claim else { return };
        let spare = SpareBlock {
            block: claim.block as u32,
            end: self.end as u16,
            events: self.events as u16,
        };
        if !(has_ended && self.end <= MAX_SPARE_END && self.pool.keep_spare(spare)) {
            self.pool.blocks.release(claim, self.events);
            self.pool.dismiss_thread();
        }
    }
}

/// Writes one word after another, as far as there is room.
struct Filler<'a> {
    words: &'a [AtomicU64],
    count: usize,
}

impl<'a> Filler<'a> {
    #[inline(always)]
    fn new(words: &'a [AtomicU64]) -> Self {
        Self { words, count: 0 }
    }

    #[inline(always)]
    fn put(&mut self, word: u64) {
        if let Some(place) = self.words.get(self.count) {
            place.store(word, Ordering::Relaxed);
            self.count += 1;
        }
    }
}
