//! What a backend must do, and what it is told.

use annotate_trace::details::DetailsIn;
use annotate_trace::fields::FieldsIn;
use annotate_trace::model::{Number, RangeId};
use annotate_trace::record::RecordIn;

use super::copies::interface::FutureEnd;
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::own_vec::OwnVec;
use crate::types::event::Stream;

// The program's events keep their fields in the library's own memory.
pub(crate) type Details = DetailsIn<OwnVec<u8>>;
pub(crate) type Fields = FieldsIn<OwnVec<u8>>;
pub(crate) type Record<'a> = RecordIn<'a, OwnVec<u8>>;

const NO_DETAILS: &Details = &Details::new();

/// One heard range, mark or counter sample.
#[derive(Clone, Copy)]
pub(crate) struct BackendEvent<'a> {
    pub(crate) label: &'static Label,
    /// The label's name if it has one, which a backend may then register for good.
    pub(crate) name: &'a str,
    /// `0xRRGGBB`, if the user chose one.
    pub(crate) color: Option<u32>,
    pub(crate) payload: Option<Number>,
    pub(crate) stream: Option<Stream>,
    /// Its fields, its parent and, for a start/end range, its id.
    pub(crate) details: &'a Details,
}

impl BackendEvent<'_> {
    #[inline(always)]
    pub(crate) fn without_keys(label: &'static Label) -> Self {
        Self {
            label,
            name: label.name.unwrap_or_default(),
            color: label.color,
            payload: None,
            stream: None,
            details: NO_DETAILS,
        }
    }
}

/// A profiler's tool, the pools, or the recorder.
///
/// The runtime calls these on the event's own thread, never from inside one another, and keeps
/// each thread's stacks: there is one `pop` for each accepted `push`, on the same thread and newest
/// first within a domain, and one `end` for each accepted `start`. No method may panic.
pub(crate) trait Backend: Sync {
    /// Whether it makes our own traces, which alone take late fields and devices' spans.
    fn is_ours(&self) -> bool {
        false
    }

    /// For a `RecordBuffer`, the address of this thread's own part.
    fn thread_buffer(&self) -> *const () {
        std::ptr::null()
    }

    /// Called before the thread's first event, and again when it is renamed.
    fn name_thread(&self, _name: &str) {}

    /// Called after the thread's last pop: frees what the backend keeps for it. Events from later
    /// destructors begin with `name_thread` again.
    fn thread_ended(&self) {}

    /// Called in a forked child, on its only thread, where it may neither lock nor allocate.
    /// Ranges that were open will not be popped or ended.
    fn forked(&self) {}

    /// Called when the capture window has closed, after which a job is often killed.
    fn window_closed(&self) {}

    /// Returns whether the range was accepted.
    fn push(&self, range: &BackendEvent<'_>) -> bool;

    /// The commonest `push`, for a backend that has a quicker way with it.
    fn push_without_keys(&self, label: &'static Label) -> bool {
        self.push(&BackendEvent::without_keys(label))
    }

    /// Closes this thread's newest accepted push in `domain`.
    fn pop(&self, domain: &'static DomainInfo);

    /// A `pop` that ends only a part of its range. The next part has the same `split_id`.
    #[cfg(feature = "tracing")]
    fn split(&self, domain: &'static DomainInfo, _split_id: u64) {
        self.pop(domain);
    }

    /// Gives an id to one of this thread's accepted pushes, after which `newer` others are open.
    /// It takes the place of any earlier one. Returns the id that later backends and the program get.
    fn identify(&self, _newer: usize, range_id: RangeId) -> RangeId {
        range_id
    }

    /// Gives more fields to the range that `details` names, which may have ended.
    fn add_fields(&self, _details: &Details) {}

    /// Returns the id that `end` will get, if the range was accepted.
    fn start(&self, range: &BackendEvent<'_>) -> Option<u64>;

    /// May be called on any thread.
    fn end(&self, label: &'static Label, range_id: u64);

    /// An `end` of a future that has had a range for each poll.
    fn end_future(&self, label: &'static Label, range_id: u64, _future: FutureEnd) {
        self.end(label, range_id);
    }

    fn mark(&self, mark: &BackendEvent<'_>);

    /// `label` has a name, and is the same for every sample of one counter.
    fn counter(&self, _label: &'static Label, _value: Number) {}

    /// Called before each `set_paused`, under no lock: does whatever that needs of the loader.
    fn prepare_to_pause(&self) {}

    /// Called for each pause or resume of the process, one at a time, changed or not. It must not
    /// call the loader.
    fn set_paused(&self, _paused: bool) {}
}
