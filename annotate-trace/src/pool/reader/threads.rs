//! Replays each thread's segments, and mends each gap from the copies of the ranges that were open across it.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use super::round::Segment;
use super::timeline::Timeline;
use crate::clock::ClockReading;
use crate::list::remove_newest;
use crate::model::{Details, DomainId, EVENTS_LOST, EventId, EventSink, LabelInfo, RangeId};
use crate::pool::memo::{Item, MemoKind};
use crate::record::{Record, RecordKind, Scratch, take_text};
use crate::replay::{Replay, long_ranges};
use crate::usage::LONG_NANOS;

/// When a record was made, for putting one thread's records from several pools in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    time: u64,
    ticks: u64,
}

impl Moment {
    /// Every record comes after it.
    pub const FIRST: Self = Self { time: 0, ticks: 0 };
    /// That of a thread's end, which comes after its records in all pools.
    const LAST: Self = Self {
        time: u64::MAX,
        ticks: u64::MAX,
    };

    /// Ticks are exact, but a suspend can restart them.
    #[inline]
    pub fn is_before(self, other: Self) -> bool {
        /// Each pool's ticks are turned into times by its own readings, which differ by less.
        const CLOCK_ERROR_NANOS: u64 = 100_000;
        match self.time.abs_diff(other.time) < CLOCK_ERROR_NANOS {
            true => self.ticks < other.ticks,
            false => self.time < other.time,
        }
    }
}

/// How much of a segment has been played.
#[derive(Clone, Copy, Debug)]
pub(super) enum Progress {
    Unplayed,
    Words(usize),
    Played,
}

#[derive(Clone, Debug)]
pub(super) struct Threads {
    pub(super) replay: Replay,
    pub(super) timeline: Timeline,
    /// By label.
    domains: Vec<DomainId>,
    /// That of the marks that stand for gaps.
    gap_label: Option<u32>,
    /// By serial number.
    threads: BTreeMap<u64, Box<Thread>>,
    /// The buffers of `replay` that no thread has.
    free_buffers: Vec<usize>,
    buffer_count: usize,
    /// The start/end ranges that are known from their slots, whose `Start` records may yet come.
    started_from_slots: HashSet<RangeId>,
    /// The time of the latest record.
    pub(super) now: u64,
    /// How many ranges are known only from a copy.
    pub(super) revived: u64,
    /// How many open ranges were too many for an `Open` memo.
    pub(super) hidden: u64,
}

#[derive(Clone, Debug)]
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

impl Threads {
    #[inline]
    pub(super) fn new(first: ClockReading) -> Self {
        Self {
            replay: Replay::new(first),
            timeline: Timeline::new(first),
            domains: Vec::new(),
            gap_label: None,
            threads: BTreeMap::new(),
            free_buffers: Vec::new(),
            buffer_count: 0,
            started_from_slots: HashSet::new(),
            now: first.nanos,
            revived: 0,
            hidden: 0,
        }
    }

    #[inline]
    pub(super) fn add_label(&mut self, label: LabelInfo) {
        self.domains.push(label.domain);
        if label.name.as_deref() == Some(EVENTS_LOST) {
            self.gap_label = Some(label.id.0);
        }
        self.replay.add_label(label);
    }

