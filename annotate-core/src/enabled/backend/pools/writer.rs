//! The pools as a backend: what runs on the program's own threads.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence};
use std::thread;

use annotate_trace::meters::Meters;
use annotate_trace::model::{DomainId, RangeId};
use annotate_trace::pool::layout::SLOT_WORDS;
use annotate_trace::pool::memo::{FIRST_PART, LAST_PART, MemoKind};
use annotate_trace::record::RecordKind;

use super::cursor::{Cursor, MAX_ROOM, MAX_SLOT_RECORD, Room, ThreadMemos};
use super::open_ranges::{BARE_WORDS, MAX_COPY_WORDS, OpenRanges};
use super::pool::Role;
use super::{registry, startup};
use crate::enabled::backend::copies::interface::FutureEnd;
use crate::enabled::backend::records::clock::{self, counter};
use crate::enabled::backend::records::meter;
use crate::enabled::backend::records::{RecordBuffer, end_record, pop_record};
use crate::enabled::backend::{BackendId, Details, Record};
use crate::enabled::catalog::Label;
use crate::enabled::sys::local::{Here, here};
use crate::enabled::sys::os;
use crate::enabled::sys::own_vec::{OwnText, OwnVec};

/// No version of the registry is this.
const NO_VERSION: u64 = u64::MAX;
/// Stands for the registry's version in a thread that has not looked at it.
static UNSEEN_VERSION: AtomicU64 = AtomicU64::new(0);

/// One thread's part in every pool.
pub(crate) struct Writer {
    /// Those that there are come first.
    cursors: [Option<Cursor>; Role::ALL.len()],
    /// The registry's, once the thread has looked at that. Rust 1.88 allows no such reference in a constant.
    version: *const AtomicU64,
    /// The version that the cursors are for.
    known_version: u64,
    /// The same, if there is one cursor and the clock is the processor's counter. Else [`NO_VERSION`].
    quick_version: u64,
    thread: ThreadMemos,
}

/// A record's place and time in the only pool.
struct Reservation<'a> {
    cursor: &'a Cursor,
    thread: &'a mut ThreadMemos,
    room: Room<'a>,
    ticks: u64,
}

type WriterCell = RefCell<ManuallyDrop<Writer>>;

thread_local! {
    static WRITER: WriterCell =
        const { RefCell::new(ManuallyDrop::new(Writer::new())) };
}

/// `None` in a signal handler that has interrupted the writer.
fn with_writer<R>(work: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    lend(&here(&WRITER), work)
}

#[inline(always)]
fn lend<R>(cell: &WriterCell, work: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    let mut writer = cell.try_borrow_mut().ok()?;
    // These keep the work between the two changes of the cell's flag.
    compiler_fence(Ordering::SeqCst);
    let result = work(&mut writer);
    compiler_fence(Ordering::SeqCst);
    Some(result)
}

#[inline(always)]
fn try_with(cell: &WriterCell, work: impl FnOnce(&mut Writer) -> Option<()>) -> bool {
    lend(cell, work).flatten().is_some()
}

impl Writer {
    const fn new() -> Self {
        Self {
            cursors: [const { None }; Role::ALL.len()],
            version: &raw const UNSEEN_VERSION,
            known_version: NO_VERSION,
            quick_version: NO_VERSION,
            thread: ThreadMemos {
                serial: 0,
                tid: 0,
                name: OwnText::new(),
                open: OpenRanges::new(),
            },
        }
    }

    #[inline(always)]
    fn version(&self) -> u64 {
        // SAFETY: it is only ever made from a static reference.
        unsafe { &*self.version }.load(Ordering::Relaxed)
    }

