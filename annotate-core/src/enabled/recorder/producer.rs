//! The recorder as a backend: what runs on the program's own threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use annotate_trace::model::{DomainId, EVENTS_LOST, LabelId, RangeId};
use annotate_trace::record::RecordKind;

use super::buffer::{Buffer, WORDS};
use super::write_through;
use super::writer::GAP_LABEL;
use super::writer_thread::WriterThread;
use crate::enabled::backend::records::{RecordBuffer, clock, end_record, pop_record};
use crate::enabled::backend::{BackendId, Record};
use crate::enabled::catalog::Label;
use crate::enabled::runtime::{self, GateState, GuardToken, Keys, shortcut};
use crate::enabled::sys::local::{Here, here};
use crate::enabled::sys::os;
use crate::types::text;

/// The writer is woken each time a thread has appended this many words.
const WAKE_EVERY: u64 = WORDS as u64 / 2;

const _: () = assert!(text::MAX_BYTES <= Record::MAX_TEXT_BYTES);

pub(super) struct Producer {
    /// It lives only until the thread gives it back, so no copy may outlast a call.
    buffer: Cell<Option<&'static Buffer>>,
    /// The position up to which the thread may append without looking at anything shared.
    limit: Cell<u64>,
    /// Whether an event was lost since its last record.
    has_gap: Cell<bool>,
}

thread_local! {
    static PRODUCER: Producer = const {
        Producer {
            buffer: Cell::new(None),
            limit: Cell::new(0),
            has_gap: Cell::new(false),
        }
    };
}

impl Producer {
    fn buffer() -> Option<&'static Buffer> {
        here(&PRODUCER).buffer.get()
    }

    fn replace_buffer(buffer: Option<&'static Buffer>) -> Option<&'static Buffer> {
        let producer = here(&PRODUCER);
        let free = |buffer: &Buffer| buffer.ring.head() + buffer.free_words().min(WAKE_EVERY);
        producer.limit.set(buffer.map_or(0, free));
        producer.buffer.replace(buffer)
    }
}

/// Appends the record if that needs neither a wait nor a wake-up, and returns whether it did.
#[inline(always)]
fn try_append(
    producer: &Producer,
    record: Record<'_>,
    ticks: impl FnOnce() -> Option<u64>,
) -> bool {
    let (Some(buffer), limit) = (producer.buffer.get(), producer.limit.get()) else {
        return false;
    };
    let head = buffer.ring.head();
    if head + record.word_count() > limit {
        return false;
    }
    let Some(ticks) = ticks() else {
        return false;
    };
    buffer.append(head, record, ticks);
    true
}

/// Returns whether the record was taken.
#[inline(never)]
fn append(record: Record<'_>) -> bool {
    use RecordKind::{Counter, End, Mark, Pop, Push, Start};

    let Some(buffer) = Producer::buffer() else {
        return false;
    };
    let is_through = write_through::is_on();
    // Each wait falls outside the thread's push/pop ranges, and outside all start/end ranges.
    if is_through && matches!(record.kind, Push | Start) {
        WriterThread::get().expect_ranges();
    }
    let is_taken = try_append(&here(&PRODUCER), record, || Some(clock::ticks()))
        || wake_and_append(buffer, record);
    if is_through && matches!(record.kind, Pop | End | Mark | Counter) && !is_any_range_open() {
        WriterThread::get().write_through();
    }
    is_taken
}

fn is_any_range_open() -> bool {
    runtime::has_open_range(BackendId::RECORDER)
        || WriterThread::get().started.load(Ordering::Relaxed) > 0
}

/// Only a worker keeps the count.
fn count_started(change: i64) {
    if write_through::is_worker() {
        (WriterThread::get().started).fetch_add(change, Ordering::Relaxed);
    }
}