    /// Plays the segment's records up to `until`, and returns the moment of the next, if any.
    pub(super) fn play(
        &mut self,
        segment: &mut Segment,
        progress: &mut Progress,
        until: Option<Moment>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<Moment> {
        let (mut thread, played) = match mem::replace(progress, Progress::Played) {
            Progress::Unplayed => {
                let mut thread = self.thread_of(segment, sink)?;
                let played = self.play_first_memos(&mut thread, segment, sink);
                (thread, played)
            }
            Progress::Words(played) => (self.threads.remove(&segment.writer.serial)?, played),
            Progress::Played => return None,
        };
        let (mut rest, mut next) = (&segment.words[played..], None);
        let mut scratch = Scratch::default();
        while let Some(item) = Item::take(&mut rest) {
            let moment = match (item.memo, item.body()) {
                (None, &[ticks, ..]) => Moment {
                    time: self.timeline.nanos(thread.reading, ticks),
                    ticks,
                },
                (Some(MemoKind::ThreadEnded), _) => Moment::LAST,
                _ => {
                    thread.reading = reading_in(item).unwrap_or(thread.reading);
                    continue;
                }
            };
            if until.is_some_and(|until| until.is_before(moment)) {
                *progress = Progress::Words(segment.words.len() - rest.len() - item.words.len());
                next = Some(moment);
                break;
            }
            if item.memo.is_some() {
                self.end_thread(&mut thread, sink);
                return None;
            }
            // The first arm is compiled knowing that there is no payload or text.
            match Record::decode_bare(&mut { item.words }) {
                Some(bare) => self.play_record(&mut thread, bare, moment.time, sink),
                None => self.play_words(&mut thread, item.words, &mut scratch, moment.time, sink),
            }
        }
        thread.awaits_block = segment.has_successor;
        self.threads.insert(segment.writer.serial, thread);
        next
    }

    /// Takes the segment's thread out of the table, with its latest name.
    fn thread_of(
        &mut self,
        segment: &Segment,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<Box<Thread>> {
        let known = self.threads.remove(&segment.writer.serial);
        let Some(name) = name_in(segment) else {
            return known;
        };
        let Some(mut thread) = known else {
            return Some(self.begin_thread(segment.writer.tid, name, sink));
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
    ) -> Box<Thread> {
        let buffer = self.free_buffers.pop().unwrap_or(self.buffer_count);
        self.buffer_count = self.buffer_count.max(buffer + 1);
        let began = Record {
            id: Some(tid),
            text: &name,
            ..Record::new(RecordKind::ThreadBegan, 0)
        };
        self.replay.replay_at(buffer, began, 0, 0, sink);
        Box::new(Thread {
            buffer,
            name,
            reading: self.timeline.newest(),
            open: Vec::new(),
            awaits_block: false,
        })
    }

    /// Its open ranges are unfinished at its last event.
    fn end_thread(&mut self, thread: &mut Thread, sink: &mut (impl EventSink + ?Sized)) {
        for at in (0..thread.open.len()).rev() {
            self.replay.abandon_push(thread.buffer, at, false, sink);
        }
        self.replay.end_buffer(thread.buffer, sink);
        self.free_buffers.push(thread.buffer);
    }

    /// Plays the memos with which a block begins, and returns their length. The copies of the ranges
    /// that began in a gap are put after them, as records, to be played in their turn.
    fn play_first_memos(
        &mut self,
        thread: &mut Thread,
        segment: &mut Segment,
        sink: &mut (impl EventSink + ?Sized),
    ) -> usize {
        let (mut played, mut revived) = (0, Vec::new());
        for memo in Item::all(&segment.words) {
            match memo.memo {
                Some(MemoKind::Open) => {
                    let mut later = Item::all(&segment.words[played..]);
                    let next = later.find(|item| item.memo.is_none());
                    let resumed = next.map_or(thread.reading.ticks, |record| record.words[1]);
                    revived = self.mend_stack(thread, memo, resumed, sink);
                }
                Some(MemoKind::Thread | MemoKind::Clock) => {
                    thread.reading = reading_in(memo).unwrap_or(thread.reading);
                }
                _ => break,
            }
            played += memo.words.len();
        }
        segment.words.splice(played..played, revived);
        long_ranges::mark(
            &mut segment.words[played..],
            self.timeline.ticks_in(LONG_NANOS),
        );
        played
    }

    #[inline(never)]
    fn play_words(
        &mut self,
        thread: &mut Thread,
        mut words: &[u64],
        scratch: &mut Scratch,
        time: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        if let Some(decoded) = Record::decode(&mut words, scratch) {
            self.play_record(thread, decoded, time, sink);
        }
    }

    #[inline(always)]
    fn play_record(
        &mut self,
        thread: &mut Thread,
        (record, ticks): (Record<'_>, u64),
        time: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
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
                if self.started_from_slots.contains(&id) || self.replay.is_started(id) {
                    return;
                }
            }
            RecordKind::ThreadRenamed => record.text.clone_into(&mut thread.name),
            RecordKind::ThreadBegan => return,
            _ => {}
        }
        self.now = self.now.max(time);
        self.replay
            .replay_at(thread.buffer, record, ticks, time, sink);
    }

    /// After a gap: ends the ranges that the `Open` memo lacks, and returns the records of those that are new.
    /// Marks among them say which time is unknown, up to the ticks at which the records have `resumed`.
    fn mend_stack(
        &mut self,
        thread: &mut Thread,
        memo: Item<'_>,
        resumed: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Vec<u64> {
        let is_push = |copy: &Item<'_>| RecordKind::of(copy.words[0]) == Some(RecordKind::Push);
        let pushed = |copy: Item<'_>| Pushed {
            label: Record::subject_in(copy.words[0]),
            ticks: copy.words[1],
        };
        let copies = || Item::all(memo.body()).filter(|copy| copy.memo.is_none());
        let listed: Vec<_> = copies().filter(is_push).map(pushed).collect();
        // Those beneath the oldest in the memo are the ones that it had no room for.
        let oldest = thread.open.iter().position(|it| Some(it) == listed.first());
        let beneath = oldest.filter(|_| memo.argument() > 0).unwrap_or(0);
        self.hidden += u64::from(memo.argument()).saturating_sub(beneath as u64);
        let has_ended = |(at, open): (usize, &Pushed)| at >= beneath && !listed.contains(open);
        self.abandon_pushes(thread, has_ended, sink);

        let (known, mut is_new) = (thread.open[beneath..].to_vec(), false);
        let (mut records, mut is_any_open) = (Vec::new(), !thread.open.is_empty());
        let gap = self.gap_label.map(|it| Record::new(RecordKind::Mark, it));
        let mark_gap = |is_any_open: bool, ticks, records: &mut Vec<u64>| {
            if let Some(gap) = gap.filter(|_| is_any_open) {
                gap.encode(ticks, |word| records.push(word));
            }
        };
        let (mut meters, mut has_meters) = (Vec::new(), false);
        for copy in copies() {
            if RecordKind::of(copy.words[0]).is_some_and(RecordKind::is_meter) {
                // Those of a range that is known would take the meters back in time.
                meters.retain(|older: &Item<'_>| older.words[0] as u8 != copy.words[0] as u8);
                meters.push(copy);
                has_meters = true;
                continue;
            }
            if is_push(&copy) {
                is_new = !known.contains(&pushed(copy));
                self.revived += u64::from(is_new);
                if is_new && !has_meters {
                    self.replay.forget_meters(thread.buffer);
                }
                if is_new {
                    play_meters(&mut meters, copy.words[1], &mut records);
                }
                mark_gap(is_new && is_any_open, copy.words[1], &mut records);
                is_any_open = true;
            }
            if is_new {
                records.extend(copy.words);
            }
        }
        play_meters(&mut meters, resumed, &mut records);
        mark_gap(is_any_open, resumed, &mut records);
        records
    }

    /// Ends the thread's ranges whose own ends are lost.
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
                self.replay.abandon_push(thread.buffer, at, true, sink);
            }
        }
    }

