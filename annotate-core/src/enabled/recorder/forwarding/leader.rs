//! The leader's recorder, as its followers call it.
//!
//! Their events go to no other backend, since each copy has its own pools and vendors. Their
//! push/pop ranges are guests on this copy's stacks, which then hold all that the recorder has open.

use std::ptr;

use annotate_trace::model::{RangeId, SourceLocation};

use super::super::life;
use super::super::producer::Recorder;
use crate::enabled::backend::copies::interface::{
    Counts, Event, FollowerId, FutureEnd, LabelHandle, LabelParts, SharedRecorder, Text, Value,
};
use crate::enabled::backend::records::{RecordBuffer, meter};
use crate::enabled::backend::{Backend, BackendEvent, BackendId, BackendSet, Details};
use crate::enabled::catalog::{Category, DomainInfo, Label};
use crate::enabled::runtime::{self, GuardToken, ReentryGuard};
use crate::enabled::sys::local::{Local, here};
use crate::enabled::sys::own_memory::keep;
use crate::enabled::sys::own_vec::OwnVec;
use crate::enabled::sys::report;

thread_local! {
    /// Oldest first. Each stays until its follower closes it, even if another copy's guard already has.
    /// The last one frees the list.
    static GUESTS: Local<OwnVec<(FollowerId, GuardToken)>> = const { Local::new(OwnVec::new()) };
}

pub(super) static SHARED_RECORDER: SharedRecorder = SharedRecorder {
    register,
    name_thread,
    set_counts,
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
fn if_recording<R>(record: impl FnOnce() -> R) -> Option<R> {
    let _reentry = ReentryGuard::from_outside()?;
    runtime::warn_if_too_late();
    let is_recording = runtime::attached().contains(BackendId::RECORDER);
    (is_recording && runtime::register_thread_with(BackendSet::RECORDER)).then(record)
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
        runtime::name_thread_here(name);
    }
}

extern "C" fn set_counts(counts: Option<&Counts>) {
    meter::current().set_guest(counts.copied());
}

unsafe extern "C" fn push(handle: LabelHandle, range: &Event<'_>) -> bool {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let open = || {
        let has_room = here(&GUESTS).with(|all| all.reserve(1));
        let push = || has_room && Recorder.push(&for_recorder(label, range, &details_of(range)));
        let token = runtime::enter_guest(label.domain.id, BackendSet::RECORDER, push);
        token.is_some_and(|token| here(&GUESTS).with(|all| all.push((range.follower, token))))
    };
    if_recording(open) == Some(true)
}

unsafe extern "C" fn pop(follower: FollowerId, handle: LabelHandle) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let _reentry = ReentryGuard::enter();
    let is_it = |it: &(_, GuardToken)| (it.0, it.1.domain()) == (follower, label.domain.id);
    let token = here(&GUESTS).with(|all| {
        let (_, token) = all.remove(all.iter().rposition(is_it)?);
        if all.is_empty() {
            *all = OwnVec::new();
        }
        Some(token)
    });
    token.into_iter().for_each(|token| runtime::exit(token));
}

/// A range that has no parent in its own copy gets the one that is open in another.
unsafe extern "C" fn start(handle: LabelHandle, range: &Event<'_>) -> bool {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    let begin = || {
        let mut details = details_of(range);
        details.parent = (details.parent).or_else(|| runtime::id_for_guest(None).get());
        Recorder.start(&for_recorder(label, range, &details))
    };
    if_recording(begin).flatten().is_some()
}

extern "C" fn end(range_id: u64, future: Option<&FutureEnd>) {
    if_recording(|| Recorder::write_end(range_id, future.copied()));
}

unsafe extern "C" fn mark(handle: LabelHandle, mark: &Event<'_>) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    if_recording(|| Recorder.mark(&for_recorder(label, mark, &details_of(mark))));
}

unsafe extern "C" fn counter(handle: LabelHandle, value: Value<'_>) {
    // SAFETY: the caller vouches for the handle.
    let label = unsafe { label_of(handle) };
    if_recording(|| {
        if let (Some(counter), Some(value)) = (label.as_counter(), value.number()) {
            Recorder.counter(counter, value);
        }
    });
}

extern "C" fn range_id(follower: FollowerId, newer: usize) -> u64 {
    let find = || {
        let its = |all: &mut OwnVec<(_, _)>| {
            Some(all.iter().filter(|it| it.0 == follower).nth_back(newer)?.1)
        };
        Some(runtime::id_for_guest(Some(here(&GUESTS).with(its)?)))
    };
    if_recording(find).flatten().unwrap_or(RangeId::NONE).0
}

extern "C" fn add_fields(event: &Event<'_>) {
    if_recording(|| Recorder.add_fields(&details_of(event)));
}

extern "C" fn flush() -> bool {
    let _reentry = ReentryGuard::enter();
    let warn = |error: &_| report::warn(format_args!("{error}"));
    life::flush().inspect_err(warn).is_ok()
}
