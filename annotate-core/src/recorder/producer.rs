//! The recorder as a backend: what runs on the program's own threads.

use std::cell::Cell;

use super::buffer::{Buffer, WORDS};
use super::clock;
use super::hub::Hub;
use super::record::{Kind, Record};
use crate::backend::{Backend, Occurrence, RECORDER};
use crate::catalog::{DomainInfo, Label};
use crate::event::Number;
use crate::local::here;
use crate::os;

/// The writer is woken each time a thread has appended this many words.
const WAKE_EVERY: u64 = WORDS as u64 / 2;

struct Producer {
    buffer: Cell<Option<&'static Buffer>>,
    /// The position up to which the thread may append without looking at anything shared.
    limit: Cell<u64>,
}

thread_local! {
    static PRODUCER: Producer = const {
        Producer {
            buffer: Cell::new(None),
            limit: Cell::new(0),
        }
    };
}

impl Producer {
    fn buffer() -> Option<&'static Buffer> {
        here(&PRODUCER).buffer.get()
    }

    fn exchange(buffer: Option<&'static Buffer>) -> Option<&'static Buffer> {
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
    let ticks = (head + record.word_count() <= limit).then(ticks).flatten();
    ticks
        .map(|ticks| buffer.append(head, record, ticks))
        .is_some()
}

/// Returns whether the record was taken.
#[inline(always)]
fn append(record: Record<'_>) -> bool {
    try_append(record, || Some(clock::ticks()))
        || Producer::buffer().is_some_and(|buffer| append_slowly(buffer, record))
}

#[cold]
#[inline(never)]
fn append_slowly(buffer: &'static Buffer, record: Record<'_>) -> bool {
    let is_new = matches!(
        record.kind,
        Kind::Push | Kind::Start | Kind::Mark | Kind::Counter
    );
    // The wait falls outside the range: after its end, or before its beginning.
    let ended = clock::ticks();
    Hub::get().wake();
    let has_room = buffer.wait_for_room(record.word_count());
    if has_room {
        let ticks = if is_new { clock::ticks() } else { ended };
        buffer.append(buffer.ring.head(), record, ticks);
    } else if is_new {
        Hub::get().count_loss();
    } else {
        buffer.add_to_backlog(record, ended);
    }
    Producer::exchange(Some(buffer));
    has_room || !is_new
}

#[inline(always)]
fn append_event(kind: Kind, event: &Occurrence<'_>, ticket: Option<u64>) -> bool {
    append(Record {
        ticket,
        payload: event.payload,
        text: event.label.name.map_or(event.name, |_| ""),
        ..Record::new(kind, number_of(event.label))
    })
}

#[inline(always)]
fn number_of(label: &'static Label) -> u32 {
    let register = || Some(Hub::get().register(label).into());
    label.handles.get(RECORDER, register).unwrap_or_default() as u32
}

pub(crate) struct Recorder;

/// `push` and `pop` for a static name, when they need no call at all. Each returns whether it could.
impl Recorder {
    #[inline(always)]
    pub(crate) fn try_push(label: &Label) -> bool {
        let record = |number| Record::new(Kind::Push, number as u32);
        let record = label.handles.if_made(RECORDER).map(record);
        record.is_some_and(|record| try_append(record, clock::counter_ticks))
    }

    #[inline(always)]
    pub(crate) fn try_pop(domain: u16) -> bool {
        try_append(Record::new(Kind::Pop, domain.into()), clock::counter_ticks)
    }
}

impl Backend for Recorder {
    fn name_thread(&self, name: &str) {
        let mut kind = Kind::ThreadRenamed;
        if Producer::buffer().is_none() {
            kind = Kind::ThreadBegan;
            Producer::exchange(Hub::get().lend_buffer());
        }
        append(Record {
            ticket: Some(os::thread_id()),
            text: name,
            ..Record::new(kind, 0)
        });
    }

    fn thread_ended(&self) {
        if let Some(buffer) = Producer::exchange(None) {
            Hub::get().take_back(buffer);
        }
    }

    fn forked(&self) {
        Producer::exchange(None);
    }

    fn push(&self, range: &Occurrence<'_>) -> bool {
        append_event(Kind::Push, range, None)
    }

    fn pop(&self, domain: &'static DomainInfo) {
        append(Record::new(Kind::Pop, domain.number.into()));
    }

    fn start(&self, range: &Occurrence<'_>) -> Option<u64> {
        // No two records share a buffer and a position, so a ticket needs no shared counter.
        let buffer = Producer::buffer()?;
        let ticket = buffer.ring.head() << 20 ^ buffer.number as u64;
        append_event(Kind::Start, range, Some(ticket)).then_some(ticket)
    }

    fn end(&self, _: &'static Label, ticket: u64) {
        append(Record {
            ticket: Some(ticket),
            ..Record::new(Kind::End, 0)
        });
    }

    fn mark(&self, mark: &Occurrence<'_>) {
        append_event(Kind::Mark, mark, None);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        append(Record {
            payload: Some(value),
            ..Record::new(Kind::Counter, number_of(label))
        });
    }
}
