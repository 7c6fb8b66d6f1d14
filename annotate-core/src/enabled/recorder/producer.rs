//! The recorder as a backend: what runs on the program's own threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{ptr, thread};

use annotate_trace::meters::Meters;
use annotate_trace::model::{DomainId, EVENTS_LOST, LabelId, RangeId};
use annotate_trace::record::RecordKind;

use super::buffer::{Buffer, WORDS};
use super::write_through;
use super::writer::GAP_LABEL;
use super::writer_thread::WriterThread;
use crate::enabled::backend::copies::interface::FutureEnd;
use crate::enabled::backend::records::meter::{self, Meter, Reader, Reading};
use crate::enabled::backend::records::{RecordBuffer, clock, end_record, pop_record};
use crate::enabled::backend::{BackendId, Record};
use crate::enabled::catalog::Label;
use crate::enabled::runtime::{self, GateState, GuardToken, Keys, shortcut};
use crate::enabled::sys::local::{Here, here};
use crate::enabled::sys::os;
use crate::types::text;

/// The writer is woken each time a thread has appended this many words.
const WAKE_EVERY: u64 = WORDS as u64 / 2;
/// A thread looks at whether to write through at least this often, in ticks.
const MOST_QUICK_TICKS: u64 = 1 << 24;

const _: () = assert!(text::MAX_BYTES <= Record::MAX_TEXT_BYTES);

pub(super) struct Producer {
    /// It lives only until the thread gives it back, so no copy may outlast a call.
    buffer: Cell<Option<&'static Buffer>>,
    /// Its own, once it has a buffer. Another thread-local would make the quick way save registers.
    meter: Cell<*const Meter>,
    /// The position up to which the thread may append without looking at anything shared.
    limit: Cell<u64>,
    /// How many more words may take the quick way, which reads the processor's counter. None, without a buffer.
    quick_words: Cell<i64>,
    /// As its records have them.
    meters: Cell<Meters>,
    /// Whether an event was lost since its last record.
    has_gap: Cell<bool>,
}

thread_local! {
    static PRODUCER: Producer = const {
        Producer {
            buffer: Cell::new(None),
            meter: Cell::new(ptr::null()),
            limit: Cell::new(0),
            quick_words: Cell::new(0),
            meters: Cell::new(Meters::UNKNOWN),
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
        producer.quick_words.set(0);
        producer.meter.set(&*meter::current());
        producer.buffer.replace(buffer)
    }

    /// Gives `put` the words of the meters that have changed.
    fn note_meters(&self, reading: &Reading, put: &mut dyn FnMut(u64)) {
        reading.encode_changes(&self.meters.replace(reading.meters), put);
    }
}

/// Appends the record if that needs no call at all and `agree` does, and returns whether it did.
#[inline(always)]
fn try_append(producer: &Producer, record: Record<'_>, agree: impl FnOnce() -> bool) -> bool {
    let words_left = producer.quick_words.get() - record.word_count() as i64;
    producer.quick_words.set(words_left);
    if words_left < 0 {
        return false;
    }
    let ticks = clock::counter::read();
    // SAFETY: it was set with the buffer, to a thread-local of this thread's that has no destructor.
    let may_append = unsafe { &*producer.meter.get() }.is_quiet(Reader::Recorder, ticks) && agree();
    if may_append {
        // SAFETY: only a thread with a buffer has quick words.
        unsafe { producer.buffer.get().unwrap_unchecked() }.append(record, ticks);
    }
    may_append
}

/// Returns whether the record was taken.
#[inline(never)]
fn append(record: Record<'_>) -> bool {
    use RecordKind::{Counter, End, Mark, Pop, Push, Start};

    let (producer, meter) = (here(&PRODUCER), meter::current());
    if !thread::panicking() && try_append(&producer, record, || true) {
        return true;
    }
    let Some(buffer) = producer.buffer.get() else {
        return false;
    };
    let is_through = write_through::is_on();
    // Each wait falls outside the thread's push/pop ranges, and outside all start/end ranges.
    if is_through && matches!(record.kind, Push | Start) {
        WriterThread::get().expect_ranges();
    }
    let mut reading = meter.read(record.kind);
    let words = record.word_count() + Meters::MAX_WORDS as u64;
    if buffer.ring.head() + words <= producer.limit.get() {
        buffer.append_words(&mut |put| encode(record, &reading, put));
    } else if !wake_and_append(buffer, record, &mut reading) {
        return false;
    }
    let is_quick = !is_through && clock::uses_counter() && producer.buffer.get().is_some();
    let free = producer.limit.get().saturating_sub(buffer.ring.head());
    (producer.quick_words).set(if is_quick { free as i64 } else { 0 });
    meter.stay_quiet(Reader::Recorder, &reading, MOST_QUICK_TICKS);
    if is_through && matches!(record.kind, Pop | End | Mark | Counter) && !is_any_range_open() {
        WriterThread::get().write_through();
    }
    true
}

/// Gives `put` the words of the record, and of the meters that have changed.
fn encode(record: Record<'_>, reading: &Reading, put: &mut dyn FnMut(u64)) {
    // A thread's meters follow its first record, and come before any other.
    let is_first = record.kind == RecordKind::ThreadBegan;
    if !is_first {
        here(&PRODUCER).note_meters(reading, put);
    }
    record.encode_within(usize::MAX, reading.ticks, put);
    if is_first {
        here(&PRODUCER).meters.set(Meters::UNKNOWN);
        here(&PRODUCER).note_meters(reading, put);
    }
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
fn wake_and_append(buffer: &'static Buffer, record: Record<'_>, reading: &mut Reading) -> bool {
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
    let words = records.clone().map(|it| it.word_count()).sum::<u64>() + Meters::MAX_WORDS as u64;
    writer.wake();
    let has_room = buffer.wait_for_room(words);
    if is_new && !has_room {
        writer.count_loss();
        producer.has_gap.set(true);
        producer.limit.set(0);
        producer.quick_words.set(0);
        return false;
    }
    // The wait falls outside the range: after its end, or before its beginning.
    if is_new {
        *reading = meter::current().read(record.kind);
    }
    let write = &mut |put: &mut dyn FnMut(u64)| {
        records.clone().for_each(|it| encode(it, reading, put));
    };
    if has_room {
        buffer.append_words(write);
    } else if buffer.add_to_backlog(words, write).is_err() {
        writer.note_out_of_memory();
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

    fn write_end(id: u64, future: Option<FutureEnd>) {
        count_started(-1);
        append(end_record(id, future));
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
        try_append(own, record, || true)
    }

    #[inline(always)]
    fn try_pop(own: &Producer, domain: DomainId, close: impl FnOnce() -> bool) -> bool {
        try_append(own, pop_record(domain), close)
    }
}
