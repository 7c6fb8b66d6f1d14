//! The first read of a file, which learns what the sieve will need to know in advance.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::{io, mem};

use annotate_trace::device::lane_title;
use annotate_trace::list::grown_to;
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, RangeEnd, RangeId, ThreadInfo, TraceEvent,
};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::facts::{Examiner, Facts};
use super::flags::Filters;
use super::lineage::{Lineage, Parent};
use super::pages::Store;
use super::seen::{Complaint, Seen};
use super::steps::StepCounter;
use crate::names;
use crate::source::process::{Extent, Process, TraceSink, thread_label};
use crate::source::samples::is_sample;
use crate::source::window::Window;

pub(super) const STORE_FAILED: &str = "the temporary file of the filters, in TMPDIR";

/// What is known in advance of all files.
pub(in crate::source) struct Foresight {
    pub(super) store: Store,
    /// By file, and then by a process's place in it.
    pub(super) files: Vec<Vec<Foreseen>>,
    seen: Seen,
}

/// The same of one process.
#[derive(Default)]
pub(in crate::source) struct Foreseen {
    pub(super) lineage: Mutex<Lineage>,
    /// The serial numbers of the threads that `--threads` leaves out.
    pub(super) dropped_threads: HashSet<u64>,
    /// That of `--during`. `None` if it has no time.
    pub(super) window: Option<Window>,
    has_steps: bool,
    rank: Option<u64>,
}

impl Foresight {
    pub(in crate::source) fn new(filters: &Filters, store: Store, findings: Vec<Findings>) -> Self {
        let (mut seen, mut files) = (Seen::new(filters), Vec::new());
        for found in findings {
            seen.add(found.seen);
            files.push(found.processes);
        }
        // A process that makes no such calls goes by those of its rank, or else by everyone's.
        let (mut by_rank, mut everyones) = (BTreeMap::new(), None);
        for process in files.iter().flatten().filter(|it| it.has_steps) {
            let own = process.rank.map(|rank| by_rank.entry(rank).or_insert(None));
            for window in own.into_iter().chain([&mut everyones]) {
                *window = process
                    .window
                    .into_iter()
                    .chain(*window)
                    .reduce(Window::around_both);
            }
        }
        for process in files.iter_mut().flatten().filter(|it| !it.has_steps) {
            process.window = match filters.during {
                Some(_) => *process
                    .rank
                    .and_then(|it| by_rank.get(&it))
                    .unwrap_or(&everyones),
                None => Some(Window::ALL),
            };
        }
        Self { store, files, seen }
    }

    pub(in crate::source) fn complaints<'a>(
        &self,
        filters: &Filters,
        processes: impl Iterator<Item = &'a Process>,
    ) -> Vec<Complaint> {
        self.seen.complaints(filters, processes)
    }
}

/// What one file holds.
pub(in crate::source) struct Findings {
    processes: Vec<Foreseen>,
    seen: Seen,
}

pub(in crate::source) struct LookAhead<'a> {
    store: &'a Store,
    examiner: Examiner<'a>,
    found: Findings,
    result: io::Result<()>,
    process: OfProcess,
}

#[derive(Default)]
struct OfProcess {
    lineage: Lineage,
    steps: StepCounter,
    /// By a thread's index: its serial number, and its open ranges.
    threads: Vec<(u64, Vec<Open>)>,
    /// By serial number: all that a thread has been called.
    thread_names: HashMap<u64, Vec<String>>,
    started: HashMap<EventId, Open>,
    /// By split id.
    between_parts: HashMap<u64, Open>,
}

struct Open {
    /// The beginnings of its first part, and of the current one.
    first: EventId,
    part: EventId,
    id: RangeId,
    facts: Facts,
    parent: Parent,
    /// Whether a range with an id may lie under it.
    is_ancestor: bool,
    has_late_facts: bool,
    /// When it began, if `--during` counts it.
    step_start: Option<u64>,
}

impl<'a> LookAhead<'a> {
    pub(in crate::source) fn new(filters: &'a Filters, store: &'a Store) -> Self {
        Self {
            store,
            examiner: Examiner::new(filters),
            found: Findings {
                processes: Vec::new(),
                seen: Seen::new(filters),
            },
            result: Ok(()),
            process: OfProcess::default(),
        }
    }

    pub(in crate::source) fn finish(self) -> Result<Findings> {
        self.result.context(STORE_FAILED).map(|()| self.found)
    }

    #[inline]
    fn begin(&mut self, range: &TraceEvent<'_>, around: Parent) -> Open {
        let details = range.details.unwrap_or(Details::NONE);
        if let Some(earlier) = details
            .split_id
            .and_then(|id| self.process.between_parts.remove(&id))
        {
            return Open {
                part: range.id,
                ..earlier
            };
        }
        let (filters, seen) = (self.examiner.filters, &mut self.found.seen);
        seen.add_fields(filters, range.payload, range.details);
        if let Some(pattern) = &filters.inside {
            seen.inside
                .look_at(range.name(), || names::matches_event(pattern, range));
        }
        let is_step = filters.during.as_ref().is_some_and(|steps| {
            let is_step = !range.label.is_poll && names::matches_event(&steps.name, range);
            seen.steps.look_at(range.name(), || is_step);
            is_step
        });
        Open {
            first: range.id,
            part: range.id,
            id: details.range_id,
            facts: self.examiner.of_event(range),
            parent: details.parent.map_or(around, Parent::Named),
            is_ancestor: false,
            has_late_facts: false,
            step_start: is_step.then_some(range.time),
        }
    }

