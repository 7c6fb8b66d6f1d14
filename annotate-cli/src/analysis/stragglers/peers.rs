//! Which processes run the same ranges, and how their self times differ.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use annotate_trace::summary::Length;

use super::profile::Profile;
use super::rows::RowId;
use super::statistics::median;
use super::survey::{Member, Survey};

struct Group {
    /// Those of its first member.
    rows: BTreeSet<RowId>,
    members: Vec<usize>,
}

/// The indexes of the members, in groups of peers.
pub(crate) fn groups(survey: &Survey) -> Vec<Vec<usize>> {
    let mut owners: HashMap<RowId, usize> = HashMap::new();
    for row in survey.members.iter().flat_map(|it| it.profile.rows.keys()) {
        *owners.entry(*row).or_default() += 1;
    }
    let mut alike: Vec<Group> = Vec::new();
    for (index, member) in survey.members.iter().enumerate() {
        // A name such as `open shard 17` says nothing of what a process is.
        let rows = member.profile.rows.iter();
        let rows = rows.filter(|(row, times)| owners[row] > 1 || times.calls > 1);
        let rows = BTreeSet::from_iter(rows.map(|(&row, _)| row));
        let mostly_agrees = |group: &&mut Group| {
            let shared = group.rows.intersection(&rows).count();
            2 * shared > group.rows.len() + rows.len() - shared
        };
        match alike.iter_mut().find(mostly_agrees) {
            Some(group) => group.members.push(index),
            None => alike.push(Group {
                rows,
                members: vec![index],
            }),
        }
    }
    // A rank with duties of its own, such as the one that logs and saves, is still a peer.
    alike.sort_by_key(|group| Reverse(group.members.len()));
    let mut groups: Vec<(Group, Option<BTreeSet<u64>>)> = Vec::new();
    for group in alike {
        let ranks = own_ranks(survey, &group.members);
        let lacks_them = |(other, other_ranks): &&mut (Group, Option<BTreeSet<u64>>)| {
            let shared = other.rows.intersection(&group.rows).count();
            let both = ranks.as_ref().zip(other_ranks.as_ref());
            both.is_some_and(|(a, b)| a.is_disjoint(b))
                && 2 * shared > other.rows.len().min(group.rows.len())
        };
        match groups.iter_mut().find(lacks_them) {
            Some((other, other_ranks)) => {
                other.members.extend(group.members);
                (other_ranks.get_or_insert_default()).extend(ranks.into_iter().flatten());
            }
            None => groups.push((group, ranks)),
        }
    }
    let sorted = groups.into_iter().map(|(mut group, _)| {
        group.members.sort_unstable();
        group.members
    });
    sorted.collect()
}

/// Their ranks, if each is a process with one that none of the others has.
pub(crate) fn own_ranks(survey: &Survey, members: &[usize]) -> Option<BTreeSet<u64>> {
    let members = members.iter().map(|&at| &survey.members[at]);
    let count = members.len();
    let processes = members.filter(|it| it.thread.is_none());
    Some(BTreeSet::from_iter(
        processes.filter_map(|it| it.process.rank()),
    ))
    .filter(|ranks| ranks.len() == count)
}

/// Those of the peers `workers` that have `rank`, and take half as long again for their calls as the
/// workers of other ranks do, and `least` nanoseconds longer in all.
pub(super) fn slow_workers(
    survey: &Survey,
    workers: &[usize],
    rank: u64,
    least: f64,
) -> Vec<usize> {
    let member = |at: usize| -> &Member { &survey.members[at] };
    let (own, others): (Vec<usize>, Vec<usize>) =
        (workers.iter()).partition(|&&at| member(at).process.rank() == Some(rank));
    let usual_call = |row: &RowId| {
        let times = (others.iter()).filter_map(|&at| member(at).profile.rows.get(row));
        median(times.map(|it| it.self_time as f64 / it.calls.max(1) as f64))
    };
    let is_slow = |&at: &usize| {
        let rows = member(at).profile.rows.iter();
        let taken: f64 = rows.clone().map(|(_, it)| it.self_time as f64).sum();
        let usual: f64 = rows
            .map(|(row, it)| it.calls as f64 * usual_call(row))
            .sum();
        !others.is_empty() && taken - usual > least.max(usual / 2.0)
    };
    own.into_iter().filter(is_slow).collect()
}

/// The self time of one row, across peers.
pub(crate) struct Spread {
    pub(crate) row: RowId,
    /// How many have it. To the others it took no time.
    pub(crate) owners: usize,
    pub(crate) median: Length,
    pub(crate) worst: Length,
    pub(crate) worst_member: usize,
}

/// With the widest gap from the median to the worst first.
pub(crate) fn spreads(survey: &Survey, members: &[usize]) -> Vec<Spread> {
    let mut by_row: BTreeMap<RowId, Vec<(Length, usize)>> = BTreeMap::new();
    for &member in members {
        let Profile { rows, .. } = &survey.members[member].profile;
        for (&row, times) in rows.iter().filter(|(_, it)| it.self_time > 0) {
            let length = Length {
                nanos: times.self_time,
                is_bound: times.is_bound,
            };
            by_row.entry(row).or_default().push((length, member));
        }
    }
    let spreads = by_row.into_iter().map(|(row, mut times)| {
        times.sort_by_key(|(length, _)| length.nanos);
        let middle = ((members.len() - 1) / 2).checked_sub(members.len() - times.len());
        let (worst, worst_member) = times[times.len() - 1];
        Spread {
            row,
            owners: times.len(),
            median: middle.map_or(Length::default(), |at| times[at].0),
            worst,
            worst_member,
        }
    });
    let mut spreads = Vec::from_iter(spreads);
    spreads.sort_by_key(|it| Reverse((it.worst.nanos - it.median.nanos, it.median.nanos)));
    spreads
}
