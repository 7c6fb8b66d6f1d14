//! Makes a random program from a seed.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Call, DOMAINS, Details, interpreter, oracle};

/// How many threads are alive at once.
pub(super) const WORKERS: usize = 3;
const STEPS: usize = 600;

/// Values of `ANNOTATE_DOMAINS`, and what each decides for each of [`DOMAINS`].
const FILTERS: [(&str, [Option<bool>; 3]); 4] = [
    ("", [None; 3]),
    ("", [None; 3]),
    ("-b", [None, None, Some(false)]),
    ("a, def*", [Some(true), Some(true), Some(false)]),
];

/// A random program.
#[derive(Debug)]
pub struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) starts_paused: bool,
    pub(super) decided: [Option<bool>; 3],
    filter: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) number: usize,
    pub(super) worker: usize,
    pub(super) action: Action,
    /// An index into [`DOMAINS`].
    pub(super) domain: usize,
    pub(super) stream: Option<usize>,
    choice: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Push,
    Pop,
    Scope,
    DropScope,
    ForgetScope,
    /// Calls an annotated function, in which the thread's next steps run.
    Enter,
    /// As `Enter`, and the function has the key `capture`.
    EnterCapturing,
    Return,
    /// Unwinds through every annotated function of the thread.
    Panic,
    Start,
    End,
    Mark,
    Pause,
    Resume,
    PauseThread,
    ResumeThread,
    Capture,
    DropCapture,
    Enable,
    Disable,
    /// Returns from everything and leaves the rest open. Another thread takes its place.
    EndThread,
    /// Closes every start/end range and capture.
    EndShared,
    /// Keeps what `current` gives. The id of each start/end range is kept too.
    KeepCurrent,
    /// As `Enter`, with a field, and with a kept id as the parent.
    EnterChild,
    /// As `Start`, with a kept id as the parent.
    StartChild,
    /// As `Mark`, with a kept id as the parent.
    MarkChild,
    /// Records a field on a kept id, whose range may be on any thread, or have ended.
    Record,
    /// The same with the field that `EnterChild` has.
    RecordAgain,
    Flush,
}

const RANGES: &[(Action, usize)] = &[
    (Action::Push, 16),
    (Action::Pop, 20),
    (Action::Scope, 7),
    (Action::DropScope, 8),
    (Action::ForgetScope, 1),
    (Action::Enter, 7),
    (Action::Return, 7),
    (Action::Panic, 1),
    (Action::Start, 4),
    (Action::End, 4),
    (Action::Mark, 3),
    (Action::EndThread, 1),
];

const SWITCHES: &[(Action, usize)] = &[
    (Action::EnterCapturing, 1),
    (Action::Pause, 1),
    (Action::Resume, 5),
    (Action::PauseThread, 1),
    (Action::ResumeThread, 5),
    (Action::Capture, 1),
    (Action::DropCapture, 2),
    (Action::Enable, 5),
    (Action::Disable, 1),
];

const DETAILS: &[(Action, usize)] = &[
    (Action::KeepCurrent, 8),
    (Action::EnterChild, 4),
    (Action::Return, 4),
    (Action::StartChild, 2),
    (Action::End, 2),
    (Action::MarkChild, 2),
    (Action::Record, 6),
    (Action::RecordAgain, 4),
    (Action::Flush, 1),
];

impl Plan {
    /// The plan of a seed. One seed in four has no pause, capture or filter.
    pub fn new(seed: u64) -> Self {
        Self::with_actions(seed, &[])
    }

    /// A plan that also has parents and late fields, which only the recorder keeps.
    pub fn with_details(seed: u64) -> Self {
        Self::with_actions(seed, DETAILS)
    }

    fn with_actions(seed: u64, more: &[(Action, usize)]) -> Self {
        let mut random = Rng::with_seed(seed);
        let plain = seed.is_multiple_of(4);
        let actions: Vec<_> = (RANGES.iter().chain(if plain { &[] } else { SWITCHES }))
            .chain(more)
            .flat_map(|&(action, weight)| std::iter::repeat_n(action, weight))
            .collect();

        let mut worker = 0;
        let mut turns = Vec::new();
        for _ in 0..STEPS {
            if random.u8(..8) == 0 {
                worker = random.usize(..WORKERS);
            }
            turns.push((worker, *random.choice(&actions).unwrap()));
        }
        turns.push((0, Action::EndShared));
        turns.extend((0..WORKERS).map(|worker| (worker, Action::EndThread)));

        let step = |(number, (worker, action))| Step {
            number,
            worker,
            action,
            domain: random.usize(..DOMAINS.len()),
            stream: [None, None, Some(0x1000), Some(0x2000)][random.usize(..4)],
            choice: random.u8(..).into(),
        };
        let steps = turns.into_iter().enumerate().map(step).collect();
        let (filter, decided) = FILTERS[if plain {
            0
        } else {
            random.usize(..FILTERS.len())
        }];
        Self {
            steps,
            starts_paused: !plain && random.bool(),
            decided,
            filter,
        }
    }

    /// The environment that the program needs.
    pub fn variables(&self) -> [(&'static str, &'static str); 2] {
        let paused = if self.starts_paused { "1" } else { "0" };
        [
            ("ANNOTATE_PAUSED", paused),
            ("ANNOTATE_DOMAINS", self.filter),
        ]
    }

    /// Everything that a backend should be told, in order.
    pub fn expected(&self) -> Vec<Call> {
        oracle::predict(self).calls
    }

    /// The details of each range and mark that is heard, by its step.
    pub fn expected_details(&self) -> BTreeMap<usize, Details> {
        oracle::predict(self).details
    }

    /// Runs the plan in this process, and returns the system's id of each thread.
    pub fn perform(&self) -> Vec<u32> {
        interpreter::perform(&self.steps, &oracle::predict(self).answers)
    }
}

impl Step {
    /// Removes the guard that this step picks, which need not be the newest.
    pub(super) fn take<T>(&self, guards: &mut Vec<T>) -> Option<T> {
        let place = self.choice.checked_rem(guards.len())?;
        Some(guards.remove(place))
    }

    /// One of the last few ids that were kept, or else an empty one.
    pub(super) fn pick<T: Copy + Default>(&self, ids: &[T]) -> T {
        ids.iter()
            .nth_back(self.choice % 4)
            .copied()
            .unwrap_or_default()
    }

    pub(super) fn name(&self) -> String {
        format!("step{}", self.number)
    }
}

/// What the library says to the program in one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Answer {
    /// `is_enabled` of the step's domain, before the step.
    pub(super) enabled: bool,
    /// The result of a push or a pop.
    pub(super) depth: Option<usize>,
}