    /// Returns the range around it, if that must be kept as an ancestor.
    #[inline]
    fn close(&mut self, mut open: Open, end: &RangeEnd<'_>) -> Option<EventId> {
        let (filters, seen) = (self.examiner.filters, &mut self.found.seen);
        seen.add_fields(filters, None, end.details);
        seen.has_outcome |= filters.outcome.is_some_and(|it| it.is(end.usage.outcome));
        let (late, details) = (
            self.examiner.of_end(end),
            end.details.unwrap_or(Details::NONE),
        );
        if !late.is_empty() {
            (open.facts, open.has_late_facts) = (late.or(open.facts), true);
        }
        open.id = details.range_id.get().unwrap_or(open.id);
        open.is_ancestor |= open.id != RangeId::NONE || end.is_split();
        if (open.is_ancestor || open.has_late_facts) && self.result.is_ok() {
            self.result = self.keep(&open);
        }
        let around = match open.parent {
            Parent::Around(around) if open.is_ancestor => Some(around),
            _ => None,
        };
        if let Some(split_id) = details.split_id {
            self.process.between_parts.insert(split_id, open);
        } else if let Some((start, steps)) = open.step_start.zip(filters.during.as_ref()) {
            self.process.steps.add(steps, start, end.time);
        }
        around
    }

    fn keep(&mut self, open: &Open) -> io::Result<()> {
        if !self.examiner.asks_anything() {
            return Ok(());
        }
        let lineage = &mut self.process.lineage;
        lineage.set(self.store, open.first, &open.facts, open.parent)?;
        open.id
            .get()
            .map_or(Ok(()), |id| lineage.name(self.store, id, open.first))
    }

    #[inline]
    fn open_on(&mut self, thread: &ThreadInfo) -> &mut Vec<Open> {
        if grown_to(&mut self.process.threads, thread.index).0 != thread.serial {
            self.process.threads[thread.index].0 = thread.serial;
            self.rename_thread(thread);
        }
        &mut self.process.threads[thread.index].1
    }
}

impl TraceSink for LookAhead<'_> {
    fn end_process(&mut self, process: &Process, _: &Extent) {
        let (filters, seen) = (self.examiner.filters, &mut self.found.seen);
        let OfProcess {
            mut lineage,
            steps,
            thread_names,
            ..
        } = mem::take(&mut self.process);
        let mut dropped_threads = HashSet::default();
        for (serial, names) in thread_names {
            let is_kept = filters.keeps_thread(names.iter().map(String::as_str));
            seen.threads.look_at(&names[0], || is_kept);
            dropped_threads.extend((!is_kept).then_some(serial));
        }
        if self.result.is_ok() {
            self.result = lineage.put_away(self.store);
        }
        seen.most_steps = seen.most_steps.max(steps.calls);
        self.found.processes.push(Foreseen {
            lineage: Mutex::new(lineage),
            dropped_threads,
            has_steps: steps.calls > 0,
            window: filters.during.as_ref().and_then(|it| steps.window(it)),
            rank: process.rank(),
        });
        self.examiner = Examiner::new(filters);
    }
}

impl EventSink for LookAhead<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let around = self
            .open_on(thread)
            .last()
            .map(|it| Parent::Around(it.first));
        let open = self.begin(range, around.unwrap_or_default());
        self.process.threads[thread.index].1.push(open);
    }

    fn pop(&mut self, thread: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let all = self.open_on(thread);
        let Some(at) = all.iter().rposition(|it| it.part == end.begun_by) else {
            return;
        };
        let mut open = all.remove(at);
        // Its children that outlast it could no longer ask for it.
        open.is_ancestor |= at < all.len();
        if let Some(around) = self.close(open, &end)
            && let Some(around) = self
                .open_on(thread)
                .iter_mut()
                .rfind(|it| it.first == around)
        {
            around.is_ancestor = true;
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let filters = self.examiner.filters;
        if let Some(track) = range.device_track().filter(|_| filters.threads.is_some()) {
            (self.found.seen.threads).look_at(track, || {
                filters.keeps_thread([track, &lane_title(track)].into_iter())
            });
        }
        let open = self.begin(range, Parent::None);
        self.process.started.insert(range.id, open);
    }

    fn end(&mut self, _: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if let Some(open) = self.process.started.remove(&end.begun_by) {
            self.close(open, &end);
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.open_on(thread);
        if is_sample(mark.label) {
            return;
        }
        self.found
            .seen
            .add_fields(self.examiner.filters, mark.payload, mark.details);
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        if self.examiner.filters.threads.is_some() {
            let names = self.process.thread_names.entry(thread.serial).or_default();
            names.extend([
                thread.name.clone(),
                thread_label(thread),
                thread.tid.to_string(),
            ]);
        }
    }
}
