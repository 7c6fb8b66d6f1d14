//! Which processes are one run of a program or a job.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::summaries::Summary;
use crate::present::some_of;
use crate::source::{Recording, Sources};

/// The processes of one `annotate run`, or that were alive together, or the ranks of one job.
pub(crate) struct Run {
    /// After its files.
    pub(crate) name: String,
    pub(crate) processes: Vec<Summary>,
}

impl Run {
    /// Whether all of it was recorded, up to its end.
    pub(crate) fn is_whole(&self) -> bool {
        self.processes.iter().all(|it| it.is_whole)
    }
}

/// A run that has no ranges is left out. The summaries are those of whole processes.
pub(crate) fn into_runs(summaries: Vec<Summary>, sources: &Sources) -> Vec<Run> {
    let groups = by_job(with_workers(
        by_lifetime(by_recording(summaries, sources)),
        sources,
    ));
    let groups = (groups.into_iter()).filter(|group| group.iter().any(|it| !it.rows.is_empty()));
    let runs = groups.map(|processes| {
        let mut files = Vec::from_iter(processes.iter().map(|it| it.file));
        files.sort_unstable();
        files.dedup();
        let names = Vec::from_iter(files.into_iter().map(|file| sources.name(file)));
        Run {
            name: some_of(&names),
            processes,
        }
    });
    runs.collect()
}

type Group = Vec<Summary>;

#[derive(PartialEq, Eq, Hash)]
enum Recorder {
    Launcher(u64),
    /// Another profiler, whose file is one recording. Its "processes" may be devices.
    OfFile(usize),
    /// A process and those that it started, whose summaries are named after this file.
    Family(PathBuf),
    Process(usize),
}

fn by_recording(summaries: Vec<Summary>, sources: &Sources) -> Vec<Group> {
    let path = |summary: &Summary| PathBuf::from(sources.name(summary.file));
    let paths: HashSet<_> = summaries.iter().map(path).collect();
    let first_sibling = |summary: &Summary| {
        without_pid(&path(summary), summary.process.info.pid).filter(|it| paths.contains(it))
    };
    let families: HashSet<_> = summaries.iter().filter_map(first_sibling).collect();
    let mut groups: IndexMap<Recorder, Group> = IndexMap::new();
    for (place, summary) in summaries.into_iter().enumerate() {
        let family = first_sibling(&summary).unwrap_or_else(|| path(&summary));
        let recorder = match (summary.process.recording, summary.times) {
            (Recording::Launched { number, .. }, _) => Recorder::Launcher(number),
            (_, Some(_)) if summary.process.info.identity.is_empty() => {
                Recorder::OfFile(summary.file)
            }
            // Summaries do not say when they were alive.
            (_, None) if families.contains(&family) => Recorder::Family(family),
            _ => Recorder::Process(place),
        };
        groups.entry(recorder).or_default().push(summary);
    }
    groups.into_values().collect()
}

/// `app.json` for `app.4711.json`, which a process writes when another has that name.
fn without_pid(path: &Path, pid: u32) -> Option<PathBuf> {
    let name = path.file_name()?.to_str().filter(|_| pid > 0)?;
    let (before, after) = name.rsplit_once(&format!(".{pid}."))?;
    Some(path.with_file_name(format!("{before}.{after}")))
}

/// Times can be compared only on one clock.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Clock {
    Wall,
    OfHost(String),
}

/// The times of its first and last events.
fn lifetime(group: &Group) -> Option<(Clock, u64, u64)> {
    let process = &group.first()?.process;
    let clock = match process.wall_offset {
        Some(_) => Clock::Wall,
        None if process.info.identity.is_empty() => return None,
        None => Clock::OfHost(process.info.host.clone()),
    };
    let times = || group.iter().filter_map(|it| it.times);
    let (first, last) = (times().map(|it| it.0).min()?, times().map(|it| it.1).max()?);
    Some((clock, first, last))
}