    /// What it takes to append so many words, if there is one pool and that needs no call at all.
    #[inline(always)]
    fn try_reserve(&mut self, words: usize) -> Option<Reservation<'_>> {
        if self.version() != self.quick_version {
            return None;
        }
        // SAFETY: `quick_version` is a version only while there is a cursor.
        let cursor = unsafe { self.cursors[0].as_ref().unwrap_unchecked() };
        let ticks = counter::read();
        Some(Reservation {
            room: cursor.quick_room(words, ticks)?,
            cursor,
            thread: &mut self.thread,
            ticks,
        })
    }

    /// Whatever gets no [`Reservation`] begins with this.
    fn catch_up(&mut self) {
        let version = self.version();
        match &self.cursors[0] {
            _ if !self.thread.open.has_uncopied() => {}
            Some(cursor) if version != 0 => self.thread.open.copy_from_block(cursor.pool.block()),
            // A child of a bare `clone` has lost its block.
            _ => self.thread.open.forget_uncopied(),
        }
        if version != self.known_version {
            self.renew_cursors();
        }
    }

    /// Lets go of the pools that have closed, and joins those that are new.
    #[cold]
    #[inline(never)]
    fn renew_cursors(&mut self) {
        let _errno = os::KeptErrno::new();
        self.quick_version = NO_VERSION;
        meter::current().wake();
        let Some(version) = registry::version() else {
            return;
        };
        self.version = version;
        if version.load(Ordering::Relaxed) == 0 {
            // A child of a bare `clone` has no mapping of the pools.
            mem::forget(mem::take(&mut self.cursors));
            return self.known_version = 0;
        }
        startup::open_due_pools();
        // Pairs with the release of whoever changed it.
        self.known_version = version.load(Ordering::Acquire);
        let mut old = mem::take(&mut self.cursors);
        let pools = Role::ALL.into_iter().filter_map(registry::hold);
        for (place, pool) in self.cursors.iter_mut().zip(pools) {
            let is_its = |cursor: &mut Cursor| cursor.pool.serial == pool.serial;
            let kept = old.iter_mut().find_map(|cursor| cursor.take_if(is_its));
            *place = Some(kept.unwrap_or_else(|| Cursor::new(pool)));
        }
        let is_quick = matches!(self.cursors, [Some(_), None, _]) && clock::uses_counter();
        if is_quick {
            self.quick_version = self.known_version;
        }
    }

    /// Makes room for a record in every pool, notes the meters, and returns the record's ticks. Any wait
    /// falls outside the range: before its beginning, or after its end.
    fn make_room(&mut self, kind: RecordKind, words: usize) -> u64 {
        self.catch_up();
        let (meter, words) = (meter::current(), words + Meters::MAX_WORDS);
        let mut reading = meter.read(kind);
        // A new block's memos must have the meters of its first record.
        let noted = mem::replace(&mut self.thread.open.meters, reading.meters);
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            if !cursor.has_room(words, reading.ticks) {
                cursor.make_room(&self.thread, words);
                if kind.has_label() {
                    reading = meter.read(kind);
                }
            }
        }
        self.thread.open.meters = reading.meters;
        if reading.meters != noted {
            let cursors = self.cursors.iter().map_while(Option::as_ref);
            cursors.for_each(|cursor| cursor.append_meters(&reading, &noted));
        }
        if let Some(cursor) = &self.cursors[0] {
            cursor.stay_quiet(&reading);
        }
        reading.ticks
    }

    /// Writes `record` to every pool, with `label` as its subject if it has one. `begun` gets its
    /// ticks when every pool has it or its first part, and none has yet moved to another block.
    #[inline(never)]
    fn write(
        &mut self,
        label: Option<&'static Label>,
        mut record: Record<'_>,
        begun: &mut dyn FnMut(&mut Self, u64),
    ) {
        let words = record.word_count() as usize;
        let ticks = self.make_room(record.kind, words.min(MAX_ROOM));
        if words > MAX_ROOM {
            return self.write_in_parts(label, record, ticks, begun);
        }
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            if let Some(label) = label {
                record.subject = cursor.pool.offset_of(label);
            }
            cursor.append(record, ticks);
        }
        begun(self, ticks);
    }

    #[cold]
    #[inline(never)]
    fn write_in_parts(
        &mut self,
        label: Option<&'static Label>,
        record: Record<'_>,
        ticks: u64,
        begun: &mut dyn FnMut(&mut Self, u64),
    ) {
        let mut words = OwnVec::new();
        let mut length = record.word_count() as usize;
        if !words.reserve(length) {
            // Its last fields are the least that can go.
            length = MAX_ROOM;
            words.reserve(length);
        }
        record.encode_within(length, ticks, &mut |word| _ = words.push_if_room(word));
        let parts = words.len().div_ceil(MAX_ROOM - 1).max(1);
        for nth in 0..parts {
            let is_last = nth + 1 == parts;
            let argument = (FIRST_PART * u32::from(nth == 0)) | (LAST_PART * u32::from(is_last));
            for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
                if nth > 0 {
                    cursor.make_room(&self.thread, MAX_ROOM);
                } else if let Some((label, header)) = label.zip(words.first_mut()) {
                    *header = Record::with_subject(*header, cursor.pool.offset_of(label));
                }
                let part = words.chunks(MAX_ROOM - 1).nth(nth).unwrap_or_default();
                let is_taken = cursor.append_memo(MemoKind::Part, argument, part);
                if is_last && label.is_some() {
                    cursor.count_event(is_taken);
                }
            }
            if nth == 0 {
                begun(self, ticks);
            }
        }
    }

    /// For a record that opens and closes nothing.
    fn write_alone(&mut self, label: Option<&'static Label>, record: Record<'_>) {
        self.write(label, record, &mut |_, _| {});
    }

    #[inline(always)]
    fn try_push(&mut self, label: &'static Label, mut record: Record<'_>) -> Option<()> {
        let words = Some(record.word_count() as usize).filter(|&it| it <= MAX_COPY_WORDS)?;
        let quick = self.try_reserve(words)?;
        record.subject = quick.cursor.key.offset_of(label)?;
        let is_kept = quick.thread.open.try_push(label, quick.room.last, words);
        is_kept.then_some(())?;
        quick.cursor.fill(quick.room, record, quick.ticks);
        Some(())
    }

    /// Returns whether there was memory for it.
    #[inline(never)]
    fn push(&mut self, label: &'static Label, record: Record<'_>) -> bool {
        self.catch_up();
        let has_memory = self.thread.open.reserve();
        if has_memory {
            self.write(Some(label), record, &mut |writer, ticks| {
                writer.thread.open.push(label, record, ticks);
            });
        }
        has_memory
    }

    #[inline(always)]
    fn try_pop_newest(&mut self, domain: DomainId, close: impl FnOnce() -> bool) -> Option<()> {
        let quick = self.try_reserve(BARE_WORDS).filter(|_| close())?;
        quick
            .cursor
            .fill(quick.room, pop_record(domain), quick.ticks);
        quick.thread.open.pop_newest();
        Some(())
    }

    #[inline(always)]
    fn try_start(&mut self, label: &Label, id: RangeId, mut record: Record<'_>) -> Option<()> {
        let words = Some(record.word_count() as usize).filter(|&it| it <= MAX_SLOT_RECORD)?;
        let Reservation {
            cursor,
            thread,
            room,
            ticks,
        } = self.try_reserve(words)?;
        record.subject = cursor.key.offset_of(label)?;
        room.write(record, ticks);
        let slot = cursor.pool.slots().claim_near(id.0)?;
        Cursor::fill_slot(slot, thread, id.0, room.words);
        cursor.commit_event(room);
        Some(())
    }

    /// Returns the range's id, with the bit [`no_slot_in`] of each pool that had no slot for it.
    #[inline(never)]
    fn start(
        &mut self,
        label: &'static Label,
        RangeId(id): RangeId,
        mut record: Record<'_>,
    ) -> u64 {
        let mut without_slot = 0;
        let words = record.word_count() as usize;
        let ticks = self.make_room(RecordKind::Start, words.min(MAX_ROOM));
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            record.subject = cursor.pool.offset_of(label);
            match cursor.pool.slots().claim(id) {
                Some(slot) => Cursor::fill_slot_shortened(slot, &self.thread, id, record, ticks),
                None => without_slot |= no_slot_in(cursor.pool.role),
            }
            if words <= MAX_ROOM {
                cursor.append(record, ticks);
            }
        }
        if words > MAX_ROOM {
            self.write_in_parts(Some(label), record, ticks, &mut |_, _| {});
        }
        id | without_slot
    }

    #[inline(always)]
    fn try_end(&mut self, id: u64, future: Option<FutureEnd>) -> Option<()> {
        let record = end_record(id, future);
        let quick = self.try_reserve(record.word_count() as usize)?;
        let slot = quick.cursor.pool.slots().find_near(id)?;
        quick.cursor.has_start(quick.thread, slot).then_some(())?;
        quick.cursor.fill(quick.room, record, quick.ticks);
        slot.free();
        Some(())
    }

    /// `started` is what [`start`](Self::start) returned.
    #[inline(never)]
    fn end(&mut self, started: u64, future: Option<FutureEnd>) {
        let id = started % no_slot_in(Role::ALL[0]);
        let record = end_record(id, future);
        let ticks = self.make_room(RecordKind::End, SLOT_WORDS + record.word_count() as usize);
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            if started & no_slot_in(cursor.pool.role) == 0 {
                cursor.append_end(&self.thread, id, record, ticks);
            } else {
                cursor.append(record, ticks);
                cursor.pool.slots().end_without_slot();
            }
        }
    }
}