#[cold]
fn wake_and_append(buffer: &'static Buffer, record: Record<'_>) -> bool {
    let (producer, writer, is_new) = (
        here(&PRODUCER),
        WriterThread::get(),
        record.kind.has_label(),
    );
    let gap = producer.has_gap.take().then_some(Record {
        text: EVENTS_LOST,
        ..Record::new(RecordKind::Mark, GAP_LABEL.0)
    });
    let records = gap.into_iter().chain([record]);
    // The wait falls outside the range: after its end, or before its beginning.
    let ended = clock::ticks();
    writer.wake();
    let has_room = buffer.wait_for_room(records.clone().map(|it| it.word_count()).sum());
    if is_new && !has_room {
        writer.count_loss();
        producer.has_gap.set(true);
        producer.limit.set(0);
        return false;
    }
    let ticks = if is_new { clock::ticks() } else { ended };
    for record in records {
        if has_room {
            buffer.append_slowly(record, ticks);
        } else if buffer.add_to_backlog(record, ticks).is_err() {
            writer.note_out_of_memory();
        }
    }
    Producer::replace_buffer(Some(buffer));
    true
}

#[inline(always)]
fn labelled<'a>(label: &'static Label, mut record: Record<'a>) -> Record<'a> {
    let register = || Some(WriterThread::get().register(label));
    record.subject = label.id.get_or_make(register).map_or(0, |id| id.0);
    record
}

/// The short cuts call this and the next two, since an indirect call would cost more than they do.
#[inline(always)]
pub(crate) fn try_enter(label: &'static Label, state: GateState) -> Option<GuardToken> {
    shortcut::try_enter::<Recorder>(label, state)
}

#[inline(always)]
pub(crate) fn try_enter_with_keys(
    label: &'static Label,
    state: GateState,
    fill: &mut dyn FnMut(&mut Keys),
) -> Option<GuardToken> {
    shortcut::try_enter_with_keys::<Recorder>(label, state, fill)
}

#[inline(always)]
pub(crate) fn try_exit(token: GuardToken) -> bool {
    shortcut::try_exit::<Recorder>(token)
}

pub(super) struct Recorder;

impl RecordBuffer for Recorder {
    const ID: BackendId = BackendId::RECORDER;
    type OfThread = Producer;

    #[inline(always)]
    fn of_thread() -> Here<Producer> {
        here(&PRODUCER)
    }

    fn set_thread_name(name: &str) {
        let mut kind = RecordKind::ThreadRenamed;
        if Producer::buffer().is_none() {
            kind = RecordKind::ThreadBegan;
            let lent = WriterThread::get().lend_buffer();
            // SAFETY: `Buffers` keeps it alive until `free_thread` has forgotten it.
            Producer::replace_buffer(lent.map(|buffer| unsafe { &*Arc::as_ptr(&buffer) }));
        }
        append(Record {
            id: Some(os::thread_id()),
            text: name,
            ..Record::new(kind, 0)
        });
    }

    fn free_thread() {
        if let Some(buffer) = Producer::replace_buffer(None) {
            WriterThread::get().take_back(buffer.number);
        }
    }

    fn forget_thread_in_child() {
        Producer::replace_buffer(None);
    }

    fn save() {
        WriterThread::if_recording().map(WriterThread::save_summary);
    }

    fn write_push(label: &'static Label, record: Record<'_>) -> bool {
        append(labelled(label, record))
    }

    fn write_pop(_: DomainId, record: Record<'_>) {
        append(record);
    }

    fn write_start(label: &'static Label, id: RangeId, record: Record<'_>) -> Option<u64> {
        let is_taken = append(labelled(label, record));
        count_started(is_taken.into());
        is_taken.then_some(id.0)
    }

    fn write_end(id: u64) {
        count_started(-1);
        append(end_record(id));
    }

    fn write_alone(label: Option<&'static Label>, record: Record<'_>) {
        match record.kind {
            RecordKind::LateFields => WriterThread::get().add_late_fields(record),
            _ => _ = append(label.map_or(record, |label| labelled(label, record))),
        }
    }

    #[inline(always)]
    fn try_push(own: &Producer, label: &'static Label, mut record: Record<'_>) -> bool {
        let Some(LabelId(id)) = label.id.get() else {
            return false;
        };
        record.subject = id;
        try_append(own, record, write_through::quick_ticks)
    }

    #[inline(always)]
    fn try_pop(own: &Producer, domain: DomainId, close: impl FnOnce() -> bool) -> bool {
        try_append(own, pop_record(domain), || {
            write_through::quick_ticks().filter(|_| close())
        })
    }
}
