//! The samples of one process, kept in the spool, and how they come to lie among its events.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use annotate_trace::list::grown_to;
use annotate_trace::model::{
    DomainId, EVENTS_LOST, EventId, EventSink, LabelInfo, RangeEnd, ThreadInfo, TraceEvent,
};
use foldhash::HashMap;

use super::merge::Merge;
use super::spool::{Spool, Stored};
use crate::source::process::Extent;
use crate::source::samples::{StackId, Stacks, within};
use crate::source::window::Window;

/// A sample's time, the number of its kind, and the time that it stands for.
const SAMPLE_WORDS: usize = 3;
const CHUNK_WORDS: usize = 256 * SAMPLE_WORDS;

/// The "copies" that the merge is given.
const RANGES: usize = 0;
const SAMPLES: usize = 1;

/// One thread's samples, in order of time. A clone is cheap.
#[derive(Clone, Default)]
pub(in crate::source) struct ThreadSamples {
    /// As the process itself knows it.
    pub(in crate::source) tid: u64,
    pub(in crate::source) name: String,
    /// Each with the time of its last sample.
    chunks: VecDeque<(Stored, u64)>,
    tail: Vec<u64>,
}

/// What the samples of one kind share: they have one state and one stack.
pub(in crate::source) struct Kind {
    pub(in crate::source) label: Arc<LabelInfo>,
    pub(in crate::source) stack: StackId,
}

#[derive(Clone, Default)]
pub(in crate::source) struct SampleLog {
    /// In the order in which they began.
    pub(in crate::source) threads: Vec<ThreadSamples>,
    /// By their numbers.
    pub(in crate::source) kinds: Arc<Vec<Kind>>,
    pub(in crate::source) stacks: Arc<Stacks>,
    /// It is added to a sample's time, to give that of the process's monotonic clock.
    pub(in crate::source) clock_offset: i64,
}

impl ThreadSamples {
    /// Returns how many samples the spool has refused.
    pub(in crate::source) fn add(
        &mut self,
        spool: &Spool,
        time: u64,
        kind: usize,
        nanos: u64,
    ) -> u64 {
        self.tail.extend([time, kind as u64, nanos]);
        match self.tail.len() {
            CHUNK_WORDS.. => self.flush(spool),
            _ => 0,
        }
    }

    /// The same, and frees the memory.
    pub(in crate::source) fn flush(&mut self, spool: &Spool) -> u64 {
        let words = std::mem::take(&mut self.tail);
        let Some(&[time, ..]) = words.last_chunk::<SAMPLE_WORDS>() else {
            return 0;
        };
        match spool.try_store(&words) {
            Ok(stored) => self.chunks.push_back((stored, time)),
            Err(_) => return (words.len() / SAMPLE_WORDS) as u64,
        }
        0
    }

    pub(in crate::source) fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.tail.is_empty()
    }

    pub(in crate::source) fn forget_before(&mut self, time: u64) {
        self.chunks.retain(|it| it.1 >= time);
    }
}

/// What is left of one thread's samples.
struct Cursor {
    info: ThreadInfo,
    rest: ThreadSamples,
    words: Vec<u64>,
    at: usize,
}

impl Cursor {
    fn peek(&mut self) -> io::Result<Option<[u64; SAMPLE_WORDS]>> {
        if self.at == self.words.len() {
            self.at = 0;
            match self.rest.chunks.pop_front() {
                Some((chunk, _)) => chunk.load(&mut self.words)?,
                None => self.words = std::mem::take(&mut self.rest.tail),
            }
        }
        Ok(self.words[self.at..].first_chunk().copied())
    }
}

/// Passes a process's events on, each after the samples of its thread that are older.
pub(super) struct Interleaver<'a> {
    log: &'a SampleLog,
    /// From a sample's time to the wall clock's, by which the window goes too.
    offset: i64,
    window: Window,
    /// By the system's id, which later threads may have again.
    cursors: HashMap<u64, VecDeque<Cursor>>,
    /// By a thread's index: the serial number of the latest that has had an event.
    met: Vec<u64>,
    merge: Merge,
    sink: &'a mut dyn EventSink,
    extent: Extent,
    result: io::Result<()>,
}

