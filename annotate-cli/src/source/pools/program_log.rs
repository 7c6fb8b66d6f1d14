//! The rounds of one program's pools, kept so that they can be played again.

use std::collections::VecDeque;
use std::io;

use annotate_trace::model::EventSink;
use annotate_trace::pool::{Losses, Round};

use super::playback::Playback;
use super::spool::{Spool, Stored};

/// Rounds go to the spool when they take this many words.
const CHUNK_WORDS: usize = 8 << 10;

/// A *program* is what a process runs from one `exec` to the next. A clone is cheap.
#[derive(Clone)]
pub(in crate::source) struct ProgramLog {
    spool: Spool,
    /// Each with a time by which all its events had happened.
    chunks: VecDeque<(Stored, u64)>,
    /// The rounds after those of the chunks. Each set follows its count.
    tail: Vec<u64>,
    /// When its open ranges were last known to be open, on its process's monotonic clock.
    pub(in crate::source) ended_at: u64,
    /// Whether the spool has refused its later rounds.
    pub(super) is_cut_short: bool,
    /// Whether it has events, or has lost some.
    pub(super) has_events: bool,
    has_gaps: bool,
    has_ties: bool,
    has_several_copies: bool,
}

impl ProgramLog {
    pub(in crate::source) fn new(spool: &Spool) -> Self {
        Self {
            spool: spool.clone(),
            chunks: VecDeque::new(),
            tail: Vec::new(),
            ended_at: 0,
            is_cut_short: false,
            has_events: false,
            has_gaps: false,
            has_ties: false,
            has_several_copies: false,
        }
    }

    /// `rounds` are as for [`Playback::play`], and had been read by the time `now`.
    pub(in crate::source) fn add(&mut self, rounds: &[Round], now: u64) {
        if rounds.iter().all(Round::is_empty) {
            return;
        }
        let earlier = self.tail.len();
        if !self.spool.has_failed() {
            self.keep(rounds);
        }
        if self.tail.len() >= CHUNK_WORDS {
            self.flush(now);
        }
        self.is_cut_short = self.spool.has_failed();
        if self.is_cut_short {
            // They may be a whole pool's worth, for which the output has no room either.
            self.tail.truncate(earlier);
            (self.spool).count_refused(rounds.iter().map(Round::events).sum());
        }
    }

    /// The same in memory, whatever the spool does.
    pub(super) fn keep(&mut self, rounds: &[Round]) {
        self.has_several_copies |= rounds.len() > 1;
        self.tail.push(rounds.len() as u64);
        for round in rounds {
            round.encode(&mut self.tail);
            self.has_events |= round.events() > 0 || round.losses() != Losses::default();
            self.has_gaps |= round.has_gaps();
            self.has_ties |= round.has_ties();
        }
    }

    /// For when no more will come: frees the memory. What the spool does not take stays there.
    pub(in crate::source) fn close(&mut self, ended_at: u64) {
        self.ended_at = ended_at;
        self.flush(u64::MAX);
        self.tail.shrink_to_fit();
    }

    fn flush(&mut self, now: u64) {
        if !self.tail.is_empty()
            && let Some(stored) = self.spool.store(&self.tail)
        {
            self.chunks.push_back((stored, now));
            self.tail.clear();
        }
    }

    /// Whether a range may have lost its end, or have a parent in another copy.
    pub(super) fn needs_hindsight(&self) -> bool {
        self.has_gaps || (self.has_ties && self.has_several_copies)
    }

    /// Whether it is certain that no range has a parent. After a gap, any may come from a copy.
    pub(super) fn lacks_parents(&self) -> bool {
        !self.has_gaps && !self.has_ties
    }

    pub(super) fn play(&self, playback: &mut Playback, sink: &mut dyn EventSink) -> io::Result<()> {
        let mut words = Vec::new();
        for (chunk, _) in &self.chunks {
            chunk.load(&mut words)?;
            play_words(&words, playback, sink)?;
        }
        play_words(&self.tail, playback, sink)?;
        // Its ranges may have ended in what was refused.
        playback.end_program(if self.is_cut_short { 0 } else { self.ended_at }, sink);
        Ok(())
    }

    /// Plays about all that is older than `time`, for the last time.
    pub(super) fn forget_before(
        &mut self,
        time: u64,
        playback: &mut Playback,
        sink: &mut dyn EventSink,
    ) -> io::Result<()> {
        let (mut words, old) = (Vec::new(), self.chunks.partition_point(|it| it.1 < time));
        for (chunk, _) in self.chunks.drain(..old) {
            chunk.load(&mut words)?;
            play_words(&words, playback, sink)?;
        }
        self.spool.rotate();
        Ok(())
    }
}

fn play_words(
    mut words: &[u64],
    playback: &mut Playback,
    sink: &mut dyn EventSink,
) -> io::Result<()> {
    while let Some(&count) = words.split_off_first() {
        let rounds: Option<_> = (0..count).map(|_| Round::decode(&mut words)).collect();
        let damaged = || io::Error::other("a temporary file is damaged");
        playback.play(rounds.ok_or_else(damaged)?, sink);
    }
    Ok(())
}
