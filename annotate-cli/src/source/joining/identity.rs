//! Which parts of the files are one process.
//!
//! A process is its host, pid namespace, pid and start. What a file does not say matches anything,
//! as long as that leaves one way to read it.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::source::process::{Extent, Process};

/// What one file, or one of those that `cat` has joined, holds of a process.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) process: &'a Process,
    pub(super) extent: &'a Extent,
    /// Those of its whole file.
    pub(super) domains: &'a BTreeSet<String>,
}

/// Why a part stays a process of its own, as its note says it.
#[derive(Clone, Copy)]
pub(super) struct Doubt(pub(super) &'static str);

const SEVERAL_PROCESSES: Doubt = Doubt(
    "not joined, as several processes have its pid and it does not say which it is: \
     name only the files of one",
);
const SAME_TIME: Doubt = Doubt(
    "not joined, as they have one pid at one time and do not say that they are one \
     process: ranges that are in both count twice",
);
const OTHER_CLOCK: Doubt =
    Doubt("not joined to the other trace of its pid, as it does not say when it began");

/// Parts are given by their places in the list.
#[derive(Default)]
pub(super) struct Grouping {
    /// Each has several parts. The first is the one that says most of the process.
    pub(super) processes: Vec<Vec<usize>>,
    pub(super) doubts: Vec<(usize, Doubt)>,
}

/// What a part says of its process, besides the pid.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity<'a> {
    start: Option<&'a str>,
    namespace: Option<&'a str>,
    host: Option<&'a str>,
    rank: Option<u64>,
}

impl Identity<'_> {
    /// What both say together. `None` if they contradict each other.
    fn with(self, other: Self) -> Option<Self> {
        fn either<T: PartialEq>(own: Option<T>, other: Option<T>) -> Option<Option<T>> {
            (own.is_none() || other.is_none() || own == other).then(|| own.or(other))
        }
        Some(Self {
            start: either(self.start, other.start)?,
            namespace: either(self.namespace, other.namespace)?,
            host: either(self.host, other.host)?,
            rank: either(self.rank, other.rank)?,
        })
    }
}

impl<'a> Part<'a> {
    fn identity(&self) -> Identity<'a> {
        let known = |text: &'a str| Some(text).filter(|it| !it.is_empty());
        let text = self.process.info.identity.trim_end_matches('.');
        let (start, namespace) = text.split_once(" in namespace ").unwrap_or((text, ""));
        Identity {
            start: known(start),
            namespace: known(namespace),
            host: known(&self.process.info.host),
            rank: self.process.rank(),
        }
    }

    /// Some profilers give the time since 1970 without saying so.
    fn is_on_wall_clock(&self) -> bool {
        const YEAR_2000: u64 = 946_684_800 * 1_000_000_000;
        let times = self.extent.times;
        self.process.wall_offset.is_some() || times.is_some_and(|(first, _)| first > YEAR_2000)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let times = self.extent.times.zip(other.extent.times);
        times.is_some_and(|(own, other)| own == other || (own.0 < other.1 && other.0 < own.1))
    }
}

