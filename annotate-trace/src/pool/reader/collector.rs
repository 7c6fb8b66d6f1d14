//! Copies what is new out of a pool, and counts what it has missed.

use std::collections::{HashMap, HashSet};
use std::{io, mem};

use super::fetch::{Fetcher, Rest};
use super::losses::Losses;
use super::round::Round;
use super::segment::Splitter;
use crate::clock::ClockReading;
use crate::model::RangeId;
use crate::pool::bytes::{PoolBytes, PoolError, read_word};
use crate::pool::header::{self, Header};
use crate::pool::layout::counter;
use crate::pool::memo::Item;
use crate::pool::slots;
use crate::record::RecordKind;

/// How often a snapshot tries to get the newest block of each thread before that is overwritten.
const SNAPSHOT_ATTEMPTS: usize = 4;

/// Reads one pool into [`Round`]s. It never trusts the pool.
///
/// Either take a [`snapshot`](Self::snapshot), or [`look`](Self::look) and
/// [`look_again`](Self::look_again) any number of times. After an error, neither may follow.
#[derive(Debug)]
pub struct Collector {
    header: Header,
    fetcher: Fetcher,
    splitter: Splitter,
    /// The one that is being collected.
    round: Round,
    rounds: u64,
    /// The overwritten events include those that a player will know from a copy.
    losses: Losses,
    /// The signs of loss when the table of open ranges was last read.
    checked_at: [u64; 3],
}

impl Collector {
    /// Reads the header. Later calls must be given the same pool.
    pub fn open(pool: &(impl PoolBytes + ?Sized)) -> Result<Self, PoolError> {
        let header = Header::read(pool)?;
        Ok(Self {
            fetcher: Fetcher::new(header.layout),
            splitter: Splitter::new(header.layout),
            header,
            round: Round::default(),
            rounds: 0,
            losses: Losses::default(),
            checked_at: [0; 3],
        })
    }

    /// What the pool says of itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Begins a round. Look at all pools of a process before looking again at any, so that the
    /// rounds hold all that their threads did before any segment that is due.
    pub fn look(&mut self, pool: &(impl PoolBytes + ?Sized)) -> Result<(), PoolError> {
        self.fetch(pool)?;
        self.round.due = self.round.segments.len();
        Ok(())
    }

    /// Completes a round. With no look before it, nothing in it is due.
    pub fn look_again(&mut self, pool: &(impl PoolBytes + ?Sized)) -> Result<Round, PoolError> {
        if self.rounds == 0 {
            self.read_slots(pool)?;
        }
        if mem::replace(
            &mut self.checked_at,
            self.splitter.signs_of_loss(self.losses),
        ) != self.checked_at
        {
            self.round.still_open = Some(slots::open_ids(pool, &self.header.layout)?);
            self.count_ranges_without_slot(pool)?;
        }
        self.fetch(pool)?;
        Ok(self.take_round())
    }

    /// All that the pool holds: of each thread, its events since its last gap.
    pub fn snapshot(mut self, pool: &(impl PoolBytes + ?Sized)) -> Result<Round, PoolError> {
        for _ in 0..SNAPSHOT_ATTEMPTS {
            if !self.fetch(pool)? {
                break;
            }
        }
        self.read_slots(pool)?;
        if self.has_gaps() {
            self.count_ranges_without_slot(pool)?;
            self.keep_since_last_gaps();
            self.leave_out_starts_without_ends();
        }
        self.round.due = self.round.segments.len();
        Ok(self.take_round())
    }

    /// For a launcher, after each round: lets the process use again the blocks that have been read.
    /// `write` puts bytes at an offset in the pool.
    pub fn free_blocks(
        &self,
        mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let drained: Vec<_> = self.fetcher.drained().flat_map(u64::to_le_bytes).collect();
        write(self.header.layout.drained(0) as u64 * 8, &drained)?;
        write(counter::PROGRESS as u64 * 8, &self.rounds.to_le_bytes())
    }

