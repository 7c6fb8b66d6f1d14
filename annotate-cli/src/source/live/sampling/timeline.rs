//! One thread's time, as samples. Perf gives those of a running thread, and the rest are made from its switches.

use foldhash::HashMap;

use super::perf::PERIOD;
use super::raw_stacks::{Place, RawStacks};
use crate::source::pools::{Spool, ThreadSamples};
use crate::source::samples::State;

/// A wait that goes on gets a sample after each tenth of its age, within these bounds. So a window finds its share.
const PIECES: std::ops::RangeInclusive<u64> = 20_000_000..=1_000_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Unknown,
    /// On this core.
    Running(usize),
    Preempted,
    Blocked,
    /// It has had no record since an attach or a loss, and was blocked meanwhile if a look finds it so.
    Silent,
    /// Running or preempted, which only perf can tell apart.
    Runnable,
}

/// Where the samples of all threads go.
pub(super) struct Store {
    pub(super) stacks: RawStacks,
    pub(super) spool: Spool,
    /// How many samples the spool has refused.
    pub(super) refused: u64,
    /// The time that threads ran.
    pub(super) ran: u64,
    /// Of that, the time between their last ticks and their ends.
    pub(super) ran_before_exit: u64,
    /// The time that has samples, in any state.
    pub(super) booked: u64,
    /// The time that has none, since a silent thread woke before a look.
    pub(super) unconfirmed: u64,
    /// Later time gets no sample.
    pub(super) end: u64,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub(super) samples: ThreadSamples,
    phase: Phase,
    began: u64,
    /// The phase has its samples up to here.
    accounted_to: u64,
    /// By state: the time that is still too little for a sample.
    carried: [u64; State::ALL.len()],
    /// By core: for how much longer the thread must run there until perf's timer fires.
    until_tick: HashMap<usize, i64>,
    /// By how much perf's samples have come early, in all.
    lead: i64,
    /// When it was last seen blocked, and the kind of sample that its stack makes.
    seen: Option<(u64, usize)>,
}

impl Timeline {
    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    pub(super) fn lacks_stack(&self) -> bool {
        self.is_blocked() && self.seen.is_none_or(|it| it.0 < self.began)
    }

    fn is_blocked(&self) -> bool {
        matches!(self.phase, Phase::Blocked | Phase::Silent)
    }

    /// For a look that finds it running.
    pub(super) fn see_awake(&mut self, time: u64) {
        if self.phase == Phase::Silent {
            self.jump_to(Phase::Unknown, time);
        }
    }

    /// For when records from between two times may be missing.
    pub(super) fn skip_gap(&mut self, from: u64, to: u64, store: &mut Store) {
        if self.is_blocked() {
            self.account_to(from, store);
        }
        self.jump_to(Phase::Silent, to);
    }

    /// `time` may lie ahead of the switches that are known, and so be of a later wait.
    pub(super) fn see(&mut self, time: u64, places: &[Place], store: &mut Store) {
        self.seen = Some((time, store.stacks.kind_of(State::Blocked, places)));
    }

    pub(super) fn enter(&mut self, phase: Phase, time: u64, store: &mut Store) {
        self.account_to(time, store);
        self.jump_to(phase, time);
    }

    /// The same where nothing is known of the time since the last sample.
    pub(super) fn jump_to(&mut self, phase: Phase, time: u64) {
        let time = time.max(self.accounted_to);
        (self.phase, self.began, self.accounted_to) = (phase, time, time);
    }

    /// Takes one of perf's samples.
    pub(super) fn sample(&mut self, time: u64, core: usize, places: &[Place], store: &mut Store) {
        if self.phase == Phase::Running(core) {
            self.lead += self.miss_ticks(core, time, PERIOD / 2, store);
        }
        self.jump_to(Phase::Running(core), time);
        self.until_tick.insert(core, PERIOD.cast_signed());
        let kind = store.stacks.kind_of(State::Running, places);
        self.add(time, kind, PERIOD, store);
    }