/// Without `joins_windows`, parts are joined only if one of them says when its process started.
pub(super) fn group(parts: &[Part<'_>], joins_windows: bool) -> Grouping {
    /// Above it lie the numbers that stand for the words that some profilers use as ids.
    const MOST_PID: u32 = 1 << 28;
    let has_pid = |&at: &usize| (1..MOST_PID).contains(&parts[at].process.info.pid);
    let all = vec![Vec::from_iter((0..parts.len()).filter(has_pid))];
    // In containers, all ranks may have one pid. Dividing them first spares comparing each with each.
    let sets = divide(all, |at| Some(parts[at].process.info.pid));
    let sets = divide(sets, |at| parts[at].identity().host);
    let sets = divide(sets, |at| parts[at].identity().rank);
    let sets = divide(sets, |at| parts[at].identity().start);
    let sets = divide(sets, |at| parts[at].identity().namespace);
    let mut grouping = Grouping::default();
    for set in sets {
        for members in match_identities(parts, &set, &mut grouping.doubts) {
            if joins_windows
                || members
                    .iter()
                    .any(|&at| parts[at].identity().start.is_some())
            {
                match_clocks(parts, members, &mut grouping);
            }
        }
    }
    grouping
}

/// Divides each set by what all its members have. Those that are left alone are dropped.
fn divide<K: Eq + Hash>(
    sets: Vec<Vec<usize>>,
    key: impl Fn(usize) -> Option<K>,
) -> Vec<Vec<usize>> {
    let divided = sets.into_iter().flat_map(|set| {
        let all_have_it = set.iter().all(|&at| key(at).is_some());
        classes(&set, |at| key(at).filter(|_| all_have_it)).into_values()
    });
    divided.filter(|set| set.len() > 1).collect()
}

fn classes<K: Eq + Hash>(set: &[usize], key: impl Fn(usize) -> K) -> IndexMap<K, Vec<usize>> {
    let mut classes: IndexMap<K, Vec<usize>> = IndexMap::new();
    for &at in set {
        classes.entry(key(at)).or_default().push(at);
    }
    classes
}

/// The parts of each process, among those of one pid.
fn match_identities(
    parts: &[Part<'_>],
    set: &[usize],
    doubts: &mut Vec<(usize, Doubt)>,
) -> Vec<Vec<usize>> {
    let classes = classes(set, |at| parts[at].identity());
    let all = Vec::from_iter(classes.keys().copied());
    let mut by_start: HashMap<Option<&str>, Vec<Identity<'_>>> = HashMap::default();
    for &identity in &all {
        by_start.entry(identity.start).or_default().push(identity);
    }
    let matches = |own: Identity<'_>| {
        let candidates = match own.start {
            Some(_) => [by_start.get(&own.start), by_start.get(&None)],
            None => [Some(&all), None],
        };
        let candidates = candidates.into_iter().flatten().flatten().copied();
        Vec::from_iter(candidates.filter(|&it| own.with(it).is_some()))
    };
    // A class is unclear if it matches two that contradict each other.
    let is_clear = |own| matches(own).into_iter().try_fold(own, Identity::with);
    let (clear, unclear): (IndexMap<_, _>, IndexMap<_, _>) =
        (classes.into_iter()).partition(|&(own, _)| is_clear(own).is_some());

    // Clear classes that match all match each other, so the first of them stands for the process.
    let process_of = |own| {
        let places = matches(own).into_iter();
        places.filter_map(|it| clear.get_index_of(&it)).min()
    };
    let mut processes = vec![Vec::new(); clear.len()];
    for (place, (&own, members)) in clear.iter().enumerate() {
        processes[process_of(own).unwrap_or(place)].extend(members);
    }
    for (own, members) in unclear {
        let candidates = matches(own).into_iter().filter(|it| clear.contains_key(it));
        let candidates = BTreeSet::from_iter(candidates.filter_map(process_of));
        let together = if own.start.is_some() {
            members.len()
        } else {
            1
        };
        for members in members.chunks(together) {
            // A pid is given out again, but only once its process has ended.
            let was_alive = |&&process: &&usize| {
                let mut known = processes[process].iter().map(|&at: &usize| &parts[at]);
                known.any(|it| it.is_on_wall_clock() && it.overlaps(&parts[members[0]]))
            };
            match Vec::from_iter(candidates.iter().filter(was_alive))[..] {
                [&process] => processes[process].extend(members),
                _ => {
                    doubts.extend(members.iter().map(|&at| (at, SEVERAL_PROCESSES)));
                    processes.push(members.to_vec());
                }
            }
        }
    }
    processes
}

/// Adds the process, less the parts whose times leave it open whether they belong to it.
fn match_clocks(parts: &[Part<'_>], members: Vec<usize>, grouping: &mut Grouping) {
    let clocks = classes(&members, |at| parts[at].is_on_wall_clock());
    if let Some(others) = clocks.get(&false).filter(|_| clocks.len() > 1) {
        let doubts = others.iter().map(|&at| (at, OTHER_CLOCK));
        grouping.doubts.extend(doubts);
    }
    for (is_on_wall_clock, members) in clocks {
        let (mut members, mut unnamed): (Vec<_>, Vec<_>) =
            (members.into_iter()).partition(|&at| parts[at].identity().start.is_some());
        unnamed.sort_by_key(|&at| parts[at].extent.times);
        // The windows of one profiler follow each other, and two profilers need a clock in common.
        let clashes = |own: &Part<'_>, other: &Part<'_>| {
            own.overlaps(other) && !(is_on_wall_clock && own.domains.is_disjoint(other.domains))
        };
        let has_clash = unnamed.iter().enumerate().any(|(place, &at)| {
            let later = unnamed[place + 1..].iter().map(|&it| &parts[it]);
            let mut meanwhile = later.take_while(|it| it.overlaps(&parts[at]));
            meanwhile.any(|it| clashes(&parts[at], it))
                || members
                    .iter()
                    .any(|&it| !is_on_wall_clock && clashes(&parts[at], &parts[it]))
        });
        match has_clash {
            true => (grouping.doubts).extend(unnamed.iter().map(|&at| (at, SAME_TIME))),
            false => members.extend(unnamed),
        }
        if members.len() > 1 {
            grouping.processes.push(members);
        }
    }
}
