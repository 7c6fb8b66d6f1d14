//! From records to events: gives each its time and label, and pairs each end with its beginning.

mod device_spans;
mod futures;
mod gaps;
mod late_fields;
pub(crate) mod long_ranges;
mod metering;
mod started;

use std::mem;

use self::device_spans::DeviceSpans;
use self::futures::Futures;
use self::late_fields::LateFields;
use self::metering::Metering;
use self::started::{EndRecord, StartedRange};
use crate::clock::{ClockReading, TickConverter};
use crate::id_map::IdMap;
use crate::list::grown_to;
use crate::model::{
    Details, DomainId, EventId, EventSink, LabelId, LabelInfo, RangeEnd, RangeId, ThreadInfo,
    TraceEvent,
};
use crate::record::{Record, RecordKind, Scratch};
use crate::usage::{LONG_NANOS, Outcome, Usage};

/// Start/end ranges that begin while this many are open are left out. Only a leak comes near it.
pub const MAX_OPEN_RANGES: usize = 1 << 20;

/// How many records one call of [`Replay::read_batch`] takes.
const BATCH: usize = 256;

/// Replays the records of one process.
///
/// They come in *buffers*, each written by one thread at a time, and in *rounds*, in which every
/// buffer is read once.
#[derive(Clone, Debug)]
pub struct Replay {
    /// By buffer.
    threads: Vec<ThreadReplay>,
    process: ProcessReplay,
    scratch: Scratch,
}

/// The thread that is writing one buffer.
#[derive(Clone, Debug, Default)]
struct ThreadReplay {
    info: ThreadInfo,
    /// Its open push/pop ranges, oldest first.
    open: Vec<PushedRange>,
    /// The time of its latest record.
    now: u64,
    metering: Metering,
}

#[derive(Clone, Copy, Debug)]
struct PushedRange {
    domain: DomainId,
    begun_by: EventId,
    range_id: RangeId,
    /// For a poll, its future.
    future: RangeId,
    time: u64,
}

/// What the buffers share.
#[derive(Clone, Debug)]
struct ProcessReplay {
    clock: TickConverter,
    /// By id.
    labels: Vec<LabelInfo>,
    thread_count: u64,
    next_event: EventId,
    /// The open start/end ranges.
    started: IdMap<StartedRange>,
    /// The open push/pop ranges that have an id.
    identified: IdMap<()>,
    late_fields: LateFields,
    futures: Futures,
    device_spans: Option<Box<DeviceSpans>>,
    has_left_out_ranges: bool,
    is_out_of_memory: bool,
    /// Each end whose start or polls have not come, perhaps because their buffer was read just too early: from
    /// this round, and from the one before.
    early_ends: [Vec<EndRecord>; 2],
}

impl Replay {
    /// `first` was read before any record was made.
    pub fn new(first: ClockReading) -> Self {
        Self {
            threads: Vec::new(),
            process: ProcessReplay {
                clock: TickConverter::new(first),
                labels: Vec::new(),
                thread_count: 0,
                next_event: EventId(0),
                started: IdMap::default(),
                identified: IdMap::default(),
                late_fields: LateFields::default(),
                futures: Futures::default(),
                device_spans: None,
                has_left_out_ranges: false,
                is_out_of_memory: false,
                early_ends: Default::default(),
            },
            scratch: Scratch::default(),
        }
    }

    /// A record's time is exact only once a reading has been added that is later than the record.
    pub fn add_clock_reading(&mut self, reading: ClockReading) {
        self.process.clock.add(reading);
    }

    /// The id that the next label must have.
    pub fn next_label(&self) -> LabelId {
        LabelId(self.process.labels.len() as u32)
    }

    /// A record whose label has not been added is left out.
    pub fn add_label(&mut self, label: LabelInfo) {
        debug_assert_eq!(label.id, self.next_label());
        self.process.labels.push(label);
    }

