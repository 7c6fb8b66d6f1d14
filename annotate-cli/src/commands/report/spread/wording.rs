//! Verdicts and their evidence, in sentences.

use super::names::Names;
use crate::analysis::stragglers::{Behind, Doubt, Evidence, Group, Place, Survey};
use crate::present::{count, some_of, time};

/// So many of those that are behind get their evidence.
const MOST_EXPLAINED: usize = 5;

/// The headline, and the lines of evidence. `behind` has the worst first.
pub(super) fn verdict(
    names: &Names<'_>,
    groups: &[Group],
    behind: &[(&Group, &Behind)],
) -> (String, Vec<String>) {
    let compared = groups
        .iter()
        .filter(|it| !it.are_workers && it.members.len() > 1);
    let mut unnamed = Vec::from_iter(compared.filter(|it| it.verdict.behind.is_empty()));
    unnamed.sort_by_key(|it| it.verdict.doubt.is_none());
    let mut lines = Vec::new();
    for (group, one) in behind.iter().take(MOST_EXPLAINED) {
        let (name, loss) = (names.member(one.member), loss(names, one));
        lines.push(match lines.is_empty() {
            true => format!("Of {}, {name} is behind: {loss}.", names.size_of(group)),
            false => format!("Also behind is {name}: {loss}."),
        });
        lines.push(evidence(names, one));
        if let Some(how) =
            manner(one).filter(|_| !matches!(one.evidence, Evidence::Computes { .. }))
        {
            lines.push(format!("The loss is spent {how}."));
        }
        if !one.workers.is_empty() {
            let workers = Vec::from_iter(one.workers.iter().map(|&it| names.member(it)));
            lines.push(format!(
                "Slower than the other ranks' workers: {}.",
                some_of(&workers)
            ));
        }
    }
    if let Some(more) = behind.get(MOST_EXPLAINED..).filter(|it| !it.is_empty()) {
        let more = Vec::from_iter(more.iter().map(|(_, it)| names.member(it.member)));
        lines.push(format!("Also behind: {}.", some_of(&more)));
    }
    lines.extend(unnamed.iter().flat_map(|it| nobody(names, it)));
    // After a kill, nothing may show for how long the others had waited.
    let members = unnamed.iter().flat_map(|it| &it.members);
    let mut rows = members.flat_map(|&at| names.survey.members[at].profile.rows.values());
    if rows.any(|it| it.is_bound) {
        lines.push(
            "Some calls were not seen to end. If the job hung, `stacks` shows where.".to_owned(),
        );
    }
    if !lines.is_empty() {
        return (lines.remove(0), lines);
    }
    let headline = match names.survey.members.len() {
        0 => "No ranges were recorded.".to_owned(),
        1 => "There is only one process.".to_owned(),
        all => format!("Of {all} processes, none has a peer to be compared with, workers aside."),
    };
    (headline, lines)
}

fn place(names: &Names<'_>, place: Place) -> String {
    match place {
        Place::In(row) => format!("in {}", names.row(row)),
        Place::Several(row) => format!("in several ranges, most in {}", names.row(row)),
        Place::BetweenRanges => "between ranges".to_owned(),
    }
}

fn loss(names: &Names<'_>, behind: &Behind) -> String {
    let (lost, place) = (behind.lost, place(names, behind.place));
    match behind.evidence {
        Evidence::Absent { .. } => format!("it stopped {place}, and has lost {lost}"),
        _ => format!("it loses {lost} {place}"),
    }
}

/// Whether its loss is on a processor.
fn manner(behind: &Behind) -> Option<String> {
    let percent = 100.0 * behind.computing? as f64 / behind.lost.nanos.max(1) as f64;
    Some(match percent {
        ..=10.0 => "waiting".to_owned(),
        90.0.. => "computing".to_owned(),
        _ => format!(
            "{percent:.0}% computing and {:.0}% waiting",
            100.0 - percent
        ),
    })
}

fn evidence(names: &Names<'_>, behind: &Behind) -> String {
    match behind.evidence {
        Evidence::Late {
            at,
            ref calls,
            of,
            per_batch,
            waited,
            peers_waited,
        } => format!(
            "It comes late to {} {}. It spends {} at meeting points, and its peers up to {}.",
            names.row(at),
            which_calls(calls, of, per_batch),
            time(waited),
            time(peers_waited),
        ),
        Evidence::Absent { from, call } => format!(
            "It never began call {call} of {}, which its peers have been in for that long.",
            names.row(from)
        ),
        Evidence::Computes {
            waited,
            peers_waited,
        } => format!(
            "That is by CPU time: it computes that much longer there, and waits for {}, while its peers wait for {}. Spinning would look the same.",
            time(waited),
            time(peers_waited),
        ),
        Evidence::EndsLate { usual } => format!(
            "It runs that much longer than the median of its peers, which is done after {}.",
            time(usual)
        ),
        Evidence::Totals {
            peers_in: Some(row),
        } => format!(
            "That is by sums alone: most of its peers are alike, and spend the time in {} instead.",
            names.row(row)
        ),
        Evidence::Totals { peers_in: None } => {
            "That is by sums alone: most of its peers are alike, and take that much less there."
                .to_owned()
        }
    }
}