/// A bit above those of any range's id. It spares the range's end a search of the whole table.
fn no_slot_in(role: Role) -> u64 {
    1 << (60 + role as u32)
}

pub(crate) struct Pools;

/// For the runtime's short cuts. Each `try` returns whether it could do without any call. The thread must not be panicking.
impl Pools {
    /// Whether the caller is a signal handler that has interrupted a record, and so goes unheard.
    pub(crate) fn is_writing() -> bool {
        with_writer(|_| ()).is_none()
    }

    /// For a static name.
    #[inline(always)]
    pub(crate) fn try_start(
        own: &WriterCell,
        label: &Label,
        range_id: RangeId,
        parent: RangeId,
    ) -> bool {
        // It owns no memory, and a drop would keep it out of registers.
        let ties = ManuallyDrop::new(Details {
            range_id,
            parent: parent.get(),
            ..Details::new()
        });
        let record = Record {
            details: Some(&ties),
            ..Record::new(RecordKind::Start, 0)
        };
        try_with(
            own,
            #[inline(always)]
            |writer| writer.try_start(label, range_id, record),
        )
    }

    #[inline(always)]
    pub(crate) fn try_end(range_id: RangeId) -> bool {
        try_with(
            &here(&WRITER),
            #[inline(always)]
            |writer| writer.try_end(range_id.0, None),
        )
    }
}

