//! What every reader does with the events of one process: it checks them, pairs each end with its
//! beginning, and passes them on.

use std::collections::BTreeSet;
use std::mem;

use annotate_trace::format::{LeftOut, Usual};
use annotate_trace::list::remove_newest;
use annotate_trace::model::{DomainId, EventId, LabelId, Number, RangeEnd, ThreadInfo, TraceEvent};
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::arguments::Arguments;
use super::labels::Labels;
use super::limits;
use super::old_futures::OldFutures;
use super::process::{Extent, Process, SavedSummary, TraceSink};
use super::refusal::NoTrace;
use super::samples::{StackReader, is_sample};

/// What a file holds, besides its events.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) processes: Vec<(Process, Extent)>,
    pub(crate) summaries: Vec<SavedSummary>,
    /// Whether a trace in it was cut short before it could name its process.
    pub(super) has_nameless_trace: bool,
    /// What to say if it turns out to hold nothing.
    pub(super) why_empty: Option<NoTrace>,
    pub(super) domains: BTreeSet<String>,
    pub(super) old_futures: OldFutures,
}

/// Where the readers of one file send what they find.
pub(super) struct Destination<'a> {
    pub(super) sink: &'a mut dyn TraceSink,
    pub(super) contents: Contents,
    /// Shorter ranges are not wanted. A reader that knows a length beforehand may leave them out.
    pub(super) least_length: u64,
}

/// A thread's number in its process.
#[derive(Clone, Copy)]
pub(super) struct ThreadId(usize);

struct Thread {
    info: ThreadInfo,
    open: Vec<(DomainId, EventId)>,
    /// The time of its latest event.
    now: u64,
}

/// What a reader keeps of one of a thread's lanes.
#[derive(Default)]
pub(super) struct LaneRanges {
    /// The domains of its open ranges.
    pub(super) open: Vec<DomainId>,
    usual: Usual,
}

struct Started {
    id: EventId,
    label: LabelId,
    dynamic_name: Box<str>,
    time: u64,
}

/// The beginning of a range, or a mark, as a reader has found it.
#[derive(Clone, Copy)]
pub(super) struct ParsedEvent<'a> {
    pub(super) label: LabelId,
    pub(super) name: &'a str,
    pub(super) time: u64,
    pub(super) arguments: &'a Arguments,
}

#[derive(Default)]
pub(super) struct ProcessEvents {
    process: Process,
    pub(super) labels: Labels,
    /// The first stands for no thread: files do not say which began a start/end range.
    threads: Vec<Thread>,
    /// By track: its open start/end ranges, oldest first.
    started: HashMap<u64, Vec<Started>>,
    started_count: usize,
    /// Whether the trace is of a release that measures usage.
    is_measured: bool,
    /// That of the start/end ranges.
    usual: Usual,
    next_event: u64,
    earliest: u64,
    latest: u64,
    left_out: Vec<String>,
    streams: Vec<u64>,
    stacks: StackReader,
}

impl LaneRanges {
    /// For [`ProcessEvents::pop`].
    #[inline(always)]
    pub(super) fn pop(&mut self) -> (Option<DomainId>, &mut Usual) {
        (self.open.pop(), &mut self.usual)
    }
}

impl ProcessEvents {
    pub(super) fn begin(process: Process, to: &mut Destination<'_>) -> Result<Self> {
        limits::PROCESSES.check(to.contents.processes.len() + 1)?;
        limits::NAME_BYTES.check(process.info.title.len())?;
        to.sink.begin_process(&process);
        let mut events = Self {
            process,
            labels: Labels::knowing(mem::take(&mut to.contents.old_futures)),
            earliest: u64::MAX,
            ..Self::default()
        };
        events.add_thread(0, "")?;
        Ok(events)
    }

    /// For a trace that says [`MEASURED`](annotate_trace::format::MEASURED).
    pub(super) fn expect_usage(&mut self) {
        (self.is_measured, self.usual) = (true, Usual::on_no_thread());
    }

    pub(super) fn new_lane(&self) -> LaneRanges {
        LaneRanges {
            open: Vec::new(),
            usual: self.is_measured.then(Usual::on_thread).unwrap_or_default(),
        }
    }

