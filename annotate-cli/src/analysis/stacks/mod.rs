//! What each thread had open at the last moment of its sources, or else what it did last.

mod groups;
mod sink;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use annotate_trace::model::ThreadInfo;
use annotate_trace::summary::Length;
use anyhow::Result;

use self::sink::{LastRanges, ProcessState};
use super::ranges::{Range, Ranges};
use crate::source::{Cause, Extent, Process, Sources, Stop};

pub(crate) use groups::{Group, Variant};

/// A thread, a start/end range that is open, or a rank that has had no range.
#[derive(Default)]
pub(crate) struct Member {
    pub(crate) process: Arc<Process>,
    pub(crate) thread: Option<Arc<ThreadInfo>>,
    /// Oldest first.
    pub(crate) open: Vec<Range>,
    /// If nothing is open: the range that ended last.
    pub(crate) last: Option<Range>,
    /// If nothing is open: the time since its last event, if it has had one.
    pub(crate) silent: Option<Length>,
    /// Whether its process is known to have ended before the moment.
    pub(crate) has_ended: bool,
    /// The outermost ranges that it has run. Threads that share one are peers.
    roots: HashSet<String>,
}

pub(crate) struct Stacks {
    /// The groups of threads, the oddest first.
    pub(crate) threads: Vec<Group>,
    pub(crate) start_end: Vec<Group>,
    /// The first signal at which a process is shown.
    pub(crate) signal: Option<Stop>,
}

pub(crate) fn find(sources: &Sources) -> Result<Stacks> {
    let has_to = sources.selection.has_to();
    let states = sources.map(|source| {
        let sink = source.read(|| Ranges::new(LastRanges::new(has_to)))?.sink;
        let extents = source.processes().map(|(_, it)| it.clone());
        Ok(Vec::from_iter(sink.done.into_iter().zip(extents)))
    })?;
    let states = Vec::from_iter(states.into_iter().flatten());
    let to = sources.selection.window(sources.start()).1;
    let host_ends = latest_times_by_host(&states);
    let (mut members, mut eventless) = (Vec::new(), Vec::new());
    let (mut signals, mut has_moment) = (Vec::new(), false);
    for (state, extent) in states {
        let stop = state.process.stop.as_ref();
        let end = match stop.map(|it| &it.cause) {
            Some(Cause::Snapshot) => latest_time(&state.process, &extent),
            _ => host_ends[&clock_of(&state.process)],
        };
        let moment = state.signal_time.unwrap_or(end.min(to));
        signals.extend(stop.filter(|_| state.signal_time.is_some()).cloned());
        has_moment |= stop.is_some() || extent.is_cut_short || to < end;
        if extent.events == 0 {
            eventless.push(Arc::clone(&state.process));
        }
        let has_ended = stop.is_some_and(|it| it.cause == Cause::Exit);
        members.extend(state.into_members(moment, has_ended));
    }
    if sources.selection.hides_ranges() {
        // Their threads may be inside ranges that are hidden.
        members.retain(|member| !member.open.is_empty());
    }
    // A run that has simply finished has no thread that went silent.
    if !has_moment && members.iter().all(|member| member.open.is_empty()) {
        members.clear();
    } else {
        add_unheard_ranks(&mut members, eventless);
    }
    let is_start_end = |member: &Member| member.thread.is_none() && !member.open.is_empty();
    let (start_end, threads) = members.into_iter().partition(is_start_end);
    Ok(Stacks {
        threads: groups::of(threads),
        start_end: groups::of(start_end),
        signal: signals.into_iter().min_by_key(|stop| stop.time),
    })
}

/// Only times of one machine can be compared.
fn clock_of(process: &Process) -> (String, bool) {
    (process.info.host.clone(), process.wall_offset.is_some())
}

fn latest_time(process: &Process, extent: &Extent) -> u64 {
    let stop = process.stop.as_ref().map(|it| it.time);
    (extent.times.map(|it| it.1).max(stop)).unwrap_or(0)
}

/// The last time of which the sources tell. A signal ends what they tell of its process.
fn latest_times_by_host(states: &[(ProcessState, Extent)]) -> HashMap<(String, bool), u64> {
    let mut times = HashMap::new();
    for (state, extent) in states {
        let latest = times.entry(clock_of(&state.process)).or_default();
        *latest = (state
            .signal_time
            .unwrap_or(latest_time(&state.process, extent)))
        .max(*latest);
    }
    times
}

/// A rank that is stuck before its first range has no thread to be known by.
fn add_unheard_ranks(members: &mut Vec<Member>, eventless: Vec<Arc<Process>>) {
    let mut known = HashSet::<_>::from_iter(members.iter().map(|it| it.process.rank()));
    for process in eventless {
        if process.rank().is_some() && known.insert(process.rank()) {
            members.push(Member::of(&process));
        }
    }
}

impl Member {
    fn of(process: &Arc<Process>) -> Self {
        Self {
            process: Arc::clone(process),
            ..Self::default()
        }
    }

    /// For how long it has been where it is, at least.
    fn stuck_for(&self) -> u64 {
        let innermost = self.open.last().map(|range| range.length);
        innermost.or(self.silent).map_or(0, |length| length.nanos)
    }
}
