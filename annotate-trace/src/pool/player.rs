//! Replays segments, and mends each gap from the copies of the ranges that were open across it.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use super::note::{Item, NoteKind};
use super::segment::Segment;
use super::timeline::Timeline;
use crate::clock::ClockReading;
use crate::list::remove_newest;
use crate::model::{Details, DomainId, EventSink, LabelInfo, RangeId};
use crate::record::{Record, RecordKind, Scratch, take_text};
use crate::replay::Replay;

#[derive(Debug)]
pub(super) struct Player {
    pub(super) replay: Replay,
    pub(super) timeline: Timeline,
    /// By label.
    domains: Vec<DomainId>,
    /// By serial number.
    threads: BTreeMap<u64, Thread>,
    /// The buffers of `replay` that no thread has.
    free_buffers: Vec<usize>,
    buffer_count: usize,
    /// The start/end ranges whose `Start` records are to be passed over.
    pub(super) unwanted_starts: HashSet<RangeId>,
    /// Once there are gaps: the ranges whose `Start` records have been fetched, and so need no copy.
    pub(super) fetched_starts: Option<HashSet<RangeId>>,
    /// The time of the latest record.
    pub(super) now: u64,
    /// How many ranges are known only from a copy.
    pub(super) revived: u64,
    /// How many open ranges were too many for an `Open` note.
    pub(super) hidden: u64,
    scratch: Scratch,
}

#[derive(Debug)]
struct Thread {
    buffer: usize,
    name: String,
    reading: ClockReading,
    /// As in `replay`.
    open: Vec<Pushed>,
    /// Whether it has gone on in a block that has not been read.
    awaits_block: bool,
}

/// What tells an open push/pop range from the others of its thread.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Pushed {
    label: u32,
    ticks: u64,
}

impl Player {
    pub(super) fn new(first: ClockReading) -> Self {
        Self {
            replay: Replay::new(first),
            timeline: Timeline::new(first),
            domains: Vec::new(),
            threads: BTreeMap::new(),
            free_buffers: Vec::new(),
            buffer_count: 0,
            unwanted_starts: HashSet::new(),
            fetched_starts: None,
            now: first.nanos,
            revived: 0,
            hidden: 0,
            scratch: Scratch::default(),
        }
    }

    pub(super) fn add_label(&mut self, label: LabelInfo) {
        self.domains.push(label.domain);
        self.replay.add_label(label);
    }

    /// Plays `segments`, after starting the ranges in `slots` that they do not start.
    pub(super) fn play(
        &mut self,
        segments: &[Segment],
        slots: &[Vec<u64>],
        sink: &mut (impl EventSink + ?Sized),
    ) {
        if self.fetched_starts.is_some() {
            self.start_from_copies(segments, slots, sink);
        }
        for segment in segments {
            if let Some(thread) = self.thread_of(segment, sink) {
                self.play_segment(thread, segment, sink);
            }
        }
        self.replay.end_round(sink);
    }

