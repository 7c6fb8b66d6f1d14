//! From records to events: gives each its time and label, and pairs each end with its beginning.

use std::collections::{HashMap, TryReserveError};
use std::mem;

use crate::clock::{ClockReading, TickConverter};
use crate::list::{grown_to, remove_newest};
use crate::model::{
    DomainId, EventId, EventSink, LabelId, LabelInfo, RangeEnd, ThreadInfo, TraceEvent,
};
use crate::record::{Record, RecordKind};

/// Start/end ranges that begin while this many are open are left out. Only a leak comes near it.
pub const MAX_OPEN_RANGES: usize = 1 << 20;

/// How many records one call of [`Replay::read_batch`] takes.
const BATCH: usize = 256;

/// Replays the records of one process.
///
/// They come in *buffers*, each written by one thread at a time, and in *rounds*, in which every
/// buffer is read once.
#[derive(Debug)]
pub struct Replay {
    /// By buffer.
    threads: Vec<ThreadReplay>,
    process: ProcessReplay,
}

/// The thread that is writing one buffer.
#[derive(Debug, Default)]
struct ThreadReplay {
    info: ThreadInfo,
    /// Its open push/pop ranges, oldest first.
    open: Vec<(DomainId, EventId)>,
    /// The latest part of each range that is split and has yet to go on, by the id of the split.
    split: HashMap<u64, EventId>,
    /// The time of its latest record.
    now: u64,
}

/// What the buffers share.
#[derive(Debug)]
struct ProcessReplay {
    clock: TickConverter,
    /// By id.
    labels: Vec<LabelInfo>,
    thread_count: u64,
    next_event: EventId,
    /// The open start/end ranges, by the id in their records.
    started: HashMap<u64, StartedRange>,
    has_left_out_ranges: bool,
    is_out_of_memory: bool,
    /// The id and time of each end whose start has not come, perhaps because its buffer was read
    /// just too early: from this round, and from the one before.
    early_ends: [Vec<(u64, u64)>; 2],
    /// Holds the text of one record at a time.
    text_buffer: Vec<u8>,
}

