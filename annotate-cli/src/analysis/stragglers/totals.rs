//! What can be told with no meeting point: from when the peers end, or from their sums alone.
//!
//! Time in a range may be work or waiting. So if several stand out in different places, one may be
//! waiting for another, and nobody is named.

use annotate_trace::summary::Length;

use super::group::Peers;
use super::peers::{Spread, spreads};
use super::place;
use super::profile::Profile;
use super::rows::RowId;
use super::statistics::{median, width};
use super::verdict::{
    Behind, Doubt, Evidence, LEAST_SHARE, LEAST_SHARE_OF_FEW, Place, STALL, Verdict,
};

/// One stands out by so many times the width of the others' range.
pub(super) const WIDTHS: f64 = 3.0;

/// `waiting` are rows that are known to be no work.
pub(super) fn judge(peers: &Peers<'_>, waiting: &[RowId]) -> Verdict {
    let (mut behind, mut is_sure) = late_enders(peers, waiting);
    if behind.is_empty() {
        (behind, is_sure) = by_sums(peers, waiting, WIDTHS);
    }
    if behind.is_empty() {
        (behind, _) = by_sums(peers, waiting, 0.0);
        is_sure = behind.is_empty();
    }
    behind.sort_by_key(|it| u64::MAX - it.lost.nanos);
    let is_partial = |member: &usize| {
        peers.survey.members[*member].is_partial && behind.iter().all(|it| it.member != *member)
    };
    if let Some(&Behind { member, .. }) = behind.first()
        && 2 * peers.members.iter().filter(|it| is_partial(it)).count() >= peers.len()
    {
        return Doubt::Partial { member }.into();
    }
    is_sure &= !behind.iter().any(|it| peers.may_be_root(it));
    if is_sure && behind.iter().all(|it| it.place == behind[0].place) {
        return Verdict {
            behind,
            ..Verdict::default()
        };
    }
    Doubt::WorkOrWaiting(behind).into()
}

/// The peers whose value exceeds the median by `least`, and by `widths` times what the others differ.
pub(super) fn outliers(values: &[f64], least: f64, widths: f64) -> Vec<(usize, f64)> {
    let usual = median(values.iter().copied());
    let others = values.iter().copied().filter(|it| it - usual <= least);
    let least = least.max(widths * width(others)).max(STALL);
    let excesses = values.iter().map(|it| it - usual).enumerate();
    excesses.filter(|&(_, excess)| excess > least).collect()
}

fn behind(peers: &Peers<'_>, peer: usize, lost: f64, place: Place, evidence: Evidence) -> Behind {
    let times = place.row().map(|row| peers.profile(peer).times(row));
    let lost = Length {
        nanos: lost as u64,
        is_bound: times.is_some_and(|it| it.is_bound),
    };
    Behind::new(peers.members[peer], lost, place, evidence)
}

/// Those that run far longer than their peers, and whether their ends show that they did not just wait.
fn late_enders(peers: &Peers<'_>, waiting: &[RowId]) -> (Vec<Behind>, bool) {
    let ends = peers.profiles().map(|it| Some(it.span?.1 as f64));
    let Some(ends) = ends.collect::<Option<Vec<f64>>>() else {
        return (Vec::new(), true);
    };
    let lengths = Vec::from_iter(peers.profiles().map(|it| it.length() as f64));
    let (usual, usual_end) = (median(lengths.clone()), median(ends.clone()));
    // One other peer says nothing of how much peers differ.
    let share = LEAST_SHARE_OF_FEW * if peers.len() == 2 { 2.0 } else { 1.0 };
    let profiles = Vec::from_iter(peers.profiles().map(|it| (it, 1.0)));
    let long = outliers(&lengths, share * usual, WIDTHS).into_iter();
    let long = long.map(|(peer, lost)| {
        let place = place::find(profiles[peer], &profiles, lost, waiting, &[]);
        // One that began early may have waited for the others, in its first call. Then it ends with them.
        let later = ends[peer] - usual_end;
        let repeats = place.row().is_some_and(|row| {
            let after_first = |it: &Profile| (it.times(row).total - it.times(row).first) as f64;
            2.0 * (after_first(peers.profile(peer)) - median(peers.profiles().map(after_first)))
                > lost
        });
        let ends_late = match (repeats, peers.hosts) {
            (true, _) => 2.0 * later.abs() > lost,
            (false, Some(1)) => 2.0 * later > lost,
            // Several clocks are believed only if by them it began with the others.
            (false, _) => 2.0 * (later - lost).abs() < lost,
        };
        let evidence = Evidence::EndsLate {
            usual: usual as u64,
        };
        (behind(peers, peer, lost, place, evidence), ends_late)
    });
    let long = Vec::from_iter(long);
    // In a queue the slowest may end early just because it began first, so its end does not clear it.
    let longest = long.iter().max_by_key(|it| it.0.lost.nanos);
    let is_sure = !peers.take_turns() || longest.is_none_or(|it| it.1);
    let kept = long.into_iter().filter(|it| it.1 || !is_sure);
    (kept.map(|it| it.0).collect(), is_sure)
}

/// Those with far more self time in one row than their peers, and whether most peers show that.
fn by_sums(peers: &Peers<'_>, waiting: &[RowId], widths: f64) -> (Vec<Behind>, bool) {
    let (least, least_to_name) = (LEAST_SHARE * peers.run(), LEAST_SHARE_OF_FEW * peers.run());
    let mut spreads = spreads(peers.survey, peers.members);
    spreads.retain(|it| !waiting.contains(&it.row));
    let self_time = |profile: &Profile, row| profile.times(row).self_time as f64;
    // The row in which the median spends most more than this one, if that is half of `lost`.
    let peers_in = |profile: &Profile, lost: f64| -> Option<RowId> {
        let lack = |it: &Spread| it.median.nanos as f64 - self_time(profile, it.row);
        let most = spreads.iter().max_by(|a, b| lack(a).total_cmp(&lack(b)))?;
        (2.0 * lack(most) > lost).then_some(most.row)
    };
    let has_trace = peers.profile(0).span.is_some();
    let mut all: Vec<Behind> = Vec::new();
    let mut is_odd = vec![false; peers.len()];
    let wide = |it: &&Spread| (it.worst.nanos - it.median.nanos) as f64 > least;
    for Spread { row, .. } in spreads.iter().take_while(wide) {
        let times = Vec::from_iter(peers.profiles().map(|it| self_time(it, *row)));
        for (peer, lost) in outliers(&times, least, widths) {
            if !std::mem::replace(&mut is_odd[peer], true) {
                let peers_in = peers_in(peers.profile(peer), lost);
                let evidence = Evidence::Totals { peers_in };
                all.push(behind(peers, peer, lost, Place::In(*row), evidence));
            }
        }
    }
    // A trace has shown that it does not end late, so the others must have spent the time too.
    let is_shown = |it: &Behind| {
        it.lost.nanos as f64 > least_to_name
            && (!has_trace || matches!(it.evidence, Evidence::Totals { peers_in: Some(_) }))
    };
    // One that waits less than the rest, with no range to show for it, may be the cause.
    let is_hidden =
        |peer: usize| !is_odd[peer] && peers_in(peers.profile(peer), least_to_name).is_some();
    let is_sure = all.is_empty()
        || (2 * all.len() < peers.len()
            && all.iter().all(is_shown)
            && !(0..peers.len()).any(is_hidden));
    (all, is_sure)
}