    /// Takes the segment's thread out of the table, with its latest name.
    fn thread_of(
        &mut self,
        segment: &Segment,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<Thread> {
        let known = self.threads.remove(&segment.thread);
        let Some((tid, name)) = introduction(segment) else {
            return known;
        };
        let Some(mut thread) = known else {
            return Some(self.begin_thread(tid, name, sink));
        };
        if thread.name != name {
            let renamed = Record {
                text: &name,
                ..Record::new(RecordKind::ThreadRenamed, 0)
            };
            self.replay.replay_at(thread.buffer, renamed, 0, 0, sink);
            thread.name = name;
        }
        Some(thread)
    }

    fn begin_thread(
        &mut self,
        tid: u64,
        name: String,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Thread {
        let buffer = self.free_buffers.pop().unwrap_or(self.buffer_count);
        self.buffer_count = self.buffer_count.max(buffer + 1);
        let began = Record {
            id: Some(tid),
            text: &name,
            ..Record::new(RecordKind::ThreadBegan, 0)
        };
        self.replay.replay_at(buffer, began, 0, 0, sink);
        Thread {
            buffer,
            name,
            reading: self.timeline.newest(),
            open: Vec::new(),
            awaits_block: false,
        }
    }

    fn end_thread(&mut self, mut thread: Thread, sink: &mut (impl EventSink + ?Sized)) {
        self.abandon_pushes(&mut thread, |_| true, sink);
        self.replay.end_buffer(thread.buffer, sink);
        self.free_buffers.push(thread.buffer);
    }

    fn play_segment(
        &mut self,
        mut thread: Thread,
        segment: &Segment,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        for item in Item::all(&segment.words) {
            match (item.note, item.body()) {
                (None, _) => self.play_record(&mut thread, item.words, sink),
                (Some(NoteKind::Clock), &[ticks, nanos, ..]) => {
                    thread.reading = ClockReading { ticks, nanos };
                }
                (Some(NoteKind::Open), _) => self.mend_stack(&mut thread, item, sink),
                (Some(NoteKind::ThreadEnded), _) => return self.end_thread(thread, sink),
                _ => {}
            }
        }
        thread.awaits_block = segment.has_successor;
        self.threads.insert(segment.thread, thread);
    }

    #[inline(always)]
    fn play_record(
        &mut self,
        thread: &mut Thread,
        mut words: &[u64],
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let bare = Record::decode_bare(&mut words);
        let Some((record, ticks)) = bare.or_else(|| Record::decode(&mut words, &mut self.scratch))
        else {
            return;
        };
        match record.kind {
            RecordKind::Push => thread.open.push(Pushed {
                label: record.subject,
                ticks,
            }),
            RecordKind::Pop => {
                let domain = DomainId(record.subject as u16);
                remove_newest(&mut thread.open, |open| {
                    self.domains[open.label as usize] == domain
                });
            }
            RecordKind::Start => {
                let id = record.details.unwrap_or(Details::NONE).range_id;
                if self.unwanted_starts.contains(&id) || self.replay.is_started(id) {
                    return;
                }
            }
            RecordKind::ThreadRenamed => record.text.clone_into(&mut thread.name),
            RecordKind::ThreadBegan => return,
            _ => {}
        }
        let time = self.timeline.nanos(thread.reading, ticks);
        self.now = self.now.max(time);
        self.replay
            .replay_at(thread.buffer, record, ticks, time, sink);
    }

    /// After a gap: ends the ranges that the `Open` note lacks, and opens those that are new.
    fn mend_stack(
        &mut self,
        thread: &mut Thread,
        note: Item<'_>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let is_push = |copy: &Item<'_>| RecordKind::of(copy.words[0]) == Some(RecordKind::Push);
        let pushed = |copy: Item<'_>| Pushed {
            label: Record::subject_in(copy.words[0]),
            ticks: copy.words[1],
        };
        let copies = || Item::all(note.body()).filter(|copy| copy.note.is_none());
        let listed: Vec<_> = copies().filter(is_push).map(pushed).collect();
        // Those beneath the oldest in the note are the ones that it had no room for.
        let oldest = thread.open.iter().position(|it| Some(it) == listed.first());
        let beneath = oldest.filter(|_| note.argument() > 0).unwrap_or(0);
        self.hidden += u64::from(note.argument()).saturating_sub(beneath as u64);
        let has_ended = |(at, open): (usize, &Pushed)| at >= beneath && !listed.contains(open);
        self.abandon_pushes(thread, has_ended, sink);

        let (known, mut is_new) = (thread.open[beneath..].to_vec(), false);
        for copy in copies() {
            if is_push(&copy) {
                is_new = !known.contains(&pushed(copy));
                self.revived += u64::from(is_new);
            }
            if is_new {
                self.play_record(thread, copy.words, sink);
            }
        }
    }

    /// Gives an unfinished end to the thread's ranges whose own ends are lost.
    fn abandon_pushes(
        &mut self,
        thread: &mut Thread,
        has_ended: impl Fn((usize, &Pushed)) -> bool,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let mut domains_kept = HashSet::new();
        for at in (0..thread.open.len()).rev() {
            // Only in a damaged pool has a range ended beneath one of its domain that has not.
            let domain = self.domains[thread.open[at].label as usize];
            if !has_ended((at, &thread.open[at])) {
                domains_kept.insert(domain);
            } else if !domains_kept.contains(&domain) {
                thread.open.remove(at);
                self.replay.abandon_push(thread.buffer, at, sink);
            }
        }
    }

    /// Starts the start/end ranges whose own `Start` records are lost.
    fn start_from_copies(
        &mut self,
        segments: &[Segment],
        slots: &[Vec<u64>],
        sink: &mut (impl EventSink + ?Sized),
    ) {
        // A range's thread should have its name by then.
        for segment in segments.iter().filter(|segment| segment.follows_gap) {
            if !self.threads.contains_key(&segment.thread)
                && let Some((tid, name)) = introduction(segment)
            {
                let thread = self.begin_thread(tid, name, sink);
                self.threads.insert(segment.thread, thread);
            }
        }
        for note in slots.iter().flat_map(|slot| Item::all(slot)) {
            // Its thread may be just about to write the `Start` record.
            let started = self.start_from_copy(note, self.timeline.newest(), sink);
            self.unwanted_starts.extend(started);
        }
        for segment in segments {
            let known = self.threads.get(&segment.thread);
            let mut reading = known.map_or(self.timeline.newest(), |thread| thread.reading);
            for item in Item::all(&segment.words) {
                if let (Some(NoteKind::Clock), &[ticks, nanos, ..]) = (item.note, item.body()) {
                    reading = ClockReading { ticks, nanos };
                } else if item.note == Some(NoteKind::Started) {
                    self.start_from_copy(item, reading, sink);
                }
            }
        }
    }

    fn start_from_copy(
        &mut self,
        note: Item<'_>,
        near: ClockReading,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<RangeId> {
        let (&[serial, tid], mut words) = note.body().split_first_chunk()?;
        let id = Record::range_id_in(words)?;
        if self.fetched_starts.as_ref()?.contains(&id) || self.replay.is_started(id) {
            return None;
        }
        if !self.threads.contains_key(&serial) {
            let thread = self.begin_thread(tid, String::new(), sink);
            self.threads.insert(serial, thread);
        }
        let (record, ticks) = Record::decode(&mut words, &mut self.scratch)?;
        let time = self.timeline.nanos(near, ticks);
        (record.kind == RecordKind::Start).then_some(())?;
        self.replay
            .start_earlier(self.threads[&serial].buffer, record, time, sink);
        self.now = self.now.max(time);
        self.revived += 1;
        Some(id)
    }

    /// Gives each open range an unfinished end: at `time`, unless its thread's latest block is lost.
    pub(super) fn finish(&mut self, time: u64, sink: &mut (impl EventSink + ?Sized)) {
        for mut thread in mem::take(&mut self.threads).into_values() {
            if thread.awaits_block {
                self.abandon_pushes(&mut thread, |_| true, sink);
            }
        }
        self.replay.end_round(sink);
        self.replay.end_open_ranges(time, sink);
    }
}

/// The thread's system id and name, if the segment begins with them.
fn introduction(segment: &Segment) -> Option<(u64, String)> {
    let first = Item::all(&segment.words).next();
    let note = first.filter(|item| item.note == Some(NoteKind::Thread))?;
    let (&[_, tid, _], mut name) = note.body().split_first_chunk()?;
    Some((tid, take_text(&mut name).flatten().unwrap_or_default()))
}