    fn has_gaps(&self) -> bool {
        self.splitter.signs_of_loss(self.losses) != [0; 3]
    }

    /// Adds what is new to the round. Returns whether even the newest block was overwritten first.
    fn fetch(&mut self, pool: &(impl PoolBytes + ?Sized)) -> Result<bool, PoolError> {
        // Read first, so that each event in it is in a block that the fetch finds complete, or is lost.
        let released = read_word(pool, counter::RELEASED_EVENTS)?;
        self.losses.dropped = read_word(pool, counter::DROPPED_EVENTS)?;
        let mut was_overtaken = false;
        for chunk in self.fetcher.fetch(pool)? {
            self.splitter.split(pool, &chunk, &mut self.round);
            was_overtaken = chunk.rest == Rest::Lost;
        }
        if read_word(pool, header::ID)? != self.header.id {
            return Err(PoolError::Closed);
        }
        let missed = released.saturating_sub(self.splitter.released_events);
        self.losses.overwritten = self.losses.overwritten.max(missed);
        Ok(was_overtaken)
    }

    fn read_slots(&mut self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<()> {
        let slots = slots::open_slots(pool, &self.header.layout)?;
        let memos = slots.iter().filter_map(|slot| Item::all(slot).next());
        let memos = memos.filter_map(|memo| self.splitter.with_label_ids(pool, memo));
        self.round.slots = memos.flatten().collect();
        Ok(())
    }

    fn count_ranges_without_slot(&mut self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<()> {
        let count = read_word(pool, counter::RANGES_WITHOUT_SLOT)?;
        self.losses.without_slot = self.losses.without_slot.max(count);
        Ok(())
    }

    #[inline]
    fn take_round(&mut self) -> Round {
        self.rounds += 1;
        self.losses.damaged_blocks = self.splitter.damaged_blocks;
        self.round.readings.sort_by_key(|reading| reading.nanos);
        Round {
            began: ClockReading {
                ticks: self.header.began_ticks,
                nanos: self.header.process.began_monotonic,
            },
            labels: mem::take(&mut self.splitter.labels.new),
            losses: self.losses,
            has_gaps: self.has_gaps(),
            ..mem::take(&mut self.round)
        }
    }

    /// Forgets the segments that a gap follows, so that a range is unfinished only if it is open.
    #[inline]
    fn keep_since_last_gaps(&mut self) {
        let mut is_wanted = HashMap::new();
        let mut kept = Vec::new();
        for segment in mem::take(&mut self.round.segments).into_iter().rev() {
            let wanted = is_wanted
                .entry(segment.writer.serial)
                .or_insert(!segment.has_successor);
            if *wanted {
                *wanted = !segment.follows_gap;
                kept.push(segment);
            } else {
                self.count_as_overwritten(segment.events);
            }
        }
        kept.reverse();
        self.round.segments = kept;
    }

    /// The same for start/end ranges: one that has no end and is not in the table ended in a gap.
    #[inline]
    fn leave_out_starts_without_ends(&mut self) {
        let ids = |kind| (self.round.segments.iter()).flat_map(move |it| it.range_ids(kind));
        let mut unwanted: HashSet<RangeId> = ids(RecordKind::Start).collect();
        let open = Item::all(&self.round.slots).filter_map(|memo| slots::range_id(memo.words));
        for id in open.chain(ids(RecordKind::End)) {
            unwanted.remove(&id);
        }
        self.count_as_overwritten(unwanted.len() as u64);
        let is_unwanted = |item: &Item<'_>| {
            (item.range_id(RecordKind::Start)).is_some_and(|id| unwanted.contains(&id))
        };
        for segment in &mut self.round.segments {
            let kept = Item::all(&segment.words).filter(|item| !is_unwanted(item));
            segment.words = kept.flat_map(|item| item.words).copied().collect();
        }
    }

    fn count_as_overwritten(&mut self, events: u64) {
        self.losses.overwritten = self.losses.overwritten.saturating_add(events);
    }
}
