//! The pools as a backend: what runs on the program's own threads.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence};

use annotate_trace::model::{DomainId, Number, RangeId};
use annotate_trace::pool::layout::SLOT_WORDS;
use annotate_trace::pool::note::{FIRST_PART, LAST_PART, NoteKind};
use annotate_trace::record::RecordKind;

use super::cursor::{Cursor, MAX_ROOM, MAX_SLOT_RECORD, Room, ThreadNotes};
use super::open_ranges::{BARE_WORDS, MAX_COPY_WORDS, OpenRanges};
use super::pool::Role;
use super::{clock, registry, startup};
use crate::enabled::backend::recorder::clock::counter;
use crate::enabled::backend::{Backend, BackendEvent, Details, Record};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::local::here;
use crate::enabled::sys::os;
use crate::enabled::sys::own_vec::{OwnText, OwnVec};

/// No version of the registry is this.
const NO_VERSION: u64 = u64::MAX;
/// Stands for the registry's version in a thread that has not looked at it.
static UNSEEN_VERSION: AtomicU64 = AtomicU64::new(0);

/// One thread's part in every pool.
struct Writer {
    /// Those that there are come first.
    cursors: [Option<Cursor>; Role::ALL.len()],
    /// The registry's, once the thread has looked at that. Rust 1.88 allows no such reference in a constant.
    version: *const AtomicU64,
    /// The version that the cursors are for.
    known_version: u64,
    /// The same, if there is one cursor and the clock is the processor's counter. Else [`NO_VERSION`].
    quick_version: u64,
    thread: ThreadNotes,
}

/// A record's place and time in the only pool.
struct Quick<'a> {
    cursor: &'a Cursor,
    thread: &'a mut ThreadNotes,
    room: Room<'a>,
    ticks: u64,
}

thread_local! {
    static WRITER: RefCell<ManuallyDrop<Writer>> =
        const { RefCell::new(ManuallyDrop::new(Writer::new())) };
}

/// `None` in a signal handler that has interrupted the writer.
#[inline(always)]
fn with_writer<R>(work: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    let cell = here(&WRITER);
    let mut writer = cell.try_borrow_mut().ok()?;
    // These keep the work between the two changes of the cell's flag.
    compiler_fence(Ordering::SeqCst);
    let result = work(&mut writer);
    compiler_fence(Ordering::SeqCst);
    Some(result)
}

#[inline(always)]
fn try_with_writer(work: impl FnOnce(&mut Writer) -> Option<()>) -> bool {
    with_writer(work).flatten().is_some()
}

