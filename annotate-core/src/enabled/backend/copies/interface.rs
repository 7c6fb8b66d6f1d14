//! What the copies of the library in a process call in one another.
//!
//! They may be of different releases and compilers, so all of it is in C's terms. Any change
//! needs a new [`MEETING_POINT`], and copies that differ in that do not meet.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::{slice, str};

use annotate_trace::model::{FieldValue, Number};
use annotate_trace::usage::{Allocations, Outcome};

use crate::types::intern::AtomicRef;

/// The name under which the leader's table is found.
pub(crate) const MEETING_POINT: &str = "annotate-leader-v3";

/// What the first copy does for the later ones.
#[repr(C)]
pub(crate) struct Leader {
    /// Takes a follower on for good.
    pub(crate) admit: extern "C" fn(&'static Follower, starts_paused: bool) -> FollowerId,
    pub(crate) set_paused: extern "C" fn(bool),
    pub(crate) open_capture: extern "C" fn() -> CaptureToken,
    pub(crate) close_capture: extern "C" fn(CaptureToken),
    pub(crate) set_domain_enabled: extern "C" fn(Text<'_>, bool),
    /// Names the calling thread in every copy.
    pub(crate) name_thread: extern "C" fn(Text<'_>),
    /// Gives `receive` the name that was chosen for the calling thread, if there is one.
    pub(crate) lend_thread_name: extern "C" fn(receive: extern "C" fn(Text<'_>)),
    /// How many ids of ranges the threads of all copies have taken.
    pub(crate) ids_taken: &'static AtomicU64,
    /// The calls of the capture window's range so far.
    pub(crate) window_calls: &'static AtomicU64,
    /// Returns the call's number, and opens the window if that is `first`.
    pub(crate) count_window_call: extern "C" fn(first: u64) -> u64,
    pub(crate) close_window: extern "C" fn(),
    /// `None` unless it records to the outputs that the environment names.
    pub(crate) recorder: extern "C" fn() -> Option<&'static SharedRecorder>,
    /// In a forked child: has every copy that is yet to make its pool for the launcher do so.
    pub(crate) join_launcher: extern "C" fn(),
    /// Brings every copy to the stage of the window that the process follows, and returns whether it
    /// goes on following.
    pub(crate) follow_window: extern "C" fn() -> bool,
}

/// What the leader has each later copy do. The `switch` calls come under the leader's lock.
#[repr(C)]
pub(crate) struct Follower {
    /// The follower that came before. The leader writes it.
    pub(crate) next: AtomicRef<Follower>,
    pub(crate) prepare_to_pause: extern "C" fn(),
    pub(crate) switch_backends: extern "C" fn(paused: bool),
    pub(crate) switch_ranges: extern "C" fn(paused: bool),
    pub(crate) switch_domain: extern "C" fn(Text<'_>, enabled: bool),
    pub(crate) name_thread: extern "C" fn(Text<'_>),
    pub(crate) window_closed: extern "C" fn(),
    /// The name of each domain that it has used, by number from 0, and then [`Text::NONE`].
    pub(crate) domain_name: extern "C" fn(usize) -> Text<'static>,
    /// The same as the leader's, for this copy alone.
    pub(crate) join_launcher: extern "C" fn(),
}

/// One open capture.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct CaptureToken {
    pub(crate) fork_generation: u32,
    pub(crate) opened_by: usize,
}

/// The leader's recorder. Each call but the first is made on the event's own thread.
#[repr(C)]
pub(crate) struct SharedRecorder {
    pub(crate) register: extern "C" fn(&LabelParts) -> LabelHandle,
    pub(crate) name_thread: extern "C" fn(Text<'_>),
    /// Comes before and after each call for an event: with the follower's counts, and with none.
    pub(crate) set_counts: extern "C" fn(Option<&Counts>),
    /// This and `start` return whether the range was accepted.
    pub(crate) push: unsafe extern "C" fn(LabelHandle, &Event<'_>) -> bool,
    /// Closes the follower's newest range in the label's domain.
    pub(crate) pop: unsafe extern "C" fn(FollowerId, LabelHandle),
    pub(crate) start: unsafe extern "C" fn(LabelHandle, &Event<'_>) -> bool,
    pub(crate) end: extern "C" fn(range_id: u64, Option<&FutureEnd>),
    pub(crate) mark: unsafe extern "C" fn(LabelHandle, &Event<'_>),
    pub(crate) counter: unsafe extern "C" fn(LabelHandle, Value<'_>),
    /// The id of the follower's open range after which it has opened `newer` others, or 0.
    pub(crate) range_id: extern "C" fn(FollowerId, newer: usize) -> u64,
    pub(crate) add_fields: extern "C" fn(&Event<'_>),
    /// Returns whether it succeeded. If not, it has said why.
    pub(crate) flush: extern "C" fn() -> bool,
}

/// The meters of a thread that each copy has for itself, as it has its own allocator and panics.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Counts {
    pub(crate) allocations: Allocations,
    /// It tells the copy from the others.
    pub(crate) copy: u32,
    pub(crate) is_counting: bool,
    pub(crate) is_panicking: bool,
    pub(crate) sees_panics: bool,
}

/// How a future ended that has had a range for each poll.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FutureEnd {
    pub(crate) polls: u32,
    pub(crate) outcome: Outcome,
}

/// Tells the followers apart.
pub(crate) type FollowerId = u64;

/// Only one that `register` gave may be passed to the recorder.
pub(crate) type LabelHandle = usize;

/// Its texts last for good, since a follower is never unloaded.
#[repr(C)]
pub(crate) struct LabelParts {
    pub(crate) domain: Text<'static>,
    pub(crate) name: Text<'static>,
    pub(crate) category: Text<'static>,
    pub(crate) module: Text<'static>,
    pub(crate) file: Text<'static>,
    pub(crate) line: u32,
    pub(crate) is_poll: bool,
}

#[repr(C)]
pub(crate) struct Event<'a> {
    pub(crate) follower: FollowerId,
    pub(crate) name: Text<'a>,
    pub(crate) payload: Value<'a>,
    pub(crate) range_id: u64,
    pub(crate) has_parent: bool,
    pub(crate) parent: u64,
    pub(crate) fields: Slice<'a, Field<'a>>,
}

#[repr(C)]
pub(crate) struct Field<'a> {
    pub(crate) name: Text<'a>,
    pub(crate) value: Value<'a>,
}

/// An `Option<FieldValue>`.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub(crate) enum Value<'a> {
    None,
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
    Text(Text<'a>),
}

impl<'a> Value<'a> {
    pub(crate) fn new(value: Option<FieldValue<'a>>) -> Self {
        match value {
            None => Self::None,
            Some(FieldValue::Number(Number::Unsigned(value))) => Self::Unsigned(value),
            Some(FieldValue::Number(Number::Signed(value))) => Self::Signed(value),
            Some(FieldValue::Number(Number::Float(value))) => Self::Float(value),
            Some(FieldValue::Bool(value)) => Self::Bool(value),
            Some(FieldValue::Text(text)) => Self::Text(Text::new(text)),
        }
    }

    pub(crate) fn get(self) -> Option<FieldValue<'a>> {
        match self {
            Self::Bool(value) => Some(FieldValue::Bool(value)),
            Self::Text(text) => text.get().map(FieldValue::Text),
            _ => self.number().map(FieldValue::Number),
        }
    }

    pub(crate) fn number(self) -> Option<Number> {
        match self {
            Self::Unsigned(value) => Some(Number::Unsigned(value)),
            Self::Signed(value) => Some(Number::Signed(value)),
            Self::Float(value) => Some(Number::Float(value)),
            Self::None | Self::Bool(_) | Self::Text(_) => None,
        }
    }
}

/// An `Option<&str>`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Text<'a> {
    start: *const u8,
    length: usize,
    borrows: PhantomData<&'a str>,
}

impl<'a> Text<'a> {
    pub(crate) const NONE: Self = Self {
        start: std::ptr::null(),
        length: 0,
        borrows: PhantomData,
    };

    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            start: text.as_ptr(),
            length: text.len(),
            borrows: PhantomData,
        }
    }

    pub(crate) fn get(self) -> Option<&'a str> {
        // SAFETY: `new` took the two parts from a `&'a str`.
        let bytes = || unsafe { slice::from_raw_parts(self.start, self.length) };
        // SAFETY: as above.
        (!self.start.is_null())
            .then(bytes)
            .map(|it| unsafe { str::from_utf8_unchecked(it) })
    }
}

/// A `&[T]`.
#[repr(C)]
pub(crate) struct Slice<'a, T> {
    start: *const T,
    length: usize,
    borrows: PhantomData<&'a [T]>,
}

impl<'a, T> Slice<'a, T> {
    pub(crate) fn new(items: &'a [T]) -> Self {
        Self {
            start: items.as_ptr(),
            length: items.len(),
            borrows: PhantomData,
        }
    }

    pub(crate) fn get(&self) -> &'a [T] {
        // SAFETY: `new` took the two parts from a `&'a [T]`.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }
}