impl RecordBuffer for Pools {
    const ID: BackendId = BackendId::POOLS;
    type OfThread = WriterCell;

    #[inline(always)]
    fn of_thread() -> Here<WriterCell> {
        here(&WRITER)
    }

    fn set_thread_name(name: &str) {
        static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);

        with_writer(|writer| {
            if writer.thread.serial == 0 {
                writer.thread.serial = LAST_SERIAL.fetch_add(1, Ordering::Relaxed) + 1;
                writer.thread.tid = os::thread_id();
            } else {
                let renamed = Record {
                    text: name,
                    ..Record::new(RecordKind::ThreadRenamed, 0)
                };
                writer.write_alone(None, renamed);
            }
            writer.thread.name.clear();
            writer.thread.name.push_str(name);
        });
    }

    fn free_thread() {
        with_writer(|writer| {
            if writer.cursors[0].is_some() {
                writer.catch_up();
            }
            let Writer {
                cursors, thread, ..
            } = mem::replace(writer, Writer::new());
            for cursor in cursors.into_iter().flatten() {
                cursor.leave(&thread);
            }
        });
    }

    fn forget_thread_in_child() {
        with_writer(|writer| mem::forget(mem::replace(writer, Writer::new())));
    }

    fn write_push(label: &'static Label, record: Record<'_>) -> bool {
        with_writer(|writer| writer.push(label, record)) == Some(true)
    }

    fn write_pop(domain: DomainId, record: Record<'_>) {
        with_writer(|writer| {
            let is_bare = record.details.is_none() && writer.thread.open.is_newest_in(domain);
            if !is_bare || thread::panicking() || writer.try_pop_newest(domain, || true).is_none() {
                writer.write(None, record, &mut |it, _| it.thread.open.pop(domain));
            }
        });
    }

    fn write_start(label: &'static Label, id: RangeId, record: Record<'_>) -> Option<u64> {
        with_writer(|writer| {
            match !thread::panicking() && writer.try_start(label, id, record).is_some() {
                true => id.0,
                false => writer.start(label, id, record),
            }
        })
    }

    fn write_end(started: u64, future: Option<FutureEnd>) {
        with_writer(|writer| {
            if thread::panicking() || writer.try_end(started, future).is_none() {
                writer.end(started, future);
            }
        });
    }

    fn write_alone(label: Option<&'static Label>, record: Record<'_>) {
        with_writer(|writer| {
            writer.write_alone(label, record);
            if let (RecordKind::Identify, Some(id)) = (record.kind, record.id) {
                (writer.thread.open).identify(record.subject as usize, RangeId(id));
            }
        });
    }

    #[inline(always)]
    fn try_push(own: &WriterCell, label: &'static Label, record: Record<'_>) -> bool {
        try_with(
            own,
            #[inline(always)]
            |writer| writer.try_push(label, record),
        )
    }

    /// `close` runs while the thread [is writing](Self::is_writing), so that no signal handler comes between.
    #[inline(always)]
    fn try_pop(own: &WriterCell, domain: DomainId, close: impl FnOnce() -> bool) -> bool {
        try_with(
            own,
            #[inline(always)]
            |writer| writer.try_pop_newest(domain, close),
        )
    }
}
