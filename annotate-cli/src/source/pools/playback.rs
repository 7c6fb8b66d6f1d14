//! Plays the rounds of all pools of a process, with each thread's records in the order of their making.

use std::collections::VecDeque;
use std::mem;

use annotate_trace::list::grown_to;
use annotate_trace::model::EventSink;
use annotate_trace::pool::{Losses, Moment, Player, Round};
use foldhash::HashMap;

use super::merge::Merge;

#[derive(Clone)]
pub(super) struct Playback {
    /// One for each copy of the library in the current program.
    players: Vec<Player>,
    /// How many copies the programs before had.
    earlier_copies: usize,
    pub(super) merge: Merge,
    /// Those of the programs that have ended.
    pub(super) losses: Losses,
}

/// What one copy has yet to play of one thread.
#[derive(Default)]
struct Queue {
    segments: VecDeque<usize>,
    /// When the first segment's next record was made, once that is known.
    next: Option<Moment>,
}

impl Playback {
    /// `wall_offset` is added to all times.
    pub(super) fn new(wall_offset: u64) -> Self {
        Self {
            players: Vec::new(),
            earlier_copies: 0,
            merge: Merge::new(wall_offset),
            losses: Losses::default(),
        }
    }

    /// `rounds` has one for each copy, in the same order each time. New copies come last.
    pub(super) fn play(&mut self, rounds: Vec<Round>, sink: &mut dyn EventSink) {
        let new = rounds.iter().skip(self.players.len());
        self.players.extend(new.map(Player::new));
        let mut threads: HashMap<u64, Vec<Queue>> = HashMap::default();
        for (copy, round) in rounds.into_iter().enumerate() {
            let (player, mut sink) = self.player(copy, sink);
            player.begin_round(round, &mut sink);
            for (segment, tid) in player.segments().enumerate() {
                let queue = grown_to(threads.entry(tid).or_default(), copy);
                queue.segments.push_back(segment);
            }
        }
        for copy in 0..self.players.len() {
            let player = &self.players[copy];
            let due = Vec::from_iter(player.segments().take(player.due()));
            for (segment, tid) in due.into_iter().enumerate() {
                let queues = threads.entry(tid).or_default();
                while queues[copy]
                    .segments
                    .front()
                    .is_some_and(|&it| it <= segment)
                {
                    self.play_earliest(queues, sink);
                }
            }
        }
        for copy in 0..self.players.len() {
            let (player, mut sink) = self.player(copy, sink);
            player.end_round(&mut sink);
        }
    }

    /// Gives the open ranges unfinished ends: at `time`, or at the last event of any copy if that is later.
    pub(super) fn end_program(&mut self, time: u64, sink: &mut dyn EventSink) {
        self.play(vec![Round::default(); self.players.len()], sink);
        let latest = self.players.iter().map(Player::latest_time);
        let time = latest.fold(time, u64::max);
        for player in mem::take(&mut self.players) {
            let mut sink = self.merge.of_copy(self.earlier_copies, sink);
            let outcome = player.finish(Some(time), &mut sink);
            self.losses = self.losses.combine(outcome.losses, u64::saturating_add);
            self.earlier_copies += 1;
        }
        self.merge.end_program();
    }

    fn player<'a>(
        &'a mut self,
        copy: usize,
        sink: &'a mut dyn EventSink,
    ) -> (&'a mut Player, impl EventSink + 'a) {
        let sink = self.merge.of_copy(self.earlier_copies + copy, sink);
        (&mut self.players[copy], sink)
    }

    /// Learns when one more copy goes on or, once all are known, plays the earliest until the next.
    fn play_earliest(&mut self, queues: &mut [Queue], sink: &mut dyn EventSink) {
        let is_unknown = |queue: &Queue| queue.next.is_none() && !queue.segments.is_empty();
        let (copy, until) = match (queues.iter().position(is_unknown), earliest(queues, None)) {
            (Some(copy), _) => (copy, Some(Moment::FIRST)),
            (None, Some((copy, own))) => {
                // In a damaged pool, three moments may have no order.
                let other = earliest(queues, Some(copy)).map(|(_, other)| other);
                (
                    copy,
                    other.map(|it| if it.is_before(own) { own } else { it }),
                )
            }
            (None, None) => return,
        };
        let ((player, mut sink), queue) = (self.player(copy, sink), &mut queues[copy]);
        queue.next = player.play_segment(queue.segments[0], until, &mut sink);
        if queue.next.is_none() {
            queue.segments.pop_front();
        }
    }
}

fn earliest(queues: &[Queue], except: Option<usize>) -> Option<(usize, Moment)> {
    let others = (queues.iter().enumerate()).filter(|&(copy, _)| Some(copy) != except);
    let moments = others.filter_map(|(copy, queue)| Some((copy, queue.next?)));
    moments.reduce(|a, b| if b.1.is_before(a.1) { b } else { a })
}