impl Writer {
    const fn new() -> Self {
        Self {
            cursors: [const { None }; Role::ALL.len()],
            version: &raw const UNSEEN_VERSION,
            known_version: NO_VERSION,
            quick_version: NO_VERSION,
            thread: ThreadNotes {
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
    fn quickly(&mut self, words: usize) -> Option<Quick<'_>> {
        if self.version() != self.quick_version {
            return None;
        }
        // SAFETY: `quick_version` is a version only while there is a cursor.
        let cursor = unsafe { self.cursors[0].as_ref().unwrap_unchecked() };
        let ticks = counter::read();
        Some(Quick {
            room: cursor.room(words, ticks)?,
            cursor,
            thread: &mut self.thread,
            ticks,
        })
    }

    /// Whatever does not go [`quickly`](Self::quickly) begins with this.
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

    /// Makes room for a record in every pool, and returns its ticks. Any wait falls outside the
    /// range: before its beginning, or after its end.
    fn make_room(&mut self, kind: RecordKind, words: usize) -> u64 {
        self.catch_up();
        let mut ticks = clock::ticks();
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            if cursor.room(words, ticks).is_none() {
                cursor.make_room(&self.thread, words);
                if kind.has_label() {
                    ticks = clock::ticks();
                }
            }
        }
        ticks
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
        if !words.reserve(record.word_count() as usize) {
            // Its last fields are the least that can go.
            words.reserve(MAX_ROOM);
            record.encode_within(MAX_ROOM, ticks, |word| _ = words.push_if_room(word));
        } else {
            record.encode(ticks, |word| _ = words.push_if_room(word));
        }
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
                let is_taken = cursor.append_note(NoteKind::Part, argument, part);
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
        let quick = self.quickly(words)?;
        record.subject = quick.cursor.key.offset_of(label)?;
        let is_kept = quick.thread.open.try_push(label, quick.room.end, words);
        is_kept.then_some(())?;
        quick.cursor.fill(quick.room, record, quick.ticks);
        Some(())
    }

    /// Returns whether there was memory for it.
    #[inline(never)]
    fn push(&mut self, range: &BackendEvent<'_>) -> bool {
        let (label, record) = (range.label, record_of(RecordKind::Push, range));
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
    fn try_pop_newest(&mut self, domain: DomainId) -> Option<()> {
        let quick = self.quickly(BARE_WORDS)?;
        let record = Record::new(RecordKind::Pop, domain.0.into());
        quick.cursor.fill(quick.room, record, quick.ticks);
        quick.thread.open.pop_newest();
        Some(())
    }

    fn pop(&mut self, domain: DomainId, details: Option<&Details>) {
        let record = Record {
            details,
            ..Record::new(RecordKind::Pop, domain.0.into())
        };
        self.write(None, record, &mut |writer, _| {
            writer.thread.open.pop(domain)
        });
    }

    #[inline(always)]
    fn try_start(&mut self, label: &Label, id: RangeId, mut record: Record<'_>) -> Option<()> {
        let words = Some(record.word_count() as usize).filter(|&it| it <= MAX_SLOT_RECORD)?;
        let Quick {
            cursor,
            thread,
            room,
            ticks,
        } = self.quickly(words)?;
        record.subject = cursor.key.offset_of(label)?;
        room.write(record, ticks);
        let slot = cursor.pool.slots().claim_near(id.0)?;
        Cursor::fill_slot(slot, thread, id.0, room.words);
        cursor.commit_event(room);
        Some(())
    }

    /// Returns the range's id, with the bit [`no_slot_in`] of each pool that had no slot for it.
    #[inline(never)]
    fn start(&mut self, range: &BackendEvent<'_>) -> u64 {
        let (id, mut record) = (
            range.details.range_id.0,
            record_of(RecordKind::Start, range),
        );
        let mut without_slot = 0;
        let words = record.word_count() as usize;
        let ticks = self.make_room(RecordKind::Start, words.min(MAX_ROOM));
        for cursor in self.cursors.iter_mut().map_while(Option::as_mut) {
            record.subject = cursor.pool.offset_of(range.label);
            match cursor.pool.slots().claim(id) {
                Some(slot) => Cursor::fill_slot_shortened(slot, &self.thread, id, record, ticks),
                None => without_slot |= no_slot_in(cursor.pool.role),
            }
            if words <= MAX_ROOM {
                cursor.append(record, ticks);
            }
        }
        if words > MAX_ROOM {
            self.write_in_parts(Some(range.label), record, ticks, &mut |_, _| {});
        }
        id | without_slot
    }

    #[inline(always)]
    fn try_end(&mut self, id: u64) -> Option<()> {
        let record = end_record(id);
        let quick = self.quickly(record.word_count() as usize)?;
        let slot = quick.cursor.pool.slots().find_near(id)?;
        quick.cursor.has_start(quick.thread, slot).then_some(())?;
        quick.cursor.fill(quick.room, record, quick.ticks);
        slot.free();
        Some(())
    }

    /// `started` is what [`start`](Self::start) returned.
    #[inline(never)]
    fn end(&mut self, started: u64) {
        let id = started % no_slot_in(Role::ALL[0]);
        let record = end_record(id);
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

#[inline(always)]
fn end_record(id: u64) -> Record<'static> {
    Record {
        id: Some(id),
        ..Record::new(RecordKind::End, 0)
    }
}

#[inline(always)]
fn record_of<'a>(kind: RecordKind, event: &BackendEvent<'a>) -> Record<'a> {
    Record {
        payload: event.payload,
        details: event.details.get(),
        text: event.label.name.map_or(event.name, |_| ""),
        ..Record::new(kind, 0)
    }
}

pub(crate) struct Pools;

/// The commonest events, when they need no call at all. Each returns whether it could.
///
/// The runtime calls these directly, as it does the recorder's.
impl Pools {
    #[inline(always)]
    pub(crate) fn try_push(label: &'static Label) -> bool {
        Self::try_push_named(label, "", None)
    }