    /// The id that the next event will have.
    pub fn next_event(&self) -> EventId {
        self.process.next_event
    }

    /// Whether [`MAX_OPEN_RANGES`] has ever kept a range out.
    pub fn has_left_out_ranges(&self) -> bool {
        self.process.has_left_out_ranges
    }

    /// Whether a start or an end is missing because a table could not grow, since the last
    /// [`forget_open_ranges`](Self::forget_open_ranges).
    pub fn is_out_of_memory(&self) -> bool {
        self.process.is_out_of_memory
    }

    /// Frees all that is kept of the open ranges. No sink will get their ends.
    pub fn forget_open_ranges(&mut self) {
        for thread in &mut self.threads {
            thread.open = Vec::new();
            thread.metering.forget_open_ranges();
        }
        self.process.started = IdMap::default();
        self.process.identified = IdMap::default();
        self.process.late_fields = LateFields::default();
        self.process.futures = Futures::default();
        self.process.early_ends = Default::default();
        self.process.is_out_of_memory = false;
    }

    /// Passes over records that no sink wants, and notes only which thread writes the buffer, and its meters.
    pub fn skip(&mut self, buffer: usize, mut words: &[u64]) {
        let thread = grown_to(&mut self.threads, buffer);
        while let Some((record, _)) = Record::decode(&mut words, &mut self.scratch) {
            if record.kind == RecordKind::ThreadBegan {
                self.process.thread_count += 1;
                thread.begin(self.process.thread_count, record);
            } else if record.kind == RecordKind::ThreadRenamed {
                record.text.clone_into(&mut thread.info.name);
            } else if record.kind.is_meter() {
                thread.metering.change(&record, 0, thread.open.len());
            }
        }
    }

    /// Marks the ranges that [may be long](TraceEvent::is_long), among records that are about to be read.
    pub fn mark_long_ranges(&self, words: &mut [u64]) {
        long_ranges::mark(words, self.process.clock.ticks_in(LONG_NANOS));
    }

    /// Frees what is kept for a buffer whose thread has ended. A later thread may begin it again.
    pub fn end_buffer(&mut self, buffer: usize, sink: &mut (impl EventSink + ?Sized)) {
        let mut thread = mem::take(grown_to(&mut self.threads, buffer));
        thread.info.index = buffer;
        sink.forget_thread(&thread.info);
    }

    /// Replays the first few hundred records of `words`, and returns the rest. Between batches the
    /// caller can empty the sink's output, which bounds its size.
    pub fn read_batch<'a>(
        &mut self,
        buffer: usize,
        mut words: &'a [u64],
        sink: &mut (impl EventSink + ?Sized),
    ) -> &'a [u64] {
        let thread = grown_to(&mut self.threads, buffer);
        thread.info.index = buffer;
        for _ in 0..BATCH {
            // The first arm is compiled knowing that there is no payload or text.
            if let Some((record, ticks)) = Record::decode_bare(&mut words) {
                self.process.replay(thread, record, ticks, sink);
            } else if let Some(rest) =
                self.process
                    .decode_and_replay(thread, words, &mut self.scratch, sink)
            {
                words = rest;
            } else {
                return &[];
            }
        }
        words
    }

    /// Takes in records of the kind `LateFields`, which belong to no buffer. Each must come before
    /// the end of its range, if it was made before that.
    pub fn read_late_fields(&mut self, mut words: &[u64]) {
        let process = &mut self.process;
        while let Some((record, ticks)) = Record::decode(&mut words, &mut self.scratch) {
            if let Some(details) = record.details {
                let added = process
                    .late_fields
                    .add(details.range_id, ticks, &details.fields);
                process.is_out_of_memory |= added.is_err();
            }
        }
    }

    /// To be called when every buffer has been read once.
    pub fn end_round(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        let process = &mut self.process;
        let [mut recent, older] = mem::take(&mut process.early_ends);
        for end in older {
            process.end(end, false, sink);
        }
        recent.retain(|&end| !process.end(end, true, sink));
        process.early_ends[1] = recent;
        let is_open =
            |RangeId(id)| process.started.get(id).is_some() || process.identified.get(id).is_some();
        process.is_out_of_memory |= process.late_fields.end_round(is_open).is_err();
        (process.futures).end_round(&|RangeId(id)| process.started.get(id).is_some());
    }

    /// Gives `sink` an unfinished end for each open range. For other sinks they stay open.
    pub fn end_open_ranges(&self, time: u64, sink: &mut (impl EventSink + ?Sized)) {
        for thread in &self.threads {
            for (at, range) in thread.open.iter().enumerate().rev() {
                let details = Details {
                    range_id: range.range_id,
                    fields: self.process.late_fields.get(range.range_id, u64::MAX),
                    ..Details::default()
                };
                let end = RangeEnd {
                    details: details.get(),
                    ..thread.unfinished_end(at, time)
                };
                sink.pop(&thread.info, range.domain, end);
            }
        }
        for (id, range) in self.process.started.entries() {
            let mut send = |start: &TraceEvent<'_>, end: RangeEnd<'_>| sink.end(start, end);
            (self.process).send_end(RangeId(*id), range, Some(time), &mut send);
        }
    }
}