    /// For a wait that has lasted to `time`, and goes on.
    pub(super) fn go_on(&mut self, time: u64, store: &mut Store) {
        let piece = (time.saturating_sub(self.began) / 10).clamp(*PIECES.start(), *PIECES.end());
        if time >= self.accounted_to + piece
            && self.is_blocked()
            && self.kind_seen_by(time).is_some()
        {
            self.account_to(time, store);
        }
    }

    /// A thread's timer ends with it. What many threads ran since their last ticks adds up to samples.
    pub(super) fn end(mut self, time: u64, store: &mut Store) -> ThreadSamples {
        self.account_to(time, store);
        let unsampled = self
            .until_tick
            .values()
            .map(|&it| PERIOD.saturating_add_signed(-it));
        let earlier = store.ran_before_exit / PERIOD;
        store.ran_before_exit += unsampled.sum::<u64>() + self.carried[State::Running as usize];
        if let ticks @ 1.. = store.ran_before_exit / PERIOD - earlier {
            let kind = store.stacks.kind_of(State::Running, &[Place::BEFORE_EXIT]);
            self.add(self.accounted_to, kind, ticks * PERIOD, store);
        }
        store.refused += self.samples.flush(&store.spool);
        self.samples
    }

    pub(super) fn account_to(&mut self, time: u64, store: &mut Store) {
        /// A timer that is due this shortly before a switch may fire after it.
        const LATENCY: u64 = PERIOD / 20;
        let (from, time) = (self.accounted_to, time.max(self.accounted_to));
        let wait = match self.phase {
            Phase::Unknown => None,
            Phase::Silent if self.kind_seen_by(time).is_none() => {
                store.unconfirmed += time.min(store.end).saturating_sub(from);
                None
            }
            Phase::Running(core) => {
                self.miss_ticks(core, time, LATENCY, store);
                None
            }
            Phase::Preempted => Some((State::Preempted, Place::PREEMPTED)),
            Phase::Blocked | Phase::Silent => Some((State::Blocked, Place::SHORT_WAIT)),
            Phase::Runnable => Some((State::Running, Place::WITHOUT_PERF)),
        };
        if let Some((state, remark)) = wait {
            // Short waits add up to a sample, which goes to the one that completes it. So each has its due on average.
            let all = self.carried[state as usize] + (time - from);
            self.carried[state as usize] = all % PERIOD;
            if all >= PERIOD {
                let seen = self.kind_seen_by(time).filter(|_| state == State::Blocked);
                let kind = seen.unwrap_or_else(|| store.stacks.kind_of(state, &[remark]));
                self.add(from, kind, all - all % PERIOD, store);
            }
        }
        self.accounted_to = time;
    }

    fn kind_seen_by(&self, time: u64) -> Option<usize> {
        self.seen
            .filter(|it| (self.began..=time).contains(&it.0))
            .map(|it| it.1)
    }

    /// Makes a sample for each tick that was due over `grace` before `time`, which perf withholds while a thread is
    /// in the kernel. Returns the time until the next.
    fn miss_ticks(&mut self, core: usize, time: u64, grace: u64, store: &mut Store) -> i64 {
        let (period, from) = (PERIOD.cast_signed(), self.accounted_to);
        let mut due = from.cast_signed() + self.until_tick.get(&core).unwrap_or(&period);
        while due + grace.cast_signed() < time.cast_signed() {
            if self.lead >= period {
                self.lead -= period;
            } else {
                let kind = store.stacks.kind_of(State::Running, &[Place::KERNEL]);
                self.add(due.cast_unsigned().max(from), kind, PERIOD, store);
            }
            due += period;
        }
        self.until_tick.insert(core, due - time.cast_signed());
        due - time.cast_signed()
    }

    fn add(&mut self, time: u64, kind: usize, nanos: u64, store: &mut Store) {
        let nanos @ 1.. = nanos.min(store.end.saturating_sub(time)) else {
            return;
        };
        store.booked += nanos;
        store.ran += if store.stacks.is_running(kind) {
            nanos
        } else {
            0
        };
        store.refused += self.samples.add(&store.spool, time, kind, nanos);
    }
}
