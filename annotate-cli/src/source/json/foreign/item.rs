//! Another profiler's event, while it waits for the end of its file.

use annotate_trace::model::{Fields, Number, RangeId};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// Every name, domain and id of a file.
pub(super) type Texts = IndexSet<Box<str>, RandomState>;

/// An index into [`Texts`].
pub(super) type Text = usize;

pub(super) struct Item {
    pub(super) kind: Kind,
    pub(super) time: i64,
    /// `None` for a range that has not ended.
    pub(super) end: Option<i64>,
    /// See `Event::thread_time`. For a range with an `end`, it is the CPU time.
    pub(super) thread_time: Option<u64>,
    /// Its offset in the file, which orders events of one time.
    pub(super) offset: u64,
    pub(super) pid: Text,
    pub(super) domain: Text,
    pub(super) name: Text,
    pub(super) fields: Fields,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A range of a thread that is one event.
    Complete,
    /// A range of a thread that is two events, with the offset of the second once that is found.
    Begin(u64),
    End,
    /// A `Begin` that had not ended when the range around it did, and never ends.
    Endless,
    AsyncBegin(AsyncId),
    AsyncEnd(AsyncId),
    /// An async range once it is paired: its id, and that of the one around it.
    Async(RangeId, Option<RangeId>),
    Mark,
    Sample(Number),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct AsyncId {
    pub(super) id: Text,
    /// Whether it means something only in its process.
    pub(super) is_local: bool,
}

impl Item {
    pub(super) fn is_on_stack(&self) -> bool {
        matches!(self.kind, Kind::Complete | Kind::Begin(_))
    }

    /// Of a range on a thread, the nanoseconds that were not on a processor.
    pub(super) fn waited(&self) -> Option<u64> {
        Some(
            self.end?
                .abs_diff(self.time)
                .saturating_sub(self.thread_time?),
        )
    }

    /// Its end, or else its time.
    pub(super) fn last_time(&self) -> i64 {
        self.end.unwrap_or(self.time)
    }
}