impl ProcessReplay {
    /// Returns the words that follow the record.
    #[inline(never)]
    fn decode_and_replay<'a>(
        &mut self,
        thread: &mut ThreadReplay,
        mut words: &'a [u64],
        scratch: &mut Scratch,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<&'a [u64]> {
        let (record, ticks) = Record::decode(&mut words, scratch)?;
        self.replay(thread, record, ticks, sink);
        Some(words)
    }

    #[inline(always)]
    fn replay(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        ticks: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let time = self.clock.nanos(ticks);
        self.replay_at(thread, record, ticks, time, sink);
    }

    #[inline(always)]
    fn replay_at(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        ticks: u64,
        time: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        // A processor can reorder reads of its counter, and a thread can change processor.
        let before = thread.now;
        thread.now = before.max(time);
        match record.kind {
            RecordKind::Push => {
                if let Some(range) = self.new_event(record, thread.now) {
                    let parent = range.details.and_then(|it| it.parent);
                    thread.open.push(PushedRange {
                        domain: range.label.domain,
                        begun_by: range.id,
                        range_id: RangeId::NONE,
                        future: parent.filter(|_| range.label.is_poll).unwrap_or_default(),
                        time: range.time,
                    });
                    sink.push(&thread.info, &range);
                }
            }
            RecordKind::Pop => self.pop(thread, record, ticks, sink),
            kind if kind.is_meter() => {
                (thread.metering).change(&record, thread.now - before, thread.open.len());
            }
            _ => self.replay_rarer_kind(thread, record, ticks, sink),
        }
    }

    #[inline(always)]
    fn pop(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        ticks: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let domain = DomainId(record.subject as u16);
        let Some(at) = thread.open.iter().rposition(|range| range.domain == domain) else {
            return;
        };
        let range = thread.open[at];
        match at + 1 == thread.open.len() {
            true => thread.open.truncate(at),
            false => _ = thread.open.remove(at),
        }
        let end = RangeEnd {
            details: record.details,
            usage: thread.metering.end(at),
            ..RangeEnd::at(range.begun_by, thread.now)
        };
        if range.range_id == RangeId::NONE && range.future == RangeId::NONE {
            sink.pop(&thread.info, domain, end);
        } else {
            self.pop_with_ties(thread, range, end, ticks, sink);
        }
    }

    #[inline(never)]
    fn pop_with_ties(
        &mut self,
        thread: &ThreadReplay,
        range: PushedRange,
        end: RangeEnd<'_>,
        ticks: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        if range.future != RangeId::NONE {
            let added = (self.futures).add_poll(range.future, end.time - range.time, &end.usage);
            self.is_out_of_memory |= added.is_err();
        }
        let mut details = Details {
            range_id: range.range_id,
            split_id: end.details.and_then(|details| details.split_id),
            ..Details::default()
        };
        if range.range_id != RangeId::NONE {
            self.identified.remove(range.range_id.0);
            details.fields = self.late_fields.take(range.range_id, ticks);
        }
        let details = details.get();
        sink.pop(&thread.info, range.domain, RangeEnd { details, ..end });
    }

    #[inline(never)]
    fn replay_rarer_kind(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        ticks: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let range_id = RangeId(record.id.unwrap_or_default());
        match record.kind {
            RecordKind::Push | RecordKind::Pop | RecordKind::LateFields => {}
            RecordKind::Waited | RecordKind::Allocated | RecordKind::Panicking => {}
            RecordKind::Start => self.is_out_of_memory |= self.start(thread, record, sink).is_err(),
            RecordKind::End => {
                let end = EndRecord::of(&record, ticks, thread);
                if !self.end(end, true, sink) {
                    self.keep_early_end(end);
                }
            }
            RecordKind::Identify => {
                if let Some(range) = thread.open.iter_mut().nth_back(record.subject as usize) {
                    self.identified.remove(range.range_id.0);
                    range.range_id = range_id;
                    self.identified.insert(range_id.0, ());
                }
            }
            RecordKind::Mark if record.details.and_then(Details::device_track).is_some() => {
                self.replay_span(thread, record, sink);
            }
            RecordKind::Mark => {
                if let Some(mark) = self.new_event(record, thread.now) {
                    sink.mark(&thread.info, &mark);
                }
            }
            RecordKind::Counter => {
                if let Some(sample) = self.new_event(record, thread.now) {
                    sink.counter(&thread.info, &sample);
                }
            }
            RecordKind::ThreadBegan => {
                self.thread_count += 1;
                thread.begin(self.thread_count, record);
            }
            RecordKind::ThreadRenamed => {
                record.text.clone_into(&mut thread.info.name);
                sink.rename_thread(&thread.info);
            }
        }
    }

    fn replay_span(
        &mut self,
        thread: &ThreadReplay,
        record: Record<'_>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let mut spans = self.device_spans.take().unwrap_or_default();
        let report = self.new_event(record, thread.now);
        if let Some((mut start, end)) = report.and_then(|report| spans.range_of(report)) {
            sink.start(&thread.info, &start);
            (start.payload, start.details) = (None, None);
            sink.end(&start, end);
        }
        self.device_spans = Some(spans);
    }

    /// `None` if the record's label is not known.
    #[inline(always)]
    fn new_event<'a>(&'a mut self, record: Record<'a>, time: u64) -> Option<TraceEvent<'a>> {
        let id = self.next_event;
        self.next_event.0 += 1;
        Some(TraceEvent {
            id,
            label: self.labels.get(record.subject as usize)?,
            dynamic_name: record.text,
            payload: record.payload,
            time,
            details: record.details,
            is_long: record.is_long,
        })
    }
}

impl ThreadReplay {
    fn begin(&mut self, serial: u64, record: Record<'_>) {
        (self.info.serial, self.info.tid) = (serial, record.id.unwrap_or_default());
        record.text.clone_into(&mut self.info.name);
        self.metering = Metering::default();
    }

    /// That of the open range at position `at`. Nothing tells whether it computed after the latest record.
    fn unfinished_end(&self, at: usize, time: u64) -> RangeEnd<'static> {
        let (time, so_far) = (time.max(self.now), self.metering.usage_of(at));
        RangeEnd {
            is_unfinished: true,
            usage: Usage {
                waited: so_far.waited.map(|it| it.saturating_add(time - self.now)),
                allocations: so_far.allocations,
                outcome: Outcome::Unknown,
            },
            ..RangeEnd::at(self.open[at].begun_by, time)
        }
    }
}