#[derive(Debug)]
struct StartedRange {
    id: EventId,
    label: LabelId,
    dynamic_name: Box<str>,
    time: u64,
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
                started: HashMap::new(),
                has_left_out_ranges: false,
                is_out_of_memory: false,
                early_ends: Default::default(),
                text_buffer: Vec::new(),
            },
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
            thread.split = HashMap::new();
        }
        self.process.started = HashMap::new();
        self.process.early_ends = Default::default();
        self.process.is_out_of_memory = false;
    }

    /// Passes over records that no sink wants, and notes only which thread writes the buffer.
    pub fn skip(&mut self, buffer: usize, mut words: &[u64]) {
        let thread = grown_to(&mut self.threads, buffer);
        while let Some((record, _)) = Record::decode(&mut words, &mut self.process.text_buffer) {
            if record.kind == RecordKind::ThreadBegan {
                self.process.thread_count += 1;
                thread.begin(self.process.thread_count, record);
            } else if record.kind == RecordKind::ThreadRenamed {
                record.text.clone_into(&mut thread.info.name);
            }
        }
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
            } else if let Some(rest) = self.process.decode_and_replay(thread, words, sink) {
                words = rest;
            } else {
                return &[];
            }
        }
        words
    }

    /// To be called when every buffer has been read once.
    pub fn end_round(&mut self, sink: &mut (impl EventSink + ?Sized)) {
        let process = &mut self.process;
        let [mut recent, older] = mem::take(&mut process.early_ends);
        for (range_id, time) in older {
            process.end(range_id, time, sink);
        }
        recent.retain(|&(range_id, time)| !process.end(range_id, time, sink));
        process.early_ends[1] = recent;
    }

    /// Gives `sink` an unfinished end for each open range. For other sinks they stay open.
    pub fn end_open_ranges(&self, time: u64, sink: &mut (impl EventSink + ?Sized)) {
        for thread in &self.threads {
            for &(domain, begun_by) in thread.open.iter().rev() {
                let end = RangeEnd {
                    begun_by,
                    time: time.max(thread.now),
                    is_unfinished: true,
                    is_split: false,
                };
                sink.pop(&thread.info, domain, end);
            }
        }
        for range in self.process.started.values() {
            range.end(&self.process.labels, time, true, sink);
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
        sink: &mut (impl EventSink + ?Sized),
    ) -> Option<&'a [u64]> {
        let mut text = mem::take(&mut self.text_buffer);
        let (record, ticks) = Record::decode(&mut words, &mut text)?;
        self.replay(thread, record, ticks, sink);
        self.text_buffer = text;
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
        // A processor can reorder reads of its counter, and a thread can change processor.
        thread.now = thread.now.max(self.clock.nanos(ticks));
        match record.kind {
            RecordKind::Push => {
                if let Some(range) = self.new_event(thread, record) {
                    thread.open.push((range.label.domain, range.id));
                    sink.push(&thread.info, &range);
                }
            }
            RecordKind::Pop => thread.pop(DomainId(record.subject as u16), None, sink),
            _ => self.replay_rarer_kind(thread, record, sink),
        }
    }

    #[inline(never)]
    fn replay_rarer_kind(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let (id, time) = (record.id.unwrap_or_default(), thread.now);
        match record.kind {
            RecordKind::Push | RecordKind::Pop => {}
            RecordKind::Split => thread.pop(DomainId(record.subject as u16), Some(id), sink),
            RecordKind::Start => self.is_out_of_memory |= self.start(thread, record, sink).is_err(),
            RecordKind::End => {
                if !self.end(id, time, sink) {
                    self.keep_early_end(id, time);
                }
            }
            RecordKind::Mark => {
                if let Some(mark) = self.new_event(thread, record) {
                    sink.mark(&thread.info, &mark);
                }
            }
            RecordKind::Counter => {
                if let Some(sample) = self.new_event(thread, record) {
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

    /// `None` if the record's label is not known.
    #[inline(always)]
    fn new_event<'a>(
        &'a mut self,
        thread: &mut ThreadReplay,
        record: Record<'a>,
    ) -> Option<TraceEvent<'a>> {
        let id = self.next_event;
        self.next_event.0 += 1;
        Some(TraceEvent {
            id,
            label: self.labels.get(record.subject as usize)?,
            dynamic_name: record.text,
            payload: record.payload,
            time: thread.now,
            continues: record.continues.and_then(|id| thread.split.remove(&id)),
        })
    }

    fn start(
        &mut self,
        thread: &mut ThreadReplay,
        record: Record<'_>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<(), TryReserveError> {
        if self.started.len() == MAX_OPEN_RANGES {
            self.has_left_out_ranges = true;
            return Ok(());
        }
        self.started.try_reserve(1)?;
        let mut dynamic_name = String::new();
        dynamic_name.try_reserve_exact(record.text.len())?;
        dynamic_name.push_str(record.text);
        let Some(start) = self.new_event(thread, record) else {
            return Ok(());
        };
        sink.start(&thread.info, &start);
        let range = StartedRange {
            id: start.id,
            label: start.label.id,
            dynamic_name: dynamic_name.into(),
            time: start.time,
        };
        self.started.insert(record.id.unwrap_or_default(), range);
        Ok(())
    }

    fn keep_early_end(&mut self, range_id: u64, time: u64) {
        match self.early_ends[0].try_reserve(1) {
            Ok(()) => self.early_ends[0].push((range_id, time)),
            Err(_) => self.is_out_of_memory = true,
        }
    }

    /// Returns whether the range's start has been seen.
    fn end(&mut self, range_id: u64, time: u64, sink: &mut (impl EventSink + ?Sized)) -> bool {
        let Some(range) = self.started.remove(&range_id) else {
            return false;
        };
        range.end(&self.labels, time, false, sink);
        true
    }
}

impl ThreadReplay {
    fn begin(&mut self, serial: u64, record: Record<'_>) {
        self.split.clear();
        (self.info.serial, self.info.tid) = (serial, record.id.unwrap_or_default());
        record.text.clone_into(&mut self.info.name);
    }

    #[inline(always)]
    fn pop(
        &mut self,
        domain: DomainId,
        split_id: Option<u64>,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        if let Some((_, begun_by)) = remove_newest(&mut self.open, |open| open.0 == domain) {
            let end = RangeEnd {
                begun_by,
                time: self.now,
                is_unfinished: false,
                is_split: split_id.is_some(),
            };
            if let Some(split_id) = split_id {
                self.split.insert(split_id, begun_by);
            }
            sink.pop(&self.info, domain, end);
        }
    }
}

impl StartedRange {
    fn end(
        &self,
        labels: &[LabelInfo],
        time: u64,
        is_unfinished: bool,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let start = TraceEvent {
            id: self.id,
            label: &labels[self.label.index()],
            dynamic_name: &self.dynamic_name,
            payload: None,
            time: self.time,
            continues: None,
        };
        let end = RangeEnd {
            begun_by: self.id,
            // Two threads' clocks may disagree by a little.
            time: time.max(self.time),
            is_unfinished,
            is_split: false,
        };
        sink.end(&start, end);
    }
}