fn which_calls(runs: &[(u64, u64)], of: u64, per_batch: u64) -> String {
    const MOST_RUNS: usize = 8;
    let late: u64 = runs.iter().map(|(first, last)| last - first + 1).sum();
    let list = runs
        .iter()
        .take(MOST_RUNS)
        .map(|&(first, last)| match first == last {
            true => first.to_string(),
            false => format!("{first} to {last}"),
        });
    let more = (runs.len() > MOST_RUNS).then(|| "…".to_owned());
    let list = Vec::from_iter(list.chain(more)).join(", ");
    match per_batch {
        _ if of == 1 => "in the one call compared".to_owned(),
        1 if late == of => format!("in all {of} calls compared"),
        1 => format!("in {late} of {of} calls: {list}"),
        _ if late == of => format!("throughout {of} calls"),
        _ => format!("within calls {list}, of {of} that were added up {per_batch} at a time"),
    }
}

/// Two sentences on a group in which nobody is named.
fn nobody(names: &Names<'_>, group: &Group) -> [String; 2] {
    let all = names.size_of(group);
    let cannot_tell = format!("Of {all}, it cannot be told whether one is behind.");
    let is_saved = names.survey.members[group.members[0]]
        .profile
        .span
        .is_none();
    let points = &group.verdict.meeting_points;
    let points = Vec::from_iter(points.iter().map(|&row| names.row(row)));
    match &group.verdict.doubt {
        Some(Doubt::Noise { member, lost, noise }) => [
            cannot_tell,
            format!(
                "They wait {} for {}, but chance could make that {}. More steps, or a quieter machine, may settle it.",
                time(*lost),
                names.member(*member),
                time(*noise),
            ),
        ],
        Some(Doubt::Absent(absent)) => {
            let who = Vec::from_iter(absent.iter().map(|it| names.member(it.member)));
            let call = match absent[0].evidence {
                Evidence::Absent { from, call } => format!("call {call} of {}", names.row(from)),
                _ => "a call".to_owned(),
            };
            [
                cannot_tell,
                format!(
                    "Some never began {call}, which the others were in for {}: {}. Nothing shows whether that call waits for them, or is slow itself. If the job hung, `stacks` shows where.",
                    absent[0].lost,
                    some_of(&who)
                ),
            ]
        }
        Some(Doubt::Computes(it)) => [
            cannot_tell,
            format!(
                "By CPU time, {} computes {} longer {}, while its peers wait. They may wait for it, or it may spin, or all may wait for something else. A range of its own for the collective would show which.",
                names.member(it.member),
                it.lost,
                place(names, it.place),
            ),
        ],
        Some(Doubt::Partial { member }) => [
            cannot_tell,
            format!(
                "Most of the peers of {} have less time, but their files lack some of their calls.",
                names.member(*member)
            ),
        ],
        Some(Doubt::WorkOrWaiting(odd)) => {
            let odd = odd.iter().map(|it| {
                let (name, extra) = (names.member(it.member), time(it.lost.nanos));
                let how = manner(it).map(|how| format!(" ({how})")).unwrap_or_default();
                format!("{name} spends {extra} more {}{how}", place(names, it.place))
            });
            let lack = match is_saved {
                true => "Traces would show which",
                false => "No meeting point was found that shows which",
            };
            let odd = some_of(&Vec::from_iter(odd));
            [cannot_tell, format!("By work or by waiting, {odd}. {lack}.")]
        }
        None if is_saved => [
            format!("Of {all}, none stands out in its summary."),
            "Only traces show who comes late, or loses time between ranges.".to_owned(),
        ],
        None if points.is_empty() => [
            format!("Of {all}, none is seen to be behind."),
            "No range was found in which they wait for each other, and none ends well after the rest.".to_owned(),
        ],
        None => {
            let waits = group.verdict.waits.as_ref();
            let headline = match waits.filter(|it| it.are_uneven()) {
                Some(it) => format!(
                    "Of {all}, none is behind the median, but {} waits {} longer than {}.",
                    names.member(it.most.0),
                    time(it.most.1 - it.least.1),
                    names.member(it.least.0),
                ),
                None => format!("Of {all}, none is seen to be behind."),
            };
            let spent = waits.map_or(String::new(), |it| {
                let [least, most, run] = [it.least.1, it.most.1, it.run].map(time);
                format!(" Each spends {least} to {most} there, of {run}.")
            });
            let evidence = format!(
                "They meet in {}, and none is late by a tenth of the run.{spent} Inside a meeting point, only longer computing would show.",
                some_of(&points)
            );
            [headline, evidence]
        }
    }
}

pub(super) fn busy_shares(survey: &Survey) -> String {
    let shares = survey
        .members
        .iter()
        .map(|it| 100.0 * it.profile.busy_share());
    let (Some(least), Some(most)) = (shares.clone().reduce(f64::min), shares.reduce(f64::max))
    else {
        return "No range is on a thread.".to_owned();
    };
    let share = match [least, most].map(|it| format!("{it:.0}%")) {
        [least, most] if least == most => most,
        [least, most] => format!("{least} to {most}"),
    };
    format!(
        "{}, in ranges for {share} of the time.",
        count(survey.members.len(), "thread")
    )
}
