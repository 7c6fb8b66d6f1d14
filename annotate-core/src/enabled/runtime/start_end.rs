//! Start/end ranges, which are on no stack.

use std::fmt;
use std::mem::ManuallyDrop;

use annotate_trace::model::RangeId;

use super::call::Call;
use super::keys::KeyFn;
use super::lent_keys::with_keys;
use super::range_id;
use super::reentry::ReentryGuard;
use super::thread::{self, ThreadState};
use super::window::WindowEnd;
use crate::enabled::backend::copies::interface::FutureEnd;
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::{BackendEvent, BackendSet, Details};
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork;
use crate::enabled::sys::own_memory::{OwnBox, try_box};

/// Ends a start/end range when it is dropped. It sits in every annotated future, so it is small.
///
/// `end` disposes of the contents, so that no code for that lands in the user's function.
pub struct StartEndRange(Option<ManuallyDrop<Started>>);

struct Started {
    label: &'static Label,
    heard_by: BackendSet,
    range_id: RangeId,
    /// The id that the first backend gave the range. One backend, as is usual, needs no allocation.
    first_id: u64,
    /// The ids that the others gave it, by backend.
    other_ids: Option<OwnBox<[u64; BackendSet::CAPACITY]>>,
    fork_generation: u32,
    window_end: Option<WindowEnd>,
}

pub(crate) fn start(mut call: Call, keys: KeyFn<'_>) -> StartEndRange {
    let thread = thread::current();
    let heard = match keys {
        _ if !call.is_heard(&thread) => None,
        None => {
            let mut details = Details::new();
            add_ties(&thread, &mut details);
            let event = BackendEvent {
                details: &details,
                ..BackendEvent::without_keys(call.label)
            };
            Some(Heard::tell(call.backends, &event))
        }
        Some(fill) => with_keys(&thread, fill, |keys| {
            add_ties(&thread, &mut keys.details);
            Heard::tell(call.backends, &keys.event(call.label))
        }),
    };
    let Heard {
        by,
        range_id,
        first_id,
        other_ids,
    } = heard.unwrap_or(Heard::BY_NOBODY);
    StartEndRange(Some(ManuallyDrop::new(Started {
        label: call.label,
        heard_by: by,
        range_id,
        first_id,
        other_ids,
        fork_generation: fork::generation(),
        window_end: call.window_end.take(),
    })))
}

/// Gives a range its id and, unless it has named one, its parent.
#[inline(always)]
fn add_ties(thread: &ThreadState, details: &mut Details) {
    details.range_id = range_id::new_id(thread);
    let parent = details
        .parent
        .unwrap_or_else(|| range_id::newest_heard(thread));
    details.parent = parent.get();
}

/// The backends' answers to a start: the fields of [`Started`] that have these names.
struct Heard {
    by: BackendSet,
    range_id: RangeId,
    first_id: u64,
    other_ids: Option<OwnBox<[u64; BackendSet::CAPACITY]>>,
}

impl Heard {
    const BY_NOBODY: Self = Self {
        by: BackendSet::EMPTY,
        range_id: RangeId::NONE,
        first_id: 0,
        other_ids: None,
    };

    #[inline(always)]
    fn tell(backends: BackendSet, event: &BackendEvent<'_>) -> Self {
        let Some(backend) = backends.only_backend() else {
            return Self::tell_each(backends, event);
        };
        backend
            .start(event)
            .map_or(Self::BY_NOBODY, |first_id| Self {
                by: backends,
                range_id: event.details.range_id,
                first_id,
                other_ids: None,
            })
    }

    #[inline(never)]
    fn tell_each(backends: BackendSet, event: &BackendEvent<'_>) -> Self {
        let mut heard = Self::BY_NOBODY;
        for (backend_id, backend) in backends.iter() {
            if !heard.by.is_empty() && heard.other_ids.is_none() {
                let Ok(ids) = try_box(Default::default()) else {
                    break;
                };
                heard.other_ids = Some(ids);
            }
            let Some(its_id) = backend.start(event) else {
                continue;
            };
            match &mut heard.other_ids {
                None => heard.first_id = its_id,
                Some(ids) => ids[backend_id.index()] = its_id,
            }
            heard.by = heard.by.with(backend_id);
            heard.range_id = event.details.range_id;
        }
        heard
    }
}

impl Started {
    /// Ends a range that only the pools have heard, if that needs no call and leaves nothing to drop.
    #[inline(always)]
    fn try_end_pooled(&self) -> bool {
        self.heard_by == BackendSet::POOLS
            && self.other_ids.is_none()
            && self.window_end.is_none()
            && self.fork_generation == fork::generation()
            && !std::thread::panicking()
            && Pools::try_end(self.range_id)
    }

    fn end_in_each(&self, future: Option<FutureEnd>) {
        for (nth, (backend_id, backend)) in self.heard_by.iter().enumerate() {
            let range_id = match &self.other_ids {
                Some(ids) if nth > 0 => ids[backend_id.index()],
                _ => self.first_id,
            };
            match future {
                Some(future) => backend.end_future(self.label, range_id, future),
                None => backend.end(self.label, range_id),
            }
        }
    }
}

impl StartEndRange {
    pub(crate) const UNHEARD: Self = Self(None);

    /// A range that only the pools have heard.
    #[inline(always)]
    pub(super) fn pooled(label: &'static Label, range_id: RangeId) -> Self {
        Self(Some(ManuallyDrop::new(Started {
            label,
            heard_by: BackendSet::POOLS,
            range_id,
            first_id: range_id.0,
            other_ids: None,
            fork_generation: fork::generation(),
            window_end: None,
        })))
    }

    #[inline]
    pub(crate) fn id(&self) -> RangeId {
        self.0
            .as_ref()
            .map_or(RangeId::NONE, |range| range.range_id)
    }

    /// The C ABI tells the caller that it cannot unwind, which spares it a landing pad.
    #[cold]
    #[inline(never)]
    extern "C" fn end(&mut self) {
        if !self.0.as_deref().is_some_and(Started::try_end_pooled) {
            self.end_slowly(None);
        }
    }

    #[inline]
    pub(crate) fn is_heard(&self) -> bool {
        self.0.is_some()
    }

    /// With a `future`, for one that has had a range for each poll.
    #[inline(never)]
    pub(crate) extern "C" fn end_slowly(&mut self, future: Option<&FutureEnd>) {
        let _reentry = ReentryGuard::enter();
        let Some(range) = self.0.take().map(ManuallyDrop::into_inner) else {
            return;
        };
        if range.fork_generation != fork::generation() {
            return;
        }
        thread::current().register_with(range.heard_by);
        range.end_in_each(future.copied());
    }
}

impl Drop for StartEndRange {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            self.end();
        }
    }
}

impl fmt::Debug for StartEndRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StartEndRange")
            .finish_non_exhaustive()
    }
}