    /// `name` is empty unless the label has none.
    #[inline(always)]
    pub(crate) fn try_push_named(
        label: &'static Label,
        name: &str,
        payload: Option<Number>,
    ) -> bool {
        let record = Record {
            payload,
            text: name,
            ..Record::new(RecordKind::Push, 0)
        };
        try_with_writer(
            #[inline(always)]
            |writer| writer.try_push(label, record),
        )
    }

    /// The range must be the newest that the pools have heard on this thread. `popped` runs while
    /// the thread [is writing](Self::is_writing), so that no signal handler comes between the two.
    #[inline(always)]
    pub(crate) fn try_pop_newest(domain: DomainId, popped: impl FnOnce()) -> bool {
        try_with_writer(
            #[inline(always)]
            |writer| writer.try_pop_newest(domain).map(|()| popped()),
        )
    }

    /// Whether the caller is a signal handler that has interrupted a record, and so goes unheard.
    pub(crate) fn is_writing() -> bool {
        with_writer(|_| ()).is_none()
    }

    /// For a static name.
    #[inline(always)]
    pub(crate) fn try_start(label: &Label, range_id: RangeId, parent: RangeId) -> bool {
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
        try_with_writer(
            #[inline(always)]
            |writer| writer.try_start(label, range_id, record),
        )
    }

    #[inline(always)]
    pub(crate) fn try_end(range_id: RangeId) -> bool {
        try_with_writer(
            #[inline(always)]
            |writer| writer.try_end(range_id.0),
        )
    }
}

impl Backend for Pools {
    fn name_thread(&self, name: &str) {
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

    fn thread_ended(&self) {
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

    fn forked(&self) {
        with_writer(|writer| mem::forget(mem::replace(writer, Writer::new())));
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        let record = record_of(RecordKind::Push, range);
        with_writer(|writer| writer.try_push(range.label, record).is_some() || writer.push(range))
            == Some(true)
    }

    fn pop(&self, domain: &'static DomainInfo) {
        with_writer(|writer| {
            let is_newest = writer.thread.open.is_newest_in(domain.id);
            if !is_newest || writer.try_pop_newest(domain.id).is_none() {
                writer.pop(domain.id, None);
            }
        });
    }

    #[cfg(feature = "tracing")]
    fn split(&self, domain: &'static DomainInfo, split_id: u64) {
        let details = Details {
            split_id: Some(split_id),
            ..Details::new()
        };
        with_writer(|writer| writer.pop(domain.id, Some(&details)));
    }

    fn identify(&self, newer: usize, range_id: RangeId) {
        let record = Record {
            id: Some(range_id.0),
            ..Record::new(RecordKind::Identify, newer as u32)
        };
        with_writer(|writer| {
            writer.write_alone(None, record);
            writer.thread.open.identify(newer, range_id);
        });
    }

    fn add_fields(&self, details: &Details) {
        let record = Record {
            details: Some(details),
            ..Record::new(RecordKind::LateFields, 0)
        };
        with_writer(|writer| writer.write_alone(None, record));
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        with_writer(|writer| {
            let (id, record) = (range.details.range_id, record_of(RecordKind::Start, range));
            match writer.try_start(range.label, id, record) {
                Some(()) => id.0,
                None => writer.start(range),
            }
        })
    }

    fn end(&self, _: &'static Label, id: u64) {
        with_writer(|writer| {
            if writer.try_end(id).is_none() {
                writer.end(id);
            }
        });
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        let record = record_of(RecordKind::Mark, mark);
        with_writer(|writer| writer.write_alone(Some(mark.label), record));
    }

    fn counter(&self, label: &'static Label, value: Number) {
        let record = Record {
            payload: Some(value),
            ..Record::new(RecordKind::Counter, 0)
        };
        with_writer(|writer| writer.write_alone(Some(label), record));
    }
}
