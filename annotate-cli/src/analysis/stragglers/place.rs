//! Where a process lost the time.

use super::profile::{Profile, Times};
use super::rows::RowId;
use super::statistics::median;
use super::verdict::Place;

/// A profile, and the factor that makes its times comparable to the others'.
pub(super) type Scaled<'a> = (&'a Profile, f64);

/// By how much `own` exceeds the median of `peers`.
fn excess(own: Scaled<'_>, peers: &[Scaled<'_>], of: impl Fn(&Profile) -> u64) -> f64 {
    let time = |&(profile, scale): &Scaled<'_>| of(profile) as f64 * scale;
    time(&own) - median(peers.iter().map(time))
}

/// `meeting_points` are never the place. `around` are the rows that are open during them.
pub(super) fn find(
    own: Scaled<'_>,
    peers: &[Scaled<'_>],
    lost: f64,
    meeting_points: &[RowId],
    around: &[RowId],
) -> Place {
    // A median takes time for each peer, so a few dozen of them stand for all.
    let peers = Vec::from_iter(peers.iter().copied().step_by(peers.len() / 64 + 1));
    let excesses = |of: fn(Times) -> u64| {
        let rows = (own.0.rows.keys()).filter(|row| !meeting_points.contains(row));
        Vec::from_iter(rows.map(|&row| (row, excess(own, &peers, |it| of(it.times(row))))))
    };
    let is_enough = |time: f64| 2.0 * time >= lost;
    let (in_itself, in_all) = (excesses(|it| it.self_time), excesses(|it| it.total));
    // Another thread may be slow by far more, without being what the others wait for.
    let enough = in_itself.iter().filter(|it| is_enough(it.1));
    if let Some(&(row, _)) = enough.min_by_key(|it| (it.1 - lost).abs() as u64) {
        return Place::In(row);
    }
    let innermost = |rows: &mut dyn Iterator<Item = RowId>| {
        rows.min_by_key(|&row| own.0.times(row).total)
            .map(Place::In)
    };
    if let Some(place) = innermost(&mut in_all.iter().filter(|it| is_enough(it.1)).map(|it| it.0)) {
        return place;
    }
    let outside = |it: &Profile| it.length().saturating_sub(it.in_ranges);
    if is_enough(excess(own, &peers, outside)) {
        return Place::BetweenRanges;
    }
    let most = in_itself.iter().max_by(|a, b| a.1.total_cmp(&b.1));
    if let Some(&(row, _)) = most
        && is_enough(in_itself.iter().map(|it| it.1.max(0.0)).sum())
    {
        return Place::Several(row);
    }
    // With the collective on a thread of its own, one range can hold both the loss and the peers' wait.
    let holds_it = |row: &RowId| is_enough(own.0.times(*row).self_time as f64 * own.1);
    innermost(&mut around.iter().copied().filter(holds_it)).unwrap_or(Place::BetweenRanges)
}
