//! Reads a pool into an [`EventSink`]: once, or again and again.

use std::collections::{HashMap, HashSet};
use std::{io, mem};

use super::bytes::{PoolBytes, PoolError, read_word};
use super::fetch::{Fetcher, Rest};
use super::header::{self, Header};
use super::layout::counter;
use super::note::Item;
use super::player::Player;
use super::segment::{Batch, Segment, Splitter};
use super::slots;
use super::timeline::MAX_TIME;
use crate::clock::ClockReading;
use crate::format::LeftOut;
use crate::model::{EventSink, ProcessInfo, RangeId};
use crate::record::RecordKind;

/// How often a snapshot tries to get the newest block of each thread before that is overwritten.
const SNAPSHOT_ATTEMPTS: usize = 4;

/// Reads one pool, which it never trusts: whatever the bytes are, it gives an error or events that
/// keep the rules of [`EventSink`].
///
/// Either take a [`snapshot`](Self::snapshot), or [`follow`](Self::follow) any number of times and
/// then [`finish`](Self::finish).
#[derive(Debug)]
pub struct PoolReader {
    header: Header,
    fetcher: Fetcher,
    splitter: Splitter,
    player: Player,
    /// Fetched, and not yet played.
    held: Vec<Segment>,
    /// The start/end ranges that had left the table at the call before, when events were lost.
    ended_unseen: Vec<RangeId>,
    /// How many events were overwritten, those known from a copy among them.
    missed: u64,
    dropped: u64,
    /// The most open ranges that had no slot when events were lost.
    without_slot: u64,
    calls: u64,
}

/// What a reader did not get. An *event* is a range, a mark or a counter's sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Losses {
    /// Events that were overwritten before they were read.
    pub overwritten: u64,
    /// Events that the process could not write: it had too many threads, or its launcher was stuck.
    pub dropped: u64,
    /// Among the overwritten, ranges that were still open, beneath a stack too deep to copy whole.
    pub hidden_ranges: u64,
    /// Start/end ranges that were still open when events were lost, and had no slot to be known from.
    pub without_slot: u64,
    /// Blocks that could not be understood.
    pub damaged_blocks: u64,
}

impl Losses {
    /// The notes by which a trace says so.
    pub fn notes(&self) -> impl Iterator<Item = LeftOut> + use<> {
        let note = |count, note: fn(u64) -> LeftOut| (count > 0).then(|| note(count));
        let notes = [
            note(self.overwritten, LeftOut::Overwritten),
            note(self.dropped, LeftOut::WithoutRoom),
            note(self.hidden_ranges, LeftOut::OuterRanges),
            note(self.without_slot, LeftOut::WithoutSlot),
            note(self.damaged_blocks, LeftOut::DamagedBlocks),
        ];
        notes.into_iter().flatten()
    }
}

/// How a reading ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The time of the unfinished ends of the ranges that are still open. An unfinished end before
    /// that is of a range whose own end was lost.
    pub ended_at: u64,
    /// What is missing.
    pub losses: Losses,
}

impl PoolReader {
    /// Reads the header. Later calls must be given the same pool.
    pub fn open(pool: &(impl PoolBytes + ?Sized)) -> Result<Self, PoolError> {
        let header = Header::read(pool)?;
        Ok(Self {
            fetcher: Fetcher::new(header.layout),
            splitter: Splitter::new(header.layout),
            player: Player::new(ClockReading {
                ticks: header.began_ticks,
                nanos: header.process.began_monotonic,
            }),
            header,
            held: Vec::new(),
            ended_unseen: Vec::new(),
            missed: 0,
            dropped: 0,
            without_slot: 0,
            calls: 0,
        })
    }

    /// What the pool says of itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The pool's process. The trace begins when the pool did.
    pub fn process(&self) -> &ProcessInfo {
        &self.header.process
    }