    /// Keeps the trace's own note of what it lacks.
    pub(super) fn note(&mut self, left_out: &str) -> Result<()> {
        const MOST_NOTES: usize = 16;
        if self.left_out.len() < MOST_NOTES && !self.left_out.iter().any(|it| it == left_out) {
            self.labels.count_text(left_out)?;
            self.left_out.push(left_out.to_owned());
        }
        Ok(())
    }

    pub(super) fn add_thread(&mut self, tid: u64, name: &str) -> Result<ThreadId> {
        let index = self.threads.len();
        limits::TRACKS.check(index)?;
        self.labels.count_text(name)?;
        self.threads.push(Thread {
            info: ThreadInfo {
                index,
                serial: index as u64 + 1,
                tid,
                name: name.to_owned(),
            },
            open: Vec::new(),
            now: 0,
        });
        Ok(ThreadId(index))
    }

    /// See [`Extent::streams`].
    pub(super) fn note_stream(&mut self, thread: ThreadId) {
        self.streams.push(self.threads[thread.0].info.serial);
    }

    pub(super) fn thread_name(&self, thread: ThreadId) -> &str {
        &self.threads[thread.0].info.name
    }

    pub(super) fn rename(&mut self, thread: ThreadId, name: &str, to: &mut Destination<'_>) {
        let info = &mut self.threads[thread.0].info;
        if info.name != name {
            name.clone_into(&mut info.name);
            to.sink.rename_thread(info);
        }
    }