    /// Starts the start/end ranges whose own `Start` records are lost: those that are not `fetched`.
    pub(super) fn start_from_copies<'a>(
        &mut self,
        segments: impl Iterator<Item = &'a Segment> + Clone,
        slots: &[u64],
        fetched: &HashSet<RangeId>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        // A range's thread should have its name by then.
        for segment in segments.clone().filter(|segment| segment.follows_gap) {
            if !self.threads.contains_key(&segment.writer.serial)
                && let Some(name) = name_in(segment)
            {
                let thread = self.begin_thread(segment.writer.tid, name, sink);
                self.threads.insert(segment.writer.serial, thread);
            }
        }
        for memo in Item::all(slots) {
            // Its thread may be just about to write the `Start` record.
            let started = self.start_from_copy(memo, self.timeline.newest(), fetched, sink);
            self.started_from_slots.extend(started);
        }
        for segment in segments {
            let known = self.threads.get(&segment.writer.serial);
            let mut reading = known.map_or(self.timeline.newest(), |thread| thread.reading);
            for item in Item::all(&segment.words) {
                reading = reading_in(item).unwrap_or(reading);
                if item.memo == Some(MemoKind::Started) {
                    self.start_from_copy(item, reading, fetched, sink);
                }
            }
        }
    }

    fn start_from_copy(
        &mut self,
        memo: Item<'_>,
        near: ClockReading,
        fetched: &HashSet<RangeId>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<RangeId> {
        let (&[serial, tid], mut words) = memo.body().split_first_chunk()?;
        let id = Record::range_id_in(words)?;
        if fetched.contains(&id) || self.replay.is_started(id) {
            return None;
        }
        if !self.threads.contains_key(&serial) {
            let thread = self.begin_thread(tid, String::new(), sink);
            self.threads.insert(serial, thread);
        }
        let mut scratch = Scratch::default();
        let (record, ticks) = Record::decode(&mut words, &mut scratch)?;
        let time = self.timeline.nanos(near, ticks);
        (record.kind == RecordKind::Start).then_some(())?;
        self.replay
            .start_earlier(self.threads[&serial].buffer, record, time, sink);
        self.now = self.now.max(time);
        self.revived += 1;
        Some(id)
    }

    /// Ends all open ranges as lost.
    pub(super) fn lose_all(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        (self.threads.values_mut()).for_each(|thread| thread.awaits_block = true);
        self.lose_pushes(sink);
        self.lose_starts(&HashSet::new(), sink);
    }

    /// Ends as lost the push/pop ranges of the threads that have gone on in a block that was not read.
    pub(super) fn lose_pushes(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        let mut threads = mem::take(&mut self.threads);
        for thread in threads.values_mut().filter(|it| it.awaits_block) {
            self.abandon_pushes(thread, |_| true, sink);
        }
        self.threads = threads;
    }

    /// Ends as lost the start/end ranges that are open, but for those in `kept`.
    pub(super) fn lose_starts(
        &mut self,
        kept: &HashSet<RangeId>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let started = self.replay.started_ids();
        for id in Vec::from_iter(started.filter(|id| !kept.contains(id))) {
            self.replay.abandon_start(id, sink);
        }
    }

    /// The serial number of the range's thread, if that has gone on in a block that has not been played.
    #[inline]
    pub(super) fn awaiting_block_with(&self, range: EventId) -> Option<u64> {
        let has_it = |it: &Thread| it.awaits_block && self.replay.is_pushed(it.buffer, range);
        let found = self.threads.iter().find(|(_, thread)| has_it(thread));
        found.map(|(&serial, _)| serial)
    }
}

/// Moves `meters` to `records`, at `ticks` and in the order of their kinds.
fn play_meters(meters: &mut Vec<Item<'_>>, ticks: u64, records: &mut Vec<u64>) {
    meters.sort_by_key(|meter| meter.words[0] as u8);
    for meter in meters.drain(..) {
        records.extend([meter.words[0], ticks]);
        records.extend(&meter.words[2..]);
    }
}

/// The thread's name, if the segment begins with that.
fn name_in(segment: &Segment) -> Option<String> {
    let first = Item::all(&segment.words).next();
    let memo = first.filter(|item| item.memo == Some(MemoKind::Thread))?;
    let name = take_text(&mut memo.body().get(3..)?);
    Some(name.flatten().unwrap_or_default())
}

fn reading_in(item: Item<'_>) -> Option<ClockReading> {
    let &[ticks, nanos] = item.body().first_chunk()?;
    (item.memo == Some(MemoKind::Clock)).then_some(ClockReading { ticks, nanos })
}
