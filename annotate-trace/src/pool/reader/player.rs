//! Plays the rounds of one pool as events: whole, or a few records at a time beside other pools'.

use std::collections::HashSet;

use super::losses::Losses;
use super::round::{Round, Segment};
use super::threads::{Moment, Progress, Threads};
use crate::model::{EventId, EventSink, RangeId};
use crate::pool::header::MAX_TIME;
use crate::record::RecordKind;

/// Whatever its rounds hold, it gives events that keep the rules of [`EventSink`].
#[derive(Clone, Debug)]
pub struct Player {
    threads: Threads,
    /// Those of this round, after those of the round before that were not due then.
    held: Vec<(Segment, Progress)>,
    /// How many of them are due.
    due: usize,
    still_open: Option<Vec<RangeId>>,
    /// As the collector has counted them.
    collected: Losses,
    /// What was lost before the recording began.
    earlier: Losses,
    has_gaps: bool,
    is_history: bool,
    is_closed: bool,
}

/// How a reading ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The time of the unfinished ends of the ranges that are still open.
    pub ended_at: u64,
    /// What is missing.
    pub losses: Losses,
}

impl Player {
    /// `first` is the pool's first round, which is yet to be played.
    #[inline]
    pub fn new(first: &Round) -> Self {
        Self {
            threads: Threads::new(first.began),
            held: Vec::new(),
            due: 0,
            still_open: None,
            collected: Losses::default(),
            earlier: Losses::default(),
            has_gaps: false,
            is_history: false,
            is_closed: false,
        }
    }

    /// Gives `sink` the events that are due.
    pub fn play(&mut self, round: Round, sink: &mut (impl EventSink + ?Sized)) {
        self.begin_round(round, sink);
        for segment in 0..self.due {
            self.play_segment(segment, None, sink);
        }
        self.end_round(sink);
    }

    /// Until [`end_round`](Self::end_round), each thread's segments can be played in their order.
    pub fn begin_round(&mut self, round: Round, sink: &mut (impl EventSink + ?Sized)) {
        self.due = self.held.len() + round.due;
        let unplayed = |segment| (segment, Progress::Unplayed);
        self.held.extend(round.segments.into_iter().map(unplayed));
        self.collected = self.collected.combine(round.losses, u64::max);
        self.has_gaps |= round.has_gaps;
        (self.still_open, self.is_history) = (round.still_open, round.is_history);
        self.is_closed = round.is_closed;
        let threads = &mut self.threads;
        (round.labels.into_iter()).for_each(|label| threads.add_label(label));
        (round.readings.into_iter()).for_each(|reading| threads.timeline.add(reading));
        threads.replay.read_late_fields(&round.late_fields);
        if self.has_gaps {
            let fetched = self.held_ids(RecordKind::Start);
            let due = self.held[..self.due].iter().map(|(segment, _)| segment);
            (self.threads).start_from_copies(due, &round.slots, &fetched, sink);
        }
    }

    /// For each segment that can be played, the system's id of its thread.
    pub fn segments(&self) -> impl Iterator<Item = u64> {
        self.held.iter().map(|(segment, _)| segment.writer.tid)
    }

    /// How many of those must be played in this round. They come first.
    pub fn due(&self) -> usize {
        self.due
    }

    /// Plays what is left of a segment, or only its records up to `until`. Returns when the next
    /// of them was made, if one is left.
    pub fn play_segment(
        &mut self,
        segment: usize,
        until: Option<Moment>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<Moment> {
        let (segment, progress) = &mut self.held[segment];
        self.threads.play(segment, progress, until, sink)
    }

    /// To be called when the segments that are due have been played.
    pub fn end_round(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        self.held.drain(..std::mem::take(&mut self.due));
        self.threads.replay.end_round(sink);
        if self.is_closed {
            self.threads.lose_all(sink);
        } else if let Some(still_open) = self.still_open.take() {
            // An end is written before its slot is freed. So one that has not been fetched is lost.
            let mut may_end = self.held_ids(RecordKind::End);
            may_end.extend(still_open);
            self.threads.lose_starts(&may_end, sink);
        }
        if self.is_history {
            // The other counts are of ranges that are still open, or of what is wrong with the pool.
            let Losses {
                overwritten,
                dropped,
                ..
            } = self.losses();
            (self.earlier.overwritten, self.earlier.dropped) = (overwritten, dropped);
        }
    }

    /// Whether a range that has got no end may have one in a block that could not be read.
    pub fn doubts(&self, begun_by: EventId) -> bool {
        let has_next_block = |serial| self.held.iter().any(|(it, _)| it.writer.serial == serial);
        let thread = self.threads.awaiting_block_with(begun_by);
        thread.is_some_and(|serial| !has_next_block(serial))
    }

    /// The time of the latest event that a sink has been given.
    pub fn latest_time(&self) -> u64 {
        self.threads.now
    }

    /// The losses so far.
    pub fn losses(&self) -> Losses {
        let all = Losses {
            overwritten: (self.collected.overwritten).saturating_sub(self.threads.revived),
            hidden_ranges: self.threads.hidden,
            ..self.collected
        };
        all.combine(self.earlier, u64::saturating_sub)
    }

    /// Gives `sink` the events that were waiting, and an unfinished end for each open range.
    ///
    /// Those ends are at `now` on the process's monotonic clock, or without that at the latest event.
    pub fn finish(mut self, now: Option<u64>, sink: &mut (impl EventSink + ?Sized)) -> Outcome {
        self.play(Round::default(), sink);
        let ended_at = now.unwrap_or(0).clamp(self.threads.now, MAX_TIME);
        self.threads.lose_pushes(sink);
        self.threads.replay.end_open_ranges(ended_at, sink);
        Outcome {
            ended_at,
            losses: self.losses(),
        }
    }

    #[inline]
    fn held_ids(&self, kind: RecordKind) -> HashSet<RangeId> {
        let segments = self.held.iter();
        segments.flat_map(|(it, _)| it.range_ids(kind)).collect()
    }
}
