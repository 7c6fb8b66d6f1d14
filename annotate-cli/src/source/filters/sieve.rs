//! Passes on the events that the filters keep.

use std::sync::MutexGuard;
use std::{io, slice};

use annotate_trace::device::lane_title;
use annotate_trace::list::{grown_to, remove_newest};
use annotate_trace::model::{
    Details, DomainId, EVENTS_LOST, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent,
};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::facts::{Examiner, Facts};
use super::flags::Filters;
use super::lineage::{Lineage, Parent};
use super::look_ahead::{Foreseen, Foresight, STORE_FAILED};
use super::pages::Store;
use crate::source::lock::lock;
use crate::source::process::{Extent, Process, TraceSink};
use crate::source::samples::is_sample;
use crate::source::window::{Window, WindowFilter};

/// For one read of one file.
pub(in crate::source) struct Sieve<'a> {
    filters: &'a Filters,
    store: &'a Store,
    processes: slice::Iter<'a, Foreseen>,
    /// `None` while a process is passed over.
    process: Option<OfProcess<'a>>,
    sink: &'a mut dyn TraceSink,
    result: io::Result<()>,
    /// Whether only `--ranks` applies.
    pub(in crate::source) keeps_all_ranges: bool,
    /// For an event that is given its inherited value.
    details: Details,
}

struct OfProcess<'a> {
    examiner: Examiner<'a>,
    lineage: MutexGuard<'a, Lineage>,
    dropped_threads: &'a HashSet<u64>,
    /// `None` without `--during`.
    steps: Option<WindowFilter>,
    /// By a thread's index, oldest first.
    open: Vec<Vec<(EventId, Judged)>>,
    started: HashMap<EventId, Judged>,
    /// By split id.
    between_parts: HashMap<u64, Judged>,
}

#[derive(Default)]
struct Judged {
    /// With all that it inherits.
    facts: Facts,
    is_kept: bool,
}

impl<'a> Sieve<'a> {
    pub(in crate::source) fn new(
        filters: &'a Filters,
        foresight: &'a Foresight,
        file: usize,
        sink: &'a mut dyn TraceSink,
    ) -> Self {
        Self {
            filters,
            store: &foresight.store,
            processes: foresight.files[file].iter(),
            process: None,
            sink,
            result: Ok(()),
            keeps_all_ranges: false,
            details: Details::default(),
        }
    }

    pub(in crate::source) fn finish(self) -> Result<()> {
        self.result.context(STORE_FAILED)
    }

    /// Sends a beginning or a mark if it is kept. Only one with a `thread` has a range around it.
    #[inline]
    fn begin(
        &mut self,
        thread: Option<&ThreadInfo>,
        event: &TraceEvent<'_>,
        send: impl FnOnce(&mut dyn EventSink, &TraceEvent<'_>),
    ) -> Option<Judged> {
        let process = self.process.as_mut()?;
        let mut judged = process
            .judge(self.store, thread, event)
            .unwrap_or_else(|error| {
                self.result = Err(error);
                Judged::default()
            });
        judged.is_kept |= self.keeps_all_ranges;
        if judged.is_kept {
            let mut event = *event;
            if let Some(value) = &judged.facts.value {
                let (own, all) = (event.details.unwrap_or(Details::NONE), &mut self.details);
                all.clear();
                (all.range_id, all.parent, all.split_id) = (own.range_id, own.parent, own.split_id);
                all.fields.extend_from_bytes(own.fields.bytes());
                all.fields.extend_from_bytes(value);
                event.details = Some(all);
            }
            process.send(self.sink, |sink| send(sink, &event));
        }
        Some(judged)
    }

    #[inline]
    fn send(&mut self, event: impl FnOnce(&mut dyn EventSink)) {
        if let Some(process) = &mut self.process {
            process.send(self.sink, event);
        }
    }

    #[inline]
    fn close(
        &mut self,
        judged: Option<Judged>,
        end: &RangeEnd<'_>,
        send: impl FnOnce(&mut dyn EventSink),
    ) {
        let Some((judged, process)) = judged.zip(self.process.as_mut()) else {
            return;
        };
        if judged.is_kept {
            process.send(self.sink, send);
        }
        if let Some(split_id) = end.details.and_then(|it| it.split_id) {
            process.between_parts.insert(split_id, judged);
        }
    }
}

impl OfProcess<'_> {
    #[inline]
    fn judge(
        &mut self,
        store: &Store,
        thread: Option<&ThreadInfo>,
        event: &TraceEvent<'_>,
    ) -> io::Result<Judged> {
        let details = event.details.unwrap_or(Details::NONE);
        if let Some(earlier) = details
            .split_id
            .and_then(|id| self.between_parts.remove(&id))
        {
            return Ok(earlier);
        }
        let own = self.lineage.get(store, event.id)?;
        let own = own.map_or_else(|| self.examiner.of_event(event), |(facts, _)| facts);
        let around = thread.and_then(|it| self.open.get(it.index)?.last());
        let facts = match (details.parent, around) {
            (Some(parent), _) => own.under(&self.lineage.facts_of(store, Parent::Named(parent))?),
            (None, Some((_, around))) => own.under(&around.facts),
            (None, None) => own,
        };
        // The next step may begin in the nanosecond in which the last one ends.
        let is_in_time = self
            .steps
            .as_ref()
            .is_none_or(|it| event.time < it.window.to);
        let is_kept = self.examiner.keeps(&facts) && is_in_time && self.keeps_lane(thread, event);
        Ok(Judged { facts, is_kept })
    }

