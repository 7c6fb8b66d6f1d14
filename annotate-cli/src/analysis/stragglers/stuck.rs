//! Who never comes to the call in which the others hang.

use annotate_trace::summary::Length;

use super::group::Peers;
use super::profile::Profile;
use super::rows::RowId;
use super::verdict::{Behind, Evidence, LEAST_SHARE, Place};

/// A call hangs if it takes as long as so many of the steps before it. A trace that merely stops in
/// the middle of a step has no such call.
const STEPS: f64 = 10.0;
/// With fewer calls before it, a range may be one that not all peers run. Then most must be in it, for
/// longer than all that came before.
const EARLIER_CALLS: u64 = 2;

/// Some peers never began a call in which the others have been for long.
pub(super) struct Hang {
    pub(super) row: RowId,
    /// Whether all have called the row before.
    pub(super) is_usual_call: bool,
    /// Those that never began it, should the others be waiting for them.
    pub(super) absent: Vec<Behind>,
}

pub(super) fn find(peers: &Peers<'_>) -> Option<Hang> {
    let run = peers.run();
    // A peer that waits for long is among those that run longest.
    let longest = peers.profiles().max_by_key(|it| it.length())?;
    let rows = peers.profile(0).rows.keys().chain(longest.rows.keys());
    let hangs = rows.filter_map(|&row| Some((row, hang(peers, row, run)?)));
    let is_new = |row| peers.fewest_calls(row) < EARLIER_CALLS;
    let (row, wait) = hangs.min_by_key(|&(row, wait)| (is_new(row), wait.nanos))?;
    let call = peers.fewest_calls(row);
    let absent = (0..peers.len()).filter(|&peer| peers.profile(peer).times(row).calls == call);
    let behind = absent.map(|peer| {
        let lost = Length {
            is_bound: true,
            ..wait
        };
        let place = last_place(peers.profile(peer), row, wait);
        Behind::new(
            peers.members[peer],
            lost,
            place,
            Evidence::Absent { from: row, call },
        )
    });
    Some(Hang {
        row,
        is_usual_call: !is_new(row),
        absent: behind.collect(),
    })
}

/// The shortest wait, if half of the peers or more hang in one call of `row` that the rest never began.
fn hang(peers: &Peers<'_>, row: RowId, run: f64) -> Option<Length> {
    let earlier = peers.fewest_calls(row);
    let ahead = Vec::from_iter(peers.profiles().filter(|it| it.times(row).calls > earlier));
    let hangs = |profile: &&Profile| {
        let times = profile.times(row);
        let (start, length) = (times.last.0, times.last.1.nanos as f64);
        let before = start.saturating_sub(profile.span.unwrap_or_default().0) as f64;
        let step = before
            / if earlier < EARLIER_CALLS {
                STEPS
            } else {
                earlier as f64
            };
        times.calls == earlier + 1 && length > (STEPS * step).max(LEAST_SHARE * run)
    };
    let is_hang = 2 * ahead.len() >= peers.len() + usize::from(earlier < EARLIER_CALLS);
    let waits = ahead.iter().map(|it| it.times(row).last.1);
    let shortest = waits.min_by_key(|it| it.nanos)?;
    (is_hang && ahead.iter().all(hangs)).then_some(shortest)
}

/// The innermost range that it never left, or left only after most of the wait.
fn last_place(profile: &Profile, meeting_point: RowId, wait: Length) -> Place {
    let (last_met, _) = profile.times(meeting_point).last;
    let open = profile.rows.iter().filter(|(_, times)| {
        let (start, length) = times.last;
        let is_long = length.nanos > wait.nanos / 2;
        length.is_bound || (is_long && start.saturating_add(length.nanos) > last_met)
    });
    let innermost = open.max_by_key(|(_, times)| (times.last.0, u64::MAX - times.total));
    innermost.map_or(Place::BetweenRanges, |(&row, _)| Place::In(row))
}
