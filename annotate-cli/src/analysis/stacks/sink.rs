//! Keeps, of all ranges, those that are open at the end and the last of each thread.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;

use annotate_trace::model::ThreadInfo;
use annotate_trace::summary::Length;

use super::Member;
use crate::analysis::ranges::{Range, RangeSink, Site};
use crate::names::plain_name;
use crate::source::Process;

/// So many of a thread's outermost ranges are enough to find its peers.
const MOST_ROOTS: usize = 64;

pub(super) struct LastRanges {
    /// Whether events stop at `--to`. The ends of threads do not.
    has_to: bool,
    current: ProcessState,
    pub(super) done: Vec<ProcessState>,
}

#[derive(Default)]
pub(super) struct ProcessState {
    pub(super) process: Arc<Process>,
    /// Where it is shown, unless `--to` says otherwise.
    pub(super) signal_time: Option<u64>,
    /// By serial number.
    threads: BTreeMap<u64, Thread>,
    start_end: Vec<Range>,
}

#[derive(Default)]
struct Thread {
    open: Vec<Range>,
    last: Option<Range>,
    /// The time of its latest mark.
    marked_at: u64,
    roots: foldhash::HashSet<Arc<Site>>,
}

impl LastRanges {
    pub(super) fn new(has_to: bool) -> Self {
        Self {
            has_to,
            current: ProcessState::default(),
            done: Vec::new(),
        }
    }

    fn moment(&self) -> u64 {
        self.current.signal_time.unwrap_or(u64::MAX)
    }
}

impl RangeSink for LastRanges {
    type State = ();

    fn begin_process(&mut self, process: &Process) {
        self.current.process = Arc::new(process.clone());
        let signal = process.stop.as_ref().filter(|it| it.signal().is_some());
        self.current.signal_time = signal.filter(|_| !self.has_to).map(|it| it.time);
    }

    fn end(&mut self, mut range: Range, (): ()) {
        let Some(age) = self.moment().checked_sub(range.start) else {
            return;
        };
        if range.length.nanos > age {
            range.length = Length {
                nanos: age,
                is_bound: true,
            };
        }
        let Some(info) = &range.thread else {
            return (self.current.start_end).extend(range.length.is_bound.then_some(range));
        };
        let thread = self.current.threads.entry(info.serial).or_default();
        let is_as_before = |last: &Range| last.depth == 0 && Arc::ptr_eq(&last.site, &range.site);
        if range.depth == 0
            && thread.roots.len() < MOST_ROOTS
            && !thread.last.as_ref().is_some_and(is_as_before)
        {
            thread.roots.insert(Arc::clone(&range.site));
        }
        // What was open as an earlier window ended is not known to be open in a later one.
        (thread.open).retain(|it| it.end() >= range.start || it.site.domain != range.site.domain);
        match range.length.is_bound {
            true => thread.open.push(range),
            false => thread.last = Some(range),
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, time: u64) {
        if time <= self.moment() {
            let thread = self.current.threads.entry(thread.serial).or_default();
            thread.marked_at = time;
        }
    }

    fn end_thread(&mut self, thread: &ThreadInfo) {
        let threads = &mut self.current.threads;
        if !self.has_to && (threads.get(&thread.serial)).is_some_and(|it| it.open.is_empty()) {
            threads.remove(&thread.serial);
        }
    }

    fn end_process(&mut self) {
        self.done.push(mem::take(&mut self.current));
    }
}

impl ProcessState {
    /// Silence counts up to `moment`.
    pub(super) fn into_members(mut self, moment: u64, has_ended: bool) -> Vec<Member> {
        let blank = || Member {
            has_ended,
            ..Member::of(&self.process)
        };
        self.start_end.sort_by_key(|range| range.begun_by);
        let start_end = self.start_end.into_iter().map(|range| Member {
            open: vec![range],
            ..blank()
        });
        let threads = self.threads.into_values().filter_map(|mut thread| {
            thread.open.sort_by_key(|range| range.begun_by);
            let last = thread.last.filter(|_| thread.open.is_empty());
            let silent = last.as_ref().map(|last| Length {
                nanos: moment.saturating_sub(last.end().max(thread.marked_at)),
                is_bound: true,
            });
            let roots = thread.roots.iter();
            let roots = roots.map(|site| format!("{}\n{}", site.domain, plain_name(&site.name)));
            Some(Member {
                thread: thread.open.first().or(last.as_ref())?.thread.clone(),
                roots: HashSet::from_iter(roots),
                open: thread.open,
                last,
                silent,
                ..blank()
            })
        });
        start_end.chain(threads).collect()
    }
}