impl<'a> Interleaver<'a> {
    /// `window` goes by the process's monotonic clock, which is `wall_offset` behind its events.
    pub(super) fn new(
        log: &'a SampleLog,
        window: Window,
        wall_offset: u64,
        sink: &'a mut dyn EventSink,
    ) -> Self {
        let mut cursors: HashMap<_, VecDeque<_>> = HashMap::default();
        for (index, thread) in log.threads.iter().enumerate() {
            cursors.entry(thread.tid).or_default().push_back(Cursor {
                info: ThreadInfo {
                    index,
                    serial: index as u64 + 1,
                    tid: thread.tid,
                    name: thread.name.clone(),
                },
                rest: thread.clone(),
                words: Vec::new(),
                at: 0,
            });
        }
        Self {
            log,
            offset: log.clock_offset.wrapping_add_unsigned(wall_offset),
            window: Window {
                from: window.from.saturating_add(wall_offset),
                to: window.to.saturating_add(wall_offset),
                ..window
            },
            cursors,
            met: Vec::new(),
            merge: Merge::of_files(),
            sink,
            extent: Extent {
                stacks: Arc::clone(&log.stacks),
                ..Extent::default()
            },
            result: Ok(()),
        }
    }

    /// Passes on the rest, and returns the extent of the samples.
    pub(super) fn finish(mut self) -> io::Result<Extent> {
        for thread in &self.log.threads {
            self.catch_up(thread.tid, u64::MAX, true);
        }
        self.result.map(|()| self.extent)
    }

    /// Takes the thread's samples from before `until`.
    fn catch_up(&mut self, tid: u64, until: u64, passes_on: bool) {
        while let Some(cursor) = self.cursors.get_mut(&tid).and_then(VecDeque::front_mut) {
            let next = cursor.peek().unwrap_or_else(|error| {
                self.result = Err(error);
                None
            });
            let mut sink = self.merge.of_copy(SAMPLES, self.sink);
            let Some([time, kind, nanos]) = next else {
                sink.forget_thread(&cursor.info);
                self.cursors.get_mut(&tid).map(VecDeque::pop_front);
                continue;
            };
            let time = time.saturating_add_signed(self.offset);
            // One that reaches into the window comes after the ranges that are opened again at its start.
            if time.max(self.window.from) >= until {
                return;
            }
            cursor.at += SAMPLE_WORDS;
            if let Some((time, nanos)) =
                within(time, nanos, (self.window.from, self.window.to)).filter(|_| passes_on)
            {
                let Kind { label, stack } = &self.log.kinds[kind as usize];
                let details = stack.details(nanos);
                let mark = TraceEvent {
                    id: EventId::default(),
                    label,
                    dynamic_name: "",
                    payload: None,
                    time,
                    details: Some(&details),
                    is_long: false,
                };
                sink.mark(&cursor.info, &mark);
                let (first, last) = self.extent.times.unwrap_or((time, time));
                self.extent.times = Some((first.min(time), last.max(time)));
                self.extent.events += 1;
            }
        }
    }

    /// For an event of `thread` at `time`.
    fn at(&mut self, thread: &ThreadInfo, time: u64, passes_on: bool) -> impl EventSink {
        if std::mem::replace(grown_to(&mut self.met, thread.index), thread.serial) != thread.serial
        {
            // The program's name for it counts, and not the system's.
            self.merge.of_copy(RANGES, self.sink).rename_thread(thread);
        }
        self.catch_up(thread.tid, time, passes_on);
        self.merge.of_copy(RANGES, self.sink)
    }
}

impl EventSink for Interleaver<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.at(thread, range.time, true).push(thread, range);
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        self.at(thread, end.time, true).pop(thread, domain, end);
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        (self.merge.of_copy(RANGES, self.sink)).start(&Merge::no_thread(), range);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        // Nothing tells which ranges the samples in a gap belong to.
        self.at(thread, mark.time, mark.name() != EVENTS_LOST)
            .mark(thread, mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.at(thread, sample.time, true).counter(thread, sample);
    }

    annotate_trace::forward_events!(
        end, rename_thread, forget_thread => |this, pass| pass(&mut this.merge.of_copy(RANGES, this.sink))
    );
}
