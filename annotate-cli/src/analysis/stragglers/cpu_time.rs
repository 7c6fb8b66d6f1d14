//! What CPU time adds to a verdict. A peer that spins while it waits seems to compute, so CPU time
//! names one only against a majority that sleeps.

use annotate_trace::summary::Length;

use super::group::Peers;
use super::rows::RowId;
use super::statistics::median;
use super::totals::{WIDTHS, outliers};
use super::verdict::{Behind, Doubt, Evidence, LEAST_SHARE, LEAST_SHARE_OF_FEW, Place, Verdict};

/// A range that holds both the work and the collective takes all peers equally long. But one computes
/// in it for as long as the others wait.
pub(super) fn judge(peers: &Peers<'_>, verdict: Verdict) -> Verdict {
    if !verdict.behind.is_empty() || verdict.doubt.is_some() {
        return verdict;
    }
    let rows = peers.profile(0).rows.keys();
    let found = rows.map(|&row| computing_longer(peers, row));
    let Some(behind) = found.max_by_key(|it| it.first().map(|it| it.lost.nanos)) else {
        return verdict;
    };
    // One that has time to spare keeps nobody waiting, as when all sleep until a timer's next tick.
    let is_waited_for = |it: &Behind| {
        it.place
            .row()
            .is_some_and(|row| verdict.meeting_points.contains(&row))
            || matches!(it.evidence, Evidence::Computes { waited, .. } if 2 * waited < it.lost.nanos)
    };
    match behind.is_empty() {
        true => verdict,
        false if 2 * behind.len() < peers.len() && behind.iter().all(is_waited_for) => {
            Verdict { behind, ..verdict }
        }
        false => Verdict {
            doubt: behind.into_iter().next().map(Doubt::Computes),
            ..verdict
        },
    }
}

/// Those that compute in the row while the median peer waits there. The worst is first.
fn computing_longer(peers: &Peers<'_>, row: RowId) -> Vec<Behind> {
    let Some(cpu) = self_cpu_times(peers, row).filter(|_| peers.fewest_calls(row) > 0) else {
        return Vec::new();
    };
    let waited = |peer: usize| peers.profile(peer).times(row).self_time as f64 - cpu[peer];
    let share = if peers.len() > 2 {
        LEAST_SHARE
    } else {
        LEAST_SHARE_OF_FEW
    };
    let mut longer = outliers(&cpu, share * peers.run(), WIDTHS);
    if longer.is_empty() {
        return Vec::new();
    }
    let others = (0..peers.len()).filter(|&peer| longer.iter().all(|it| it.0 != peer));
    let peers_waited = median(others.map(waited));
    longer.retain(|&(peer, lost)| peers_waited - waited(peer) > lost / 2.0);
    longer.sort_by(|a, b| b.1.total_cmp(&a.1));
    let behind = longer.into_iter().map(|(peer, lost)| {
        let evidence = Evidence::Computes {
            waited: waited(peer) as u64,
            peers_waited: peers_waited as u64,
        };
        let lost = Length {
            nanos: lost as u64,
            is_bound: false,
        };
        Behind::new(peers.members[peer], lost, Place::In(row), evidence)
    });
    behind.collect()
}

/// Fills in [`Behind::computing`] for all that the verdict mentions.
pub(super) fn split_losses(peers: &Peers<'_>, verdict: &mut Verdict) {
    let doubted = match &mut verdict.doubt {
        Some(Doubt::WorkOrWaiting(doubted)) => &mut doubted[..],
        _ => &mut [],
    };
    for behind in verdict.behind.iter_mut().chain(doubted) {
        behind.computing = computing_in_loss(peers, behind);
    }
}

fn computing_in_loss(peers: &Peers<'_>, behind: &Behind) -> Option<u64> {
    let (Place::In(row), lost) = (behind.place, behind.lost.nanos as f64) else {
        return None;
    };
    let peer = peers.members.iter().position(|&it| it == behind.member)?;
    let excess = |times: &[f64]| times[peer] - median(times.iter().copied());
    let cpu = excess(&self_cpu_times(peers, row)?);
    let time = match behind.evidence {
        Evidence::Computes { .. } => lost,
        _ => excess(&Vec::from_iter(
            peers.profiles().map(|it| it.times(row).self_time as f64),
        )),
    };
    // The loss may be in the row's children.
    (2.0 * time > lost).then(|| (lost * (cpu / time).clamp(0.0, 1.0)) as u64)
}

/// By peer, if all were measured.
fn self_cpu_times(peers: &Peers<'_>, row: RowId) -> Option<Vec<f64>> {
    peers
        .profiles()
        .map(|it| Some(it.times(row).self_cpu()? as f64))
        .collect()
}
