//! Which process the others wait for, and where it loses the time. No name's words play a part.
//!
//! The files are read three times, and no read keeps anything for each step:
//! 1. `survey` adds up each process, and `peers` groups those that run the same ranges.
//! 2. `meetings` finds the ranges that a group leaves together.
//! 3. `lateness` finds who comes late to them, and `place` why.
//!
//! Where that names nobody, `cpu_time` may.

mod calls;
mod convergence;
mod cpu_time;
mod group;
mod heat;
mod lateness;
mod meetings;
mod peers;
mod place;
mod profile;
mod rows;
mod statistics;
mod stuck;
mod survey;
mod totals;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use self::group::Peers;
use self::meetings::Meetings;
use crate::source::Sources;

pub(crate) use heat::heat;
pub(crate) use peers::{Spread, groups, own_ranks, spreads};
pub(crate) use rows::RowId;
pub(crate) use survey::{Member, Survey};
pub(crate) use verdict::{Behind, Doubt, Evidence, Place, Verdict};

/// Processes that run the same ranges.
pub(crate) struct Group {
    pub(crate) members: Vec<usize>,
    /// Whether they serve the processes of another group, as a data loader's do. Being slow then
    /// matters only through those, and their verdict names nobody.
    pub(crate) are_workers: bool,
    pub(crate) verdict: Verdict,
}

/// Every group of peers with its verdict. Workers come last.
pub(crate) fn judge(sources: &Sources, survey: &Survey) -> Result<Vec<Group>> {
    let mut all = Vec::new();
    // Workers inherit their rank. The rank's own process is the one that has it alone, that meets
    // the other ranks, or else that is busiest.
    let (ranks, rest): (Vec<_>, Vec<_>) =
        (groups(survey).into_iter()).partition(|members| own_ranks(survey, members).is_some());
    for members in ranks {
        let peers = Peers::new(sources, survey, &members);
        all.push((verdict(&peers)?, peers.run() as u64, members));
    }
    all.sort_by_key(|(verdict, run, members)| {
        // Single calls may end together by chance, unless one held the others up.
        let rows = &survey.members[members[0]].profile;
        let repeats = (verdict.meeting_points.iter()).any(|&row| rows.times(row).calls > 1);
        let is_waited_for = |it: &Behind| matches!(it.evidence, Evidence::Late { .. });
        let meets = repeats || verdict.behind.iter().any(is_waited_for);
        Reverse((meets, members.len(), *run))
    });
    let rank_of = |member: &usize| survey.members[*member].process.rank();
    let mut taken = BTreeSet::new();
    let mut groups = Vec::new();
    for (verdict, _, members) in all {
        let are_workers = members.iter().all(|it| taken.contains(&rank_of(it)));
        taken.extend(members.iter().map(rank_of));
        groups.push(Group {
            members,
            are_workers,
            verdict,
        });
    }
    for members in rest {
        let are_workers = members.iter().all(|it| taken.contains(&rank_of(it)));
        let verdict = match are_workers {
            true => Verdict::default(),
            false => verdict(&Peers::new(sources, survey, &members))?,
        };
        groups.push(Group {
            members,
            are_workers,
            verdict,
        });
    }
    // Beside a job, processes with no rank that meet nobody are its helpers.
    let meets = |group: &Group| !group.verdict.meeting_points.is_empty();
    let has_job = taken.len() > 1 || groups.iter().any(meets);
    for group in &mut groups {
        let has_rank = group.members.iter().any(|it| rank_of(it).is_some());
        group.are_workers |= has_job && !has_rank && !meets(group);
        if group.are_workers {
            group.verdict = Verdict::default();
        }
    }
    groups.sort_by_key(|group| group.are_workers);
    add_slow_workers(survey, &mut groups);
    Ok(groups)
}

fn verdict(peers: &Peers<'_>) -> Result<Verdict> {
    if peers.len() < 2 {
        return Ok(Verdict::default());
    }
    let mut verdict = cpu_time::judge(peers, verdict_by_wall_time(peers)?);
    cpu_time::split_losses(peers, &mut verdict);
    Ok(verdict)
}

fn verdict_by_wall_time(peers: &Peers<'_>) -> Result<Verdict> {
    if peers.profile(0).span.is_none() {
        return Ok(totals::judge(peers, &[]));
    }
    let meetings = meetings::find(peers)?;
    let Some(hang) = stuck::find(peers) else {
        return steady_verdict(peers, meetings);
    };
    // A long call may as well be work that the absent peers were spared.
    let meets = |it: &Meetings| it.rows.contains(&hang.row) || it.around.contains(&hang.row);
    let are_held = hang
        .absent
        .iter()
        .all(|it| it.place != Place::BetweenRanges);
    if hang.is_usual_call && (are_held || meetings.as_ref().is_some_and(meets)) {
        return Ok(Verdict {
            meeting_points: vec![hang.row],
            behind: hang.absent,
            ..Verdict::default()
        });
    }
    Ok(Doubt::Absent(hang.absent).into())
}

/// For peers that do not hang.
fn steady_verdict(peers: &Peers<'_>, meetings: Option<Meetings>) -> Result<Verdict> {
    let Some(meetings) = meetings else {
        return Ok(totals::judge(peers, &[]));
    };
    let (verdict, share_of_run) = lateness::judge(peers, &meetings)?;
    // They may meet only to begin with, and then go their own ways.
    let covers_run = share_of_run > if meetings.calls > 1 { 0.5 } else { 0.9 };
    if verdict.behind.is_empty() && verdict.doubt.is_none() && !covers_run {
        return Ok(Verdict {
            meeting_points: verdict.meeting_points,
            ..totals::judge(peers, &meetings.rows)
        });
    }
    Ok(verdict)
}

fn add_slow_workers(survey: &Survey, groups: &mut [Group]) {
    let (ranks, workers) = groups.split_at_mut(groups.partition_point(|it| !it.are_workers));
    for behind in ranks.iter_mut().flat_map(|it| &mut it.verdict.behind) {
        let Some(rank) = survey.members[behind.member].process.rank() else {
            continue;
        };
        let least = verdict::LEAST_SHARE * behind.lost.nanos as f64;
        let slow = |group: &Group| peers::slow_workers(survey, &group.members, rank, least);
        behind.workers = workers.iter().flat_map(slow).collect();
    }
}