    /// The time of a range that is left out is self time of the one around it, and so are its samples.
    fn keeps_sample(&self, thread: &ThreadInfo, sample: &TraceEvent<'_>) -> bool {
        let mut open = self.open.get(thread.index).into_iter().flatten();
        open.any(|it| it.1.is_kept)
            || (self.examiner.keeps(&Facts::default()) && self.keeps_lane(Some(thread), sample))
    }

    #[inline]
    fn keeps_lane(&self, thread: Option<&ThreadInfo>, event: &TraceEvent<'_>) -> bool {
        let filters = self.examiner.filters;
        match (thread, event.device_track()) {
            _ if filters.threads.is_none() => true,
            (Some(thread), _) => !self.dropped_threads.contains(&thread.serial),
            (None, Some(track)) => filters.keeps_thread([track, &lane_title(track)].into_iter()),
            (None, None) => filters.keeps_thread([].into_iter()),
        }
    }

    #[inline]
    fn send(&mut self, sink: &mut dyn TraceSink, event: impl FnOnce(&mut dyn EventSink)) {
        match &mut self.steps {
            Some(steps) => event(&mut steps.before(sink)),
            None => event(sink),
        }
    }
}

impl TraceSink for Sieve<'_> {
    fn begin_process(&mut self, process: &Process) {
        let foreseen = self
            .processes
            .next()
            .filter(|_| self.filters.keeps_process(process));
        self.process = foreseen.map(|foreseen| {
            let (window, mut process) = (foreseen.window.unwrap_or(Window::NONE), process.clone());
            process.stop.take_if(|stop| stop.time > window.to);
            self.sink.begin_process(&process);
            OfProcess {
                examiner: Examiner::new(self.filters),
                lineage: lock(&foreseen.lineage),
                dropped_threads: &foreseen.dropped_threads,
                steps: (window != Window::ALL && !self.keeps_all_ranges).then(|| {
                    WindowFilter::new(Window {
                        keeps_open: self.filters.keeps_open,
                        ..window
                    })
                }),
                open: Vec::new(),
                started: HashMap::default(),
                between_parts: HashMap::default(),
            }
        });
    }

    fn end_process(&mut self, process: &Process, extent: &Extent) {
        if let Some(mut own) = self.process.take() {
            if self.result.is_ok() {
                self.result = own.lineage.put_away(self.store);
            }
            self.sink.end_process(process, extent);
        }
    }
}

impl EventSink for Sieve<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let judged = self.begin(Some(thread), range, |sink, range| sink.push(thread, range));
        if let Some((judged, process)) = judged.zip(self.process.as_mut()) {
            grown_to(&mut process.open, thread.index).push((range.id, judged));
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let open = self
            .process
            .as_mut()
            .and_then(|it| it.open.get_mut(thread.index));
        let judged = open.and_then(|open| remove_newest(open, |it| it.0 == end.begun_by));
        self.close(judged.map(|it| it.1), &end, |sink| {
            sink.pop(thread, domain, end)
        });
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let judged = self.begin(None, range, |sink, range| sink.start(thread, range));
        if let Some((judged, process)) = judged.zip(self.process.as_mut()) {
            process.started.insert(range.id, judged);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let judged = self
            .process
            .as_mut()
            .and_then(|it| it.started.remove(&end.begun_by));
        self.close(judged, &end, |sink| sink.end(start, end));
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if is_sample(mark.label) {
            if self
                .process
                .as_ref()
                .is_some_and(|it| it.keeps_sample(thread, mark))
            {
                self.send(|sink| sink.mark(thread, mark));
            }
        } else if mark.name() != EVENTS_LOST {
            self.begin(Some(thread), mark, |sink, mark| sink.mark(thread, mark));
        } else if self
            .process
            .as_ref()
            .is_some_and(|it| it.keeps_lane(Some(thread), mark))
        {
            self.send(|sink| sink.mark(thread, mark));
        }
    }

    annotate_trace::forward_events!(counter, rename_thread, forget_thread => |this, pass| this.send(pass));
}
