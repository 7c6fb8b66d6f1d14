//! Samples of threads' own stacks. Each is a mark in a domain of its own, so it passes through every filter
//! and format as marks do, and the library needs no code for it.

mod stored;

use std::hash::BuildHasher;
use std::iter;
use std::sync::Arc;

use annotate_trace::model::{Details, FieldValue, LabelInfo, Number, TraceEvent};
use foldhash::HashMap;
use foldhash::quality::FixedState;

pub(super) use stored::StackReader;
pub(crate) use stored::StackWriter;

/// The domain of samples. A sample's category is its [`State`].
pub(crate) const SAMPLES: &str = "(samples)";
const STACK: &str = "stack";
const NANOS: &str = "ns";

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum State {
    Running,
    Blocked,
    /// It could run, and waited for a core.
    Preempted,
}

impl State {
    pub(crate) const ALL: [Self; 3] = [Self::Running, Self::Blocked, Self::Preempted];

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
        }
    }
}

/// A hash of its frames, so that all processes and files agree on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StackId(u64);

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) state: State,
    pub(crate) stack: StackId,
    /// The time that it stands for.
    pub(crate) nanos: u64,
}

#[inline]
pub(crate) fn is_sample(label: &LabelInfo) -> bool {
    label.domain_name == SAMPLES
}

impl Sample {
    #[inline]
    pub(crate) fn of(mark: &TraceEvent<'_>) -> Option<Self> {
        let fields = &mark.details.filter(|_| is_sample(mark.label))?.fields;
        let number = |name| match fields.get(name)? {
            FieldValue::Number(Number::Unsigned(number)) => Some(number),
            _ => None,
        };
        let category = mark.label.category.as_deref()?;
        Some(Self {
            state: State::ALL.into_iter().find(|it| it.word() == category)?,
            stack: StackId(number(STACK)?),
            nanos: number(NANOS)?,
        })
    }
}

/// The part of a sample at `time` that lies in a window: its time, and what it stands for.
pub(super) fn within(time: u64, nanos: u64, (from, to): (u64, u64)) -> Option<(u64, u64)> {
    let start = time.max(from);
    Some((
        start,
        time.saturating_add(nanos)
            .min(to)
            .checked_sub(start)
            .filter(|&it| it > 0)?,
    ))
}

impl StackId {
    /// Those of a mark that is a sample of it.
    pub(super) fn details(self, nanos: u64) -> Details {
        details(FieldValue::Number(Number::Unsigned(self.0)), nanos)
    }
}

fn details(stack: FieldValue<'_>, nanos: u64) -> Details {
    let mut details = Details::default();
    details.fields.push(STACK, stack);
    details
        .fields
        .push(NANOS, FieldValue::Number(Number::Unsigned(nanos)));
    details
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub(crate) function: String,
    /// Empty without debug information, as the line is 0.
    pub(crate) file: String,
    pub(crate) line: u32,
    /// Whether it is the standard library's, the system's or ours, or only says what the thread did.
    pub(crate) is_library: bool,
}

impl Frame {
    /// Whether it only says what the thread did, in brackets. C++'s `(anonymous namespace)::f` also begins with one.
    pub(crate) fn is_remark(&self) -> bool {
        self.function.starts_with('(') && !self.function.contains("::")
    }
}

/// One thread of a running process.
pub(crate) struct BlockedThread {
    /// Its process's name and id. Both ids are those of its own namespace, as in a trace.
    pub(crate) process: (String, u32),
    pub(crate) tid: u32,
    pub(crate) name: String,
    /// The system call that it waits in, and what for.
    pub(crate) call: Option<String>,
    pub(crate) object: Option<String>,
    /// A hash of its call and its return addresses, which tell more apart than names do.
    pub(crate) fingerprint: u64,
    /// The outermost first. Empty if its stack did not unwind to its start.
    pub(crate) frames: Vec<Arc<Frame>>,
}

/// Each stack is a frame on top of its caller's stack. The default id has no frames.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stacks(HashMap<StackId, (StackId, Arc<Frame>)>);

impl Stacks {
    pub(super) fn add(&mut self, caller: StackId, frame: &Arc<Frame>) -> StackId {
        let id = StackId(FixedState::default().hash_one((caller, frame)));
        self.0
            .entry(id)
            .or_insert_with(|| (caller, Arc::clone(frame)));
        id
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        self.0
            .extend(other.0.iter().map(|(id, it)| (*id, it.clone())));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The stack and those of its callers, each with its own frame.
    fn outwards(&self, id: StackId) -> impl Iterator<Item = (StackId, &Arc<Frame>)> {
        let find = |id: StackId| self.0.get_key_value(&id);
        let all = iter::successors(find(id), move |(_, (caller, _))| find(*caller));
        all.take(stored::MOST_FRAMES)
            .map(|(id, (_, frame))| (*id, frame))
    }

    /// The outermost first.
    pub(crate) fn frames(&self, id: StackId) -> Vec<&Frame> {
        let mut frames = Vec::from_iter(self.outwards(id).map(|(_, frame)| &**frame));
        frames.reverse();
        frames
    }
}
