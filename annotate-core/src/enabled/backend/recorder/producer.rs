//! The recorder as a backend: what runs on the program's own threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use annotate_trace::model::{DomainId, EVENTS_LOST, LabelId, Number, RangeId};
use annotate_trace::record::RecordKind;

use super::buffer::{Buffer, WORDS};
use super::writer::GAP_LABEL;
use super::writer_thread::WriterThread;
use super::{clock, write_through};
use crate::enabled::backend::{Backend, BackendEvent, Details, Record};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::local::here;
use crate::enabled::sys::os;
use crate::types::text;

/// The writer is woken each time a thread has appended this many words.
const WAKE_EVERY: u64 = WORDS as u64 / 2;

const _: () = assert!(text::MAX_BYTES <= Record::MAX_TEXT_BYTES);

struct Producer {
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
fn try_append(record: Record<'_>, ticks: impl FnOnce() -> Option<u64>) -> bool {
    let producer = here(&PRODUCER);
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
#[inline(always)]
fn append(record: Record<'_>) -> bool {
    try_append(record, clock::ticks_unless_writing_through)
        || Producer::buffer().is_some_and(|buffer| append_slowly(buffer, record))
}

#[cold]
#[inline(never)]
fn append_slowly(buffer: &'static Buffer, record: Record<'_>) -> bool {
    use RecordKind::{Counter, End, Mark, Pop, Push, Start};

    if !clock::writes_through() {
        return wake_and_append(buffer, record);
    }
    // Each wait falls outside the thread's push/pop ranges, and outside all start/end ranges.
    if matches!(record.kind, Push | Start) {
        WriterThread::get().expect_ranges();
    }
    let is_taken = try_append(record, || Some(clock::ticks())) || wake_and_append(buffer, record);
    if matches!(record.kind, Pop | End | Mark | Counter) && !is_any_range_open() {
        WriterThread::get().write_through();
    }
    is_taken
}

fn is_any_range_open() -> bool {
    write_through::is_inside_range() || WriterThread::get().started.load(Ordering::Relaxed) > 0
}

/// Only a worker keeps the count.
fn count_started(change: i64) {
    if write_through::is_worker() {
        (WriterThread::get().started).fetch_add(change, Ordering::Relaxed);
    }
}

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
            buffer.append(buffer.ring.head(), record, ticks);
        } else if buffer.add_to_backlog(record, ticks).is_err() {
            writer.note_out_of_memory();
        }
    }
    Producer::replace_buffer(Some(buffer));
    true
}

#[inline(always)]
fn append_event(kind: RecordKind, event: &BackendEvent<'_>) -> bool {
    append(Record {
        payload: event.payload,
        details: event.details.get(),
        text: event.label.name.map_or(event.name, |_| ""),
        ..Record::new(kind, id_of(event.label))
    })
}

#[inline(always)]
fn id_of(label: &'static Label) -> u32 {
    let register = || Some(WriterThread::get().register(label));
    label.id.get_or_make(register).map_or(0, |id| id.0)
}

pub(crate) struct Recorder;

/// `push` and `pop` for a static name, when they need no call at all. Each returns whether it could.
///
/// The runtime calls these directly, past [`Backend`]: an indirect call would cost more than they do.
impl Recorder {
    #[inline(always)]
    pub(crate) fn try_push(label: &Label) -> bool {
        let Some(LabelId(id)) = label.id.get() else {
            return false;
        };
        try_append(Record::new(RecordKind::Push, id), clock::counter_ticks)
    }

    #[inline(always)]
    pub(crate) fn try_pop(domain: DomainId) -> bool {
        try_append(
            Record::new(RecordKind::Pop, domain.0.into()),
            clock::counter_ticks,
        )
    }
}

impl Backend for Recorder {
    fn name_thread(&self, name: &str) {
        let mut kind = RecordKind::ThreadRenamed;
        if Producer::buffer().is_none() {
            kind = RecordKind::ThreadBegan;
            let lent = WriterThread::get().lend_buffer();
            // SAFETY: the pool keeps the buffer alive until `thread_ended` has forgotten it.
            Producer::replace_buffer(lent.map(|buffer| unsafe { &*Arc::as_ptr(&buffer) }));
        }
        append(Record {
            id: Some(os::thread_id()),
            text: name,
            ..Record::new(kind, 0)
        });
    }

    fn thread_ended(&self) {
        if let Some(buffer) = Producer::replace_buffer(None) {
            WriterThread::get().take_back(buffer.number);
        }
    }

    fn forked(&self) {
        Producer::replace_buffer(None);
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        append_event(RecordKind::Push, range)
    }

    fn pop(&self, domain: &'static DomainInfo) {
        append(Record::new(RecordKind::Pop, domain.id.0.into()));
    }

    #[cfg(feature = "tracing")]
    fn split(&self, domain: &'static DomainInfo, split_id: u64) {
        let details = Details {
            split_id: Some(split_id),
            ..Details::default()
        };
        append(Record {
            details: Some(&details),
            ..Record::new(RecordKind::Pop, domain.id.0.into())
        });
    }

    fn identify(&self, newer: usize, RangeId(id): RangeId) {
        append(Record {
            id: Some(id),
            ..Record::new(RecordKind::Identify, newer as u32)
        });
    }

    fn add_fields(&self, details: &Details) {
        WriterThread::get().add_late_fields(Record {
            details: Some(details),
            ..Record::new(RecordKind::LateFields, 0)
        });
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        let is_taken = append_event(RecordKind::Start, range);
        count_started(is_taken.into());
        is_taken.then_some(range.details.range_id.0)
    }

    fn end(&self, _: &'static Label, range_id: u64) {
        count_started(-1);
        append(Record {
            id: Some(range_id),
            ..Record::new(RecordKind::End, 0)
        });
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        append_event(RecordKind::Mark, mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        append(Record {
            payload: Some(value),
            ..Record::new(RecordKind::Counter, id_of(label))
        });
    }
}
