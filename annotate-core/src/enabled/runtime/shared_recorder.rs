//! The leader's recorder, as its followers call it.
//!
//! Their events go to no other backend, since each copy has its own pools and vendors. Their
//! push/pop ranges go on this copy's stacks, which then hold all that the recorder has open.
//! There they are guards' ranges, so that a `pop` too many in this copy closes none of them.

use std::ptr;

use annotate_trace::model::{RangeId, SourceLocation};

use super::close::Guard;
use super::layout::GateState;
use super::thread::{self, ThreadState};
use super::too_late::warn_if_too_late;
use super::{control, range_id};
use crate::enabled::backend::copies::interface::{
    Event, FollowerId, LabelHandle, LabelParts, SharedRecorder, Text, Value,
};
use crate::enabled::backend::recorder::{self, Recorder};
use crate::enabled::backend::{Backend, BackendEvent, BackendId, BackendSet, Details};
use crate::enabled::catalog::{Category, DomainInfo, Label};
use crate::enabled::sys::own_memory::keep;
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::sys::report;

pub(crate) static SHARED_RECORDER: SharedRecorder = SharedRecorder {
    register,
    name_thread,
    push,
    pop,
    start,
    end,
    mark,
    counter,
    range_id,
    add_fields,
    flush,
};

extern "C" fn register(parts: &LabelParts) -> LabelHandle {
    let _reentry = ReentryGuard::enter();
    let domain = DomainInfo::named(parts.domain.get().unwrap_or_default());
    let mut label = Label::new(domain, parts.name.get());
    label.category = (parts.category.get()).and_then(|name| Category::named(domain, name));
    label.source =
        (parts.module.get().zip(parts.file.get())).map(|(module, file)| SourceLocation {
            module,
            file,
            line: parts.line,
        });
    label.is_poll = parts.is_poll;
    ptr::from_ref(keep(label)).expose_provenance()
}

/// # Safety
///
/// [`register`] gave the handle. The same holds for each function that takes one.
unsafe fn label_of(handle: LabelHandle) -> &'static Label {
    // SAFETY: it is the address of a label that is kept for good.
    unsafe { &*ptr::with_exposed_provenance(handle) }
}

/// Calls `record` once the recorder knows the thread. `None` if it does not hear the thread.
fn if_recording<R>(record: impl FnOnce(&ThreadState) -> R) -> Option<R> {
    let _reentry = ReentryGuard::from_outside()?;
    warn_if_too_late();
    let thread = thread::current();
    let is_recording = control::attached().contains(BackendId::RECORDER);
    (is_recording && thread.register_with(BackendSet::RECORDER)).then(|| record(&thread))
}

fn details_of(event: &Event<'_>) -> Details {
    let mut details = Details::new();
    details.range_id = RangeId(event.range_id);
    details.parent = event.has_parent.then_some(RangeId(event.parent));
    for field in event.fields.get() {
        if let (Some(name), Some(value)) = (field.name.get(), field.value.get()) {
            details.fields.push(name, value);
        }
    }
    details
}

fn for_recorder<'a>(
    label: &'static Label,
    event: &Event<'a>,
    details: &'a Details,
) -> BackendEvent<'a> {
    BackendEvent {
        name: event.name.get().unwrap_or_default(),
        payload: event.payload.number(),
        details,
        ..BackendEvent::without_keys(label)
    }
}

extern "C" fn name_thread(name: Text<'_>) {
    // If the thread is inside this copy, the name has just come from here.
    if !ReentryGuard::is_entered() {
        thread::name_thread_here(name);
    }
}

unsafe extern "C" fn push(handle: LabelHandle, range: &Event<'_>) -> bool {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let open = |thread: &ThreadState| {
        let is_accepted = thread.make_room()
            && thread.forwarded.reserve()
            && Recorder.push(&for_recorder(label, range, &details_of(range)));
        if is_accepted {
            let state = GateState::settled(label.domain.id, BackendSet::RECORDER);
            let token = thread.stack.push_guard(state, false);
            thread.forwarded.push(range.follower, token);
        }
        is_accepted
    };
    if_recording(open) == Some(true)
}

unsafe extern "C" fn pop(follower: FollowerId, handle: LabelHandle) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let (_reentry, thread) = (ReentryGuard::enter(), thread::current());
    if let Some(token) = thread.forwarded.remove_newest(follower, label.domain.id) {
        drop(Guard::new(token));
    }
}

/// A range that has no parent in its own copy gets the one that is open in another.
unsafe extern "C" fn start(handle: LabelHandle, range: &Event<'_>) -> bool {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let begin = |thread: &ThreadState| {
        let mut details = details_of(range);
        details.parent = (details.parent).or_else(|| range_id::newest_of_any_copy(thread).get());
        Recorder.start(&for_recorder(label, range, &details))
    };
    if_recording(begin).flatten().is_some()
}

unsafe extern "C" fn end(handle: LabelHandle, range_id: u64) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    if_recording(|_| Recorder.end(label, range_id));
}

unsafe extern "C" fn mark(handle: LabelHandle, mark: &Event<'_>) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    if_recording(|_| Recorder.mark(&for_recorder(label, mark, &details_of(mark))));
}

unsafe extern "C" fn counter(handle: LabelHandle, value: Value<'_>) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    if_recording(|_| {
        if let (Some(counter), Some(value)) = (label.as_counter(), value.number()) {
            Recorder.counter(counter, value);
        }
    });
}

extern "C" fn range_id(follower: FollowerId, newer: usize) -> u64 {
    let find = |thread: &ThreadState| {
        let token = thread.forwarded.nth_newest(follower, newer)?;
        Some(range_id::of_token(thread, token))
    };
    if_recording(find).flatten().unwrap_or(RangeId::NONE).0
}

extern "C" fn add_fields(event: &Event<'_>) {
    if_recording(|_| Recorder.add_fields(&details_of(event)));
}

extern "C" fn flush() -> bool {
    let _reentry = ReentryGuard::enter();
    let warn = |error: &_| report::warn(format_args!("{error}"));
    recorder::flush().inspect_err(warn).is_ok()
}
