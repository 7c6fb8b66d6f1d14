//! What the recorder and the pools share: how an event becomes a *record*, the clock that stamps it,
//! and the meters that go before it.

pub(crate) mod clock;
mod cpu_clock;
pub(crate) mod meter;
pub(crate) mod process_info;

use std::thread;

use annotate_trace::model::{DomainId, Number, RangeId};
use annotate_trace::record::RecordKind;

use super::copies::interface::FutureEnd;
use super::interface::{Backend, BackendEvent, Details, Record};
use super::set::BackendId;
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::local::Here;

/// Where a thread's records go. A record that comes with a label is to have that as its subject.
pub(crate) trait RecordBuffer: Sync {
    /// No other backend is installed with it.
    const ID: BackendId;
    /// A thread's own part.
    type OfThread;

    fn of_thread() -> Here<Self::OfThread>;

    /// As [`Backend::name_thread`], like the next three.
    fn set_thread_name(name: &str);
    fn free_thread();
    fn forget_thread_in_child();
    fn save() {}

    /// Returns whether the range was accepted.
    fn write_push(label: &'static Label, record: Record<'_>) -> bool;
    fn write_pop(domain: DomainId, record: Record<'_>);
    /// Returns what `write_end` is to get, if the range was accepted.
    fn write_start(label: &'static Label, id: RangeId, record: Record<'_>) -> Option<u64>;
    fn write_end(started: u64, future: Option<FutureEnd>);
    /// For a record that opens and closes nothing.
    fn write_alone(label: Option<&'static Label>, record: Record<'_>);

    /// Does what `write_push` would, if that takes no call at all, and returns whether it did.
    /// The thread must not be panicking.
    fn try_push(own: &Self::OfThread, label: &'static Label, record: Record<'_>) -> bool;
    /// The same for the end of the newest range that it has heard on this thread. Once there is room, `close` has the last word.
    fn try_pop(own: &Self::OfThread, domain: DomainId, close: impl FnOnce() -> bool) -> bool;
}

#[inline(always)]
pub(crate) fn pop_record(domain: DomainId) -> Record<'static> {
    Record::new(RecordKind::Pop, domain.0.into())
}

#[inline(always)]
pub(crate) fn end_record(id: u64, future: Option<FutureEnd>) -> Record<'static> {
    Record {
        id: Some(id),
        payload: future.map(|it| Number::Unsigned(it.polls.into())),
        ..Record::new(RecordKind::End, future.map_or(0, |it| it.outcome as u32))
    }
}

#[inline(always)]
pub(crate) fn record_of<'a>(kind: RecordKind, event: &BackendEvent<'a>) -> Record<'a> {
    Record {
        payload: event.payload,
        details: event.details.get(),
        text: event.label.name.map_or(event.name, |_| ""),
        ..Record::new(kind, 0)
    }
}

impl<B: RecordBuffer> Backend for B {
    fn is_ours(&self) -> bool {
        true
    }

    fn thread_buffer(&self) -> *const () {
        std::ptr::from_ref(&*B::of_thread()).cast()
    }

    fn name_thread(&self, name: &str) {
        B::set_thread_name(name);
    }

    fn thread_ended(&self) {
        B::free_thread();
    }

    fn forked(&self) {
        B::forget_thread_in_child();
    }

    fn window_closed(&self) {
        B::save();
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        #[inline(never)]
        fn push_slowly<B: RecordBuffer>(range: &BackendEvent<'_>) -> bool {
            B::write_push(range.label, record_of(RecordKind::Push, range))
        }

        let record = || record_of(RecordKind::Push, range);
        !thread::panicking() && B::try_push(&B::of_thread(), range.label, record())
            || push_slowly::<B>(range)
    }

    fn pop(&self, domain: &'static DomainInfo) {
        B::write_pop(domain.id, pop_record(domain.id));
    }

    #[cfg(feature = "tracing")]
    fn split(&self, domain: &'static DomainInfo, split_id: u64) {
        let details = Details {
            split_id: Some(split_id),
            ..Details::new()
        };
        let mut record = pop_record(domain.id);
        record.details = Some(&details);
        B::write_pop(domain.id, record);
    }

    fn identify(&self, newer: usize, range_id: RangeId) -> RangeId {
        let mut record = Record::new(RecordKind::Identify, newer as u32);
        record.id = Some(range_id.0);
        B::write_alone(None, record);
        range_id
    }

    fn add_fields(&self, details: &Details) {
        let mut record = Record::new(RecordKind::LateFields, 0);
        record.details = Some(details);
        B::write_alone(None, record);
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        B::write_start(
            range.label,
            range.details.range_id,
            record_of(RecordKind::Start, range),
        )
    }

    fn end(&self, _: &'static Label, started: u64) {
        B::write_end(started, None);
    }

    fn end_future(&self, _: &'static Label, started: u64, future: FutureEnd) {
        B::write_end(started, Some(future));
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        B::write_alone(Some(mark.label), record_of(RecordKind::Mark, mark));
    }

    fn counter(&self, label: &'static Label, value: Number) {
        let mut record = Record::new(RecordKind::Counter, 0);
        record.payload = Some(value);
        B::write_alone(Some(label), record);
    }
}