/// The result is in the order of time, where that is known.
fn by_lifetime(mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by_cached_key(lifetime);
    let (mut joined, mut latest_end) = (Vec::<Group>::new(), None);
    for group in groups {
        match (lifetime(&group), &mut latest_end, joined.last_mut()) {
            (Some((clock, first, last)), Some((latest_clock, end)), Some(latest))
                if clock == *latest_clock && first < *end =>
            {
                *end = last.max(*end);
                latest.extend(group);
            }
            (lifetime, ..) => {
                latest_end = lifetime.map(|(clock, _, last)| (clock, last));
                joined.push(group);
            }
        }
    }
    joined
}

/// Processes with less of their rank's time may be in only some runs, as a compiler is.
const HELPER_SHARE: f64 = 0.05;

/// The names of some processes' ranges, and those processes.
type Kind = (HashSet<String>, Vec<Group>);

/// Workers inherit their rank, and a summary does not say when it was alive. So among the summaries
/// of a rank, one kind stands for the runs, and the others are shared out among those in order.
fn with_workers(groups: Vec<Group>, sources: &Sources) -> Vec<Group> {
    let mut ranks: IndexMap<u64, Vec<Kind>> = IndexMap::new();
    let mut all = Vec::new();
    for group in groups {
        let is_one_summary = group.len() == 1 && group[0].times.is_none();
        let Some(rank) = group[0].process.rank().filter(|_| is_one_summary) else {
            all.push(group);
            continue;
        };
        let rows = &group[0].rows;
        let names: HashSet<_> = rows.iter().map(|it| it.identity().1.to_owned()).collect();
        let kinds = ranks.entry(rank).or_default();
        match kinds
            .iter_mut()
            .find(|(known, _)| !known.is_disjoint(&names))
        {
            Some((_, members)) => members.push(group),
            None if names.is_empty() => {}
            None => kinds.push((names, vec![group])),
        }
    }
    for mut kinds in ranks.into_values() {
        let folder = |group: &Group| {
            Path::new(&sources.name(group[0].file))
                .parent()
                .map(Path::to_owned)
        };
        let time = |(_, members): &Kind| -> f64 {
            let rows = members.iter().flat_map(|group| &group[0].rows);
            rows.map(|row| row.self_time() as f64).sum()
        };
        let least = HELPER_SHARE * kinds.iter().map(time).sum::<f64>();
        // It is the kind that is in most folders, or else the rarest that is no mere helper.
        kinds.sort_by_cached_key(|kind| {
            let folders: HashSet<_> = kind.1.iter().map(folder).collect();
            (Reverse(folders.len()), time(kind) < least, kind.1.len())
        });
        let mut kinds = kinds.into_iter().map(|(_, members)| members);
        let mut own = kinds.next().unwrap_or_default();
        for workers in kinds {
            let (runs, count) = (own.len(), workers.len());
            for (at, worker) in workers.into_iter().enumerate() {
                let in_order = at * runs / count;
                let mut candidates = [in_order].into_iter().chain(0..runs);
                let beside = candidates.find(|&it| folder(&own[it]) == folder(&worker));
                own[beside.unwrap_or(in_order)].extend(worker);
            }
        }
        all.extend(own);
    }
    all
}

/// A rank that comes again is of the next job.
fn by_job(groups: Vec<Group>) -> Vec<Group> {
    let (mut jobs, mut others) = (Vec::<Group>::new(), Vec::new());
    let mut next_jobs = HashMap::new();
    for group in groups {
        let ranks = Vec::from_iter(group.iter().filter_map(|it| it.process.rank()));
        let next_job = |rank| next_jobs.get(rank).copied().unwrap_or(0);
        let Some(job) = ranks.iter().map(next_job).max() else {
            others.push(group);
            continue;
        };
        next_jobs.extend(ranks.into_iter().map(|rank| (rank, job + 1)));
        match jobs.get_mut(job) {
            Some(job) => job.extend(group),
            None => jobs.push(group),
        }
    }
    jobs.into_iter().chain(others).collect()
}
