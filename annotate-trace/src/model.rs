//! What a trace is made of: a process, its threads, labels, and the events that refer to them.

pub use crate::details::{Details, RangeId};
pub use crate::fields::{FieldValue, Fields, Number};
use crate::forward_events;
pub use crate::usage::Usage;

/// The process that a trace describes.
#[derive(Clone, Debug, Default)]
pub struct ProcessInfo {
    /// The system's id of the process.
    pub pid: u32,
    /// The name that viewers show, such as `app (rank 3 on node07)`.
    pub title: String,
    /// The name of its machine.
    pub host: String,
    /// Text that tells it from every other process of its machine, even across `exec`. May be empty.
    pub identity: String,
    /// When the trace began, in nanoseconds since 1970.
    pub began_wall: u64,
    /// The same moment on the monotonic clock, which times every event.
    pub began_monotonic: u64,
}

/// One thread of the process.
#[derive(Clone, Debug, Default)]
pub struct ThreadInfo {
    /// A small number to index tables by. When the thread ends, a later thread takes it over.
    pub index: usize,
    /// Unique in the process, and never 0.
    pub serial: u64,
    /// The system's id of the thread, which the system may use again.
    pub tid: u64,
    /// Its latest name.
    pub name: String,
}

/// A domain's number in its process, consecutive from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DomainId(pub u16);

impl DomainId {
    /// The number, for indexing a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A label's number in its process, consecutive from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

impl LabelId {
    /// The number, for indexing a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An event's number in its process. Events are numbered in the order in which sinks get them, and
/// a range is known by the number of its beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u64);

impl EventId {
    /// Later than every event.
    pub const NEVER: Self = Self(u64::MAX);
}

/// What all the events of one site, or of one counter, have in common.
#[derive(Clone, Debug)]
pub struct LabelInfo {
    /// Its own number.
    pub id: LabelId,
    /// The number of its domain.
    pub domain: DomainId,
    /// The name of its domain.
    pub domain_name: String,
    /// `None` when each event brings its own name.
    pub name: Option<String>,
    /// A named group inside the domain.
    pub category: Option<String>,
    /// `None` for calls on a domain, which have no site.
    pub source: Option<SourceLocation<String>>,
    /// Whether its ranges are the single polls of an async range.
    pub is_poll: bool,
}

/// A place in the program's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceLocation<Text> {
    /// The module's path.
    pub module: Text,
    /// The file's path, as the compiler was given it.
    pub file: Text,
    /// Counted from 1.
    pub line: u32,
}

/// The beginning of a range, a mark, or a counter's sample.
#[derive(Clone, Copy, Debug)]
pub struct TraceEvent<'a> {
    /// Its own number.
    pub id: EventId,
    /// What it shares with the other events of its site.
    pub label: &'a LabelInfo,
    /// Its name, if the label has none.
    pub dynamic_name: &'a str,
    /// The number that it carries.
    pub payload: Option<Number>,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// Its fields and its parent, if it has any.
    pub details: Option<&'a Details>,
    /// Whether it is a push/pop range that may turn out [long](crate::usage::LONG_NANOS). A viewer shows
    /// CPU time only if the beginning announces it, which short ranges are spared.
    pub is_long: bool,
}

impl<'a> TraceEvent<'a> {
    /// The label's name, or else its own.
    pub fn name(&self) -> &'a str {
        self.label.name.as_deref().unwrap_or(self.dynamic_name)
    }

    /// See [`Details::device_track`].
    #[inline]
    pub fn device_track(&self) -> Option<&'a str> {
        self.details?.device_track()
    }
}

/// The end of a range.
#[derive(Clone, Copy, Debug)]
pub struct RangeEnd<'a> {
    /// The event that began the range.
    pub begun_by: EventId,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// Whether the recording ended before the range did.
    pub is_unfinished: bool,
    /// Whether it has ended, or may have, at a time that was lost. It is then unfinished at the last
    /// time at which it is known to have been open, and has no length.
    pub is_lost: bool,
    /// What became known of the range after it began.
    pub details: Option<&'a Details>,
    /// If it is unfinished, its CPU time and allocations are lower bounds.
    pub usage: Usage,
}

impl RangeEnd<'_> {
    /// An end that was seen, with no details and no usage.
    #[inline(always)]
    pub fn at(begun_by: EventId, time: u64) -> Self {
        Self {
            begun_by,
            time,
            is_unfinished: false,
            is_lost: false,
            details: None,
            usage: Usage::UNKNOWN,
        }
    }

    /// Whether its range goes on in a later part.
    #[inline]
    pub fn is_split(&self) -> bool {
        self.details.is_some_and(|it| it.split_id.is_some())
    }
}

/// The name of a mark which says that its thread's events since the one before are lost. That time is
/// no range's self time.
pub const EVENTS_LOST: &str = "(events lost)";

/// Whatever takes in the events of one process, be they from its records or from a file.
///
/// A thread's pushes, pops and marks come in order of time, and no end comes before its beginning.
/// Start/end ranges lie on no thread's lane, so they may come in any order of time.
pub trait EventSink {
    /// A push/pop range begins.
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>);

    /// The thread's newest push/pop range in `domain` ends.
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>);

    /// A start/end range begins on `thread`. It may end on any. Of a device's span, `thread` only
    /// gave the report.
    fn start(&mut self, _thread: &ThreadInfo, _range: &TraceEvent<'_>) {}

    /// The range that `start` began ends. Its payload and details are not repeated.
    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>);

    /// An instant.
    fn mark(&mut self, _thread: &ThreadInfo, _mark: &TraceEvent<'_>) {}

    /// A counter's sample, whose value is its payload.
    fn counter(&mut self, _thread: &ThreadInfo, _sample: &TraceEvent<'_>) {}

    /// The thread has a new name.
    fn rename_thread(&mut self, _thread: &ThreadInfo) {}

    /// The thread has ended, and no other is waiting to take over its index.
    fn forget_thread(&mut self, _thread: &ThreadInfo) {}
}

/// Each sink of the list gets every event.
impl<S: EventSink> EventSink for Vec<S> {
    #[inline(always)]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        for sink in self {
            sink.push(thread, range);
        }
    }

    #[inline(always)]
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        for sink in self {
            sink.pop(thread, domain, end);
        }
    }

    forward_events!(
        start, end, mark, counter, rename_thread, forget_thread
            => |this, pass| this.iter_mut().for_each(|sink| pass(sink))
    );
}
