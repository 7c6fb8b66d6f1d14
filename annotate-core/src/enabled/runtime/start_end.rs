//! Start/end ranges, which are on no stack.

use std::fmt;
use std::mem::ManuallyDrop;

use super::call::Call;
use super::keys::KeyFn;
use super::thread;
use super::window::WindowEnd;
use crate::enabled::backend::BackendSet;
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork;
use crate::enabled::sys::reentry::ReentryGuard;

/// Ends a start/end range when it is dropped. It sits in every annotated future, so it is small.
///
/// `end` drops the contents, so that no code for that lands in the user's function.
pub struct StartEndRange(Option<ManuallyDrop<Started>>);

struct Started {
    label: &'static Label,
    heard_by: BackendSet,
    /// The id that the first backend gave the range. One backend, as is usual, needs no allocation.
    first_id: u64,
    /// The ids that the others gave it, by backend.
    other_ids: Option<Box<[u64; BackendSet::CAPACITY]>>,
    fork_generation: u32,
    _window_end: Option<WindowEnd>,
}

pub(crate) fn start(mut call: Call, keys: KeyFn<'_>) -> StartEndRange {
    let (mut heard_by, mut first_id, mut other_ids) = (BackendSet::EMPTY, 0, None);
    call.if_heard(&thread::current(), keys, |range| {
        for (backend_id, backend) in call.backends.iter() {
            let Some(range_id) = backend.start(range) else {
                continue;
            };
            if heard_by.is_empty() {
                first_id = range_id;
            } else {
                let ids = other_ids.get_or_insert_with(|| Box::new([0; BackendSet::CAPACITY]));
                ids[backend_id.index()] = range_id;
            }
            heard_by = heard_by.with(backend_id);
        }
    });
    StartEndRange(Some(ManuallyDrop::new(Started {
        label: call.label,
        heard_by,
        first_id,
        other_ids,
        fork_generation: fork::generation(),
        _window_end: call.window_end.take(),
    })))
}

impl StartEndRange {
    pub(crate) const UNHEARD: Self = Self(None);

    /// The C ABI tells the caller that it cannot unwind, which spares it a landing pad.
    #[cold]
    #[inline(never)]
    extern "C" fn end(&mut self) {
        let _reentry = ReentryGuard::enter();
        let Some(range) = self.0.take().map(ManuallyDrop::into_inner) else {
            return;
        };
        if range.fork_generation != fork::generation() {
            return;
        }
        thread::current().register_with(range.heard_by);
        for (nth, (backend_id, backend)) in range.heard_by.iter().enumerate() {
            let range_id = match &range.other_ids {
                Some(ids) if nth > 0 => ids[backend_id.index()],
                _ => range.first_id,
            };
            backend.end(range.label, range_id);
        }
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