    /// Returns the range's domain, which [`pop`](Self::pop) needs.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        thread: ThreadId,
        range: ParsedEvent<'_>,
        to: &mut Destination<'_>,
    ) -> Result<DomainId> {
        self.advance(thread, range.time)?;
        let id = self.new_event();
        let (thread, range) = (&mut self.threads[thread.0], event(&self.labels, id, range));
        thread.open.push((range.label.domain, id));
        limits::DEPTH.check(thread.open.len())?;
        to.sink.push(&thread.info, &range);
        Ok(range.label.domain)
    }

    /// `domain` is that of the newest range on the lane, if there is one, and `usual` is the lane's.
    #[inline(always)]
    pub(super) fn pop(
        &mut self,
        thread: ThreadId,
        (domain, usual): (Option<DomainId>, &mut Usual),
        time: u64,
        arguments: &Arguments,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.advance(thread, time)?;
        let thread = &mut self.threads[thread.0];
        let (domain, begun_by) = remove_newest(&mut thread.open, |open| Some(open.0) == domain)
            .context("a range ends that has not begun")?;
        to.sink
            .pop(&thread.info, domain, end(begun_by, time, arguments, usual));
        Ok(())
    }

    pub(super) fn mark(
        &mut self,
        thread: ThreadId,
        mark: ParsedEvent<'_>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.advance(thread, mark.time)?;
        let id = self.new_event();
        let mark = event(&self.labels, id, mark);
        let stored = mark.details.filter(|_| is_sample(mark.label));
        let sample = stored
            .map(|it| {
                self.stacks
                    .details(it)
                    .context("a sample's stack is damaged")
            })
            .transpose()?;
        limits::STACKS.check(self.stacks.count())?;
        let details = sample.as_ref().or(mark.details);
        to.sink.mark(
            &self.threads[thread.0].info,
            &TraceEvent { details, ..mark },
        );
        Ok(())
    }

    pub(super) fn start(
        &mut self,
        track: u64,
        range: ParsedEvent<'_>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.note_time(range.time)?;
        let id = self.new_event();
        let start = event(&self.labels, id, range);
        let open = self.started.entry(track).or_default();
        open.reserve_exact(usize::from(open.is_empty()));
        open.push(Started {
            id,
            label: range.label,
            dynamic_name: start.dynamic_name.into(),
            time: range.time,
        });
        self.started_count += 1;
        limits::DEPTH.check(open.len())?;
        limits::OPEN_RANGES.check(self.started_count)?;
        to.sink.start(&self.threads[0].info, &start);
        Ok(())
    }

    /// Ends the newest range of the track.
    pub(super) fn end(
        &mut self,
        track: u64,
        time: u64,
        arguments: &Arguments,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.note_time(time)?;
        let mut open = self.started.remove(&track).unwrap_or_default();
        let range = open.pop().context("a range ends that has not begun")?;
        ensure!(time >= range.time, "a range ends before it begins");
        if !open.is_empty() {
            self.started.insert(track, open);
        }
        self.started_count -= 1;
        let end = end(range.id, time, arguments, &mut self.usual);
        to.sink.end(&range.event(&self.labels), end);
        Ok(())
    }

    pub(super) fn counter(
        &mut self,
        label: LabelId,
        time: u64,
        value: Number,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.note_time(time)?;
        let sample = TraceEvent {
            id: self.new_event(),
            label: self.labels.get(label),
            dynamic_name: "",
            payload: Some(value),
            time,
            details: None,
            is_long: false,
        };
        to.sink.counter(&self.threads[0].info, &sample);
        Ok(())
    }

    /// Ends the ranges that are still open, at the time of the latest event.
    pub(super) fn finish(mut self, is_cut_short: bool, to: &mut Destination<'_>) {
        let unfinished = |begun_by| RangeEnd {
            is_unfinished: true,
            ..RangeEnd::at(begun_by, self.latest)
        };
        let mut open_count = self.started_count;
        for thread in &self.threads {
            open_count += thread.open.len();
            for &(domain, begun_by) in thread.open.iter().rev() {
                to.sink.pop(&thread.info, domain, unfinished(begun_by));
            }
        }
        let mut started = Vec::from_iter(self.started.values().flatten());
        started.sort_by_key(|range| range.id);
        for range in started.into_iter().rev() {
            to.sink
                .end(&range.event(&self.labels), unfinished(range.id));
        }
        let after_cut = LeftOut::AfterCut.to_string();
        let cut_notes = self
            .left_out
            .extract_if(.., |note| *note == after_cut)
            .count();
        let extent = Extent {
            times: (self.next_event > 0).then_some((self.earliest, self.latest)),
            events: self.next_event,
            is_cut_short: is_cut_short || open_count + cut_notes > 0,
            left_out: self.left_out,
            streams: self.streams,
            stacks: self.stacks.stacks.into(),
        };
        to.sink.end_process(&self.process, &extent);
        let contents = &mut to.contents;
        contents.processes.push((self.process, extent));
        contents.domains.extend(self.labels.domain_names().cloned());
        contents.old_futures = self.labels.old_futures;
    }

    #[inline]
    fn new_event(&mut self) -> EventId {
        self.next_event += 1;
        EventId(self.next_event - 1)
    }

    #[inline]
    fn advance(&mut self, thread: ThreadId, time: u64) -> Result<()> {
        let before = mem::replace(&mut self.threads[thread.0].now, time);
        ensure!(time >= before, "time runs backwards on a thread");
        self.note_time(time)
    }

    #[inline]
    pub(super) fn note_time(&mut self, time: u64) -> Result<()> {
        ensure!(time.cast_signed() >= 0, "a time is out of range");
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
        Ok(())
    }
}

impl Started {
    fn event<'a>(&'a self, labels: &'a Labels) -> TraceEvent<'a> {
        TraceEvent {
            id: self.id,
            label: labels.get(self.label),
            dynamic_name: &self.dynamic_name,
            payload: None,
            time: self.time,
            details: None,
            is_long: false,
        }
    }
}

#[inline]
fn event<'a>(labels: &'a Labels, id: EventId, found: ParsedEvent<'a>) -> TraceEvent<'a> {
    let label = labels.get(found.label);
    TraceEvent {
        id,
        label,
        dynamic_name: if label.name.is_some() { "" } else { found.name },
        payload: found.arguments.payload,
        time: found.time,
        details: found.arguments.details.get(),
        is_long: found.arguments.is_long,
    }
}

#[inline]
fn end<'a>(
    begun_by: EventId,
    time: u64,
    arguments: &'a Arguments,
    usual: &mut Usual,
) -> RangeEnd<'a> {
    RangeEnd {
        is_unfinished: arguments.is_unfinished,
        details: arguments.details.get(),
        usage: usual.read(&arguments.usage, arguments.is_unfinished),
        ..RangeEnd::at(begun_by, time)
    }
}