    /// The process's monotonic clock at `wall` nanoseconds since 1970, in whatever time namespace
    /// it is. It is off by as much as the wall clock has been set since the pool began.
    pub fn monotonic_at(&self, wall: u64) -> u64 {
        let process = self.process();
        let age = wall.saturating_sub(process.began_wall);
        process.began_monotonic.saturating_add(age)
    }

    /// The time of the latest event that a sink has been given.
    pub fn latest_time(&self) -> u64 {
        self.player.now
    }

    /// The losses so far. The first [`follow`](Self::follow) of a flight recorder counts all that
    /// was overwritten before it.
    pub fn losses(&self) -> Losses {
        Losses {
            overwritten: self.missed.saturating_sub(self.player.revived),
            dropped: self.dropped,
            hidden_ranges: self.player.hidden,
            without_slot: self.without_slot,
            damaged_blocks: self.splitter.damaged_blocks,
        }
    }

    /// Gives `sink` all that the pool holds: of each thread, its events since its last gap.
    ///
    /// `now` is as for [`finish`](Self::finish).
    pub fn snapshot(
        mut self,
        pool: &(impl PoolBytes + ?Sized),
        now: Option<u64>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<Outcome, PoolError> {
        for _ in 0..SNAPSHOT_ATTEMPTS {
            if !self.fetch(pool)?.was_overtaken {
                break;
            }
        }
        let slots = self.read_slots(pool)?;
        if self.has_gaps() {
            self.without_slot = read_word(pool, counter::RANGES_WITHOUT_SLOT)?;
            self.keep_since_last_gaps();
            self.leave_out_starts_without_ends(&slots);
        }
        self.play(self.held.len(), &slots, sink);
        Ok(self.finish(now, sink))
    }

    /// Gives `sink` the events that are new since the call before, and returns how many bytes it
    /// read. The very newest wait for the next call. After an error, only `finish` may follow.
    pub fn follow(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<usize, PoolError> {
        let lost_before = (self.missed, self.dropped);
        let mut bytes = self.fetch(pool)?.bytes;
        let ready = self.held.len();
        let slots = match self.calls {
            0 => self.read_slots(pool)?,
            _ => Vec::new(),
        };
        // Another thread may have started a range, or given it fields, just after we had looked at
        // its block, and before the end that we did get. A second look brings those.
        bytes += self.fetch(pool)?.bytes;
        self.play(ready, &slots, sink);
        self.abandon_ended_unseen(sink);
        if (self.missed, self.dropped) != lost_before {
            let without_slot = read_word(pool, counter::RANGES_WITHOUT_SLOT)?;
            self.without_slot = self.without_slot.max(without_slot);
            let open = slots::open_ids(pool, &self.header.layout)?;
            let started = self.player.replay.started_ids();
            self.ended_unseen = started.filter(|id| !open.contains(id)).collect();
        }
        self.calls += 1;
        Ok(bytes)
    }

    /// For a launcher, after each [`follow`](Self::follow): lets the process use again the blocks
    /// that have been read. `write` puts bytes at an offset in the pool.
    pub fn free_blocks(
        &self,
        mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let drained: Vec<_> = self.fetcher.drained().flat_map(u64::to_le_bytes).collect();
        write(self.header.layout.drained(0) as u64 * 8, &drained)?;
        write(counter::PROGRESS as u64 * 8, &self.calls.to_le_bytes())
    }

    /// Gives `sink` the events that were waiting, and an unfinished end for each open range.
    ///
    /// Those ends are at `now` on the process's monotonic clock, or without that at the latest event.
    pub fn finish(mut self, now: Option<u64>, sink: &mut (impl EventSink + ?Sized)) -> Outcome {
        self.play(self.held.len(), &[], sink);
        self.abandon_ended_unseen(sink);
        let ended_at = now.unwrap_or(0).clamp(self.player.now, MAX_TIME);
        self.player.finish(ended_at, sink);
        Outcome {
            ended_at,
            losses: self.losses(),
        }
    }

    fn has_gaps(&self) -> bool {
        self.splitter.has_gaps || self.missed > 0 || self.dropped > 0
    }

    /// Adds what is new to `held`.
    fn fetch(&mut self, pool: &(impl PoolBytes + ?Sized)) -> Result<Fetched, PoolError> {
        // Read first, so that each event in it is in a block that the fetch finds complete, or is lost.
        let released = read_word(pool, counter::RELEASED_EVENTS)?;
        let dropped = read_word(pool, counter::DROPPED_EVENTS)?;
        let (mut batch, mut fetched) = (Batch::default(), Fetched::default());
        let damaged_before = self.splitter.damaged_blocks;
        for chunk in self.fetcher.fetch(pool)? {
            self.splitter.split(pool, &chunk, &mut batch);
            fetched.bytes += chunk.words.len() * 8;
            // What counts is the newest chunk, which comes last.
            fetched.was_overtaken = chunk.rest == Rest::Lost;
        }
        if read_word(pool, header::ID)? != self.header.id {
            self.splitter.damaged_blocks = damaged_before;
            return Err(PoolError::Closed);
        }
        let missed = released.saturating_sub(self.splitter.released_events);
        (self.missed, self.dropped) = (self.missed.max(missed), dropped);
        batch.readings.sort_by_key(|reading| reading.nanos);
        for reading in batch.readings {
            self.player.timeline.add(reading);
        }
        self.player.replay.read_late_fields(&batch.late_fields);
        self.held.append(&mut batch.segments);
        Ok(fetched)
    }

    /// The `Started` note of each open start/end range.
    fn read_slots(&mut self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<Vec<Vec<u64>>> {
        let slots = slots::open_slots(pool, &self.header.layout)?;
        let notes = slots.iter().filter_map(|slot| Item::all(slot).next());
        Ok(notes
            .filter_map(|note| self.splitter.with_label_ids(pool, note))
            .collect())
    }

    /// Plays the first `count` segments of `held`.
    fn play(&mut self, count: usize, slots: &[Vec<u64>], sink: &mut (impl EventSink + ?Sized)) {
        for label in mem::take(&mut self.splitter.labels.new) {
            self.player.add_label(label);
        }
        self.player.fetched_starts = self.has_gaps().then(|| self.held_ids(RecordKind::Start));
        self.player.play(&self.held[..count], slots, sink);
        self.held.drain(..count);
    }

    fn held_ids(&self, kind: RecordKind) -> HashSet<RangeId> {
        let segments = self.held.iter();
        segments.flat_map(|it| it.range_ids(kind)).collect()
    }

    fn abandon_ended_unseen(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        for id in mem::take(&mut self.ended_unseen) {
            self.player.replay.abandon_start(id, sink);
        }
    }

    /// Forgets the segments that a gap follows, so that a range is unfinished only if it is open.
    fn keep_since_last_gaps(&mut self) {
        let mut is_wanted = HashMap::new();
        let mut kept = Vec::new();
        for segment in mem::take(&mut self.held).into_iter().rev() {
            let wanted = is_wanted
                .entry(segment.thread)
                .or_insert(!segment.has_successor);
            if *wanted {
                *wanted = !segment.follows_gap;
                kept.push(segment);
            } else {
                self.missed = self.missed.saturating_add(segment.events);
            }
        }
        kept.reverse();
        self.held = kept;
    }

    /// The same for start/end ranges: one that has no end and is not in the table ended in a gap.
    fn leave_out_starts_without_ends(&mut self, slots: &[Vec<u64>]) {
        let mut unwanted = self.held_ids(RecordKind::Start);
        let open = slots.iter().filter_map(|note| slots::range_id(note));
        for id in open.chain(self.held_ids(RecordKind::End)) {
            unwanted.remove(&id);
        }
        self.missed = self.missed.saturating_add(unwanted.len() as u64);
        self.player.unwanted_starts = unwanted;
    }
}

#[derive(Default)]
struct Fetched {
    bytes: usize,
    /// Whether even the newest block was overwritten before we had copied it.
    was_overtaken: bool,
}
