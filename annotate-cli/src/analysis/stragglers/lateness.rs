//! Who comes late to the meeting points.
//!
//! A peer is *away* while it is in none of them. One that is away for longer than the others keeps
//! them waiting. That takes no common clock, and the root of a gather is not away while it waits.

use annotate_trace::summary::Length;
use anyhow::Result;

use super::calls::{Batching, Call, CallSink, OrderedCalls};
use super::group::Peers;
use super::meetings::Meetings;
use super::place;
use super::profile::{Profile, Tally};
use super::rows::Rows;
use super::statistics::{index_of_largest, largest, mean, median};
use super::verdict::{
    Behind, Doubt, Evidence, LEAST_SHARE, LEAST_SHARE_OF_FEW, Place, STALL, Verdict, Waits,
};
use crate::analysis::ranges::Range;

const BATCHES: u64 = 256;
/// From so many batches on, the noise can be measured.
const ENOUGH_BATCHES: usize = 8;
/// A loss must be so many standard deviations of a peer's time away. That is wide, since a busy
/// machine's delays have a long tail, and the worst of many peers is tested.
const DEVIATIONS: f64 = 6.0;
/// The same for how the peers' whole times differ.
const LASTING_DEVIATIONS: f64 = 3.5;

/// The verdict, and the share of the run that it covers.
pub(super) fn judge(peers: &Peers<'_>, meetings: &Meetings) -> Result<(Verdict, f64)> {
    let batching = Batching::new(meetings.calls, BATCHES, meetings.not_before);
    let all = read(peers, meetings, batching)?;
    let run = median(all.iter().map(|it| it.profile.run() * it.scale));
    let totals = Vec::from_iter(all.iter().map(|it| it.away.iter().sum::<f64>()));
    let usual_total = median(totals.iter().copied());
    let longest_wait = largest(all.iter().map(|it| it.waited));
    // Time for which nobody waited is not lost.
    let lost = |peer: usize| (totals[peer] - usual_total).min(longest_wait - all[peer].waited);
    let least = match batching.batches() < ENOUGH_BATCHES {
        true => STALL.max(LEAST_SHARE_OF_FEW * run),
        false => LEAST_SHARE * run,
    };
    let mut by_loss = Vec::from_iter(0..peers.len());
    by_loss.sort_by(|&a, &b| lost(b).total_cmp(&lost(a)));
    let late = &by_loss[..by_loss.partition_point(|&peer| lost(peer) > LEAST_SHARE * run)];
    let usual = (0..batching.batches()).map(|batch| median(all.iter().map(|it| it.away[batch])));
    let usual = Vec::from_iter(usual);
    let all_but = |worst: usize| Vec::from_iter(by_loss[worst..].iter().map(|&peer| &all[peer]));
    let noise_without = |worst: usize| least.max(noise(&all_but(worst), &usual, run));
    // The worst few are named if the least of them stands clear of the rest.
    let mut named = late.len();
    while named > 0 {
        let noise = noise_without(named);
        match late[..named].partition_point(|&peer| lost(peer) > noise) {
            clear if clear == named => break,
            clear => named = clear,
        }
    }
    let others = all_but(named);

    let profiles = Vec::from_iter(others.iter().map(|it| (&it.profile, it.scale)));
    let behind = late[..named].iter().map(|&peer| {
        let (own, lost) = (&all[peer], lost(peer));
        let profile = (&own.profile, own.scale);
        let place = place::find(profile, &profiles, lost, &meetings.rows, &meetings.around);
        let evidence = Evidence::Late {
            at: meetings.rows[0],
            calls: late_calls(own, &usual, batching),
            of: batching.calls - batching.skipped,
            per_batch: batching.per_batch,
            waited: own.waited as u64,
            peers_waited: longest_wait as u64,
        };
        let lost = Length {
            nanos: lost as u64,
            is_bound: false,
        };
        Behind::new(peers.members[peer], lost, place, evidence)
    });
    // One that waits in a meeting point that was not found seems to be away too.
    let works = |(peer, it): &(&usize, Behind)| match it.place {
        // Beside another that is behind, the time round a meeting point may well be such a wait.
        Place::In(row) if meetings.around.contains(&row) => named == 1,
        Place::In(row) => !meetings.may_wait(**peer, row, it.lost.nanos as f64),
        _ => true,
    };
    let (behind, waiting): (Vec<_>, Vec<_>) = late.iter().zip(behind).partition(works);
    let behind = Vec::from_iter(behind.into_iter().map(|(_, it)| it));
    // A root's wait may have gone unseen: without one clock, or if it waits just for a late starter or
    // for a straggler.
    let has_other_cause = behind.iter().any(|it| !peers.may_be_root(it));
    let is_at_start = |it: &Behind| {
        matches!(&it.evidence, Evidence::Late { calls, of, .. }
            if matches!(calls[..], [(1, last)] if 2 * last <= *of))
    };
    let (mut unsure, behind): (Vec<Behind>, Vec<Behind>) = behind.into_iter().partition(|it| {
        peers.may_be_root(it) && (!meetings.has_one_clock || has_other_cause || is_at_start(it))
    });
    unsure.extend(waiting.into_iter().map(|(_, it)| it));
    let doubt = late.first().filter(|_| behind.is_empty());
    let doubt = doubt.map(|&peer| match unsure.is_empty() {
        true => Doubt::Noise {
            member: peers.members[peer],
            lost: lost(peer) as u64,
            noise: noise_without(1).max(noise_without(late.len())) as u64,
        },
        false => Doubt::WorkOrWaiting(unsure),
    });
    let waiting_most = |sign: f64| {
        let peer = index_of_largest(all.len(), |peer| sign * all[peer].waited);
        (peers.members[peer], all[peer].waited as u64)
    };
    let verdict = Verdict {
        meeting_points: meetings.rows.clone(),
        behind,
        doubt,
        waits: Some(Waits {
            least: waiting_most(-1.0),
            most: waiting_most(1.0),
            run: run as u64,
        }),
    };
    Ok((verdict, run / peers.run()))
}

/// How much longer than `peers`, which are not late, another could be away by chance.
fn noise(peers: &[&Absences], usual: &[f64], run: f64) -> f64 {
    let batches = usual.len() as f64;
    let deviation = match usual.len() {
        ..2 => 0.0,
        // So few tell it poorly.
        count @ ..ENOUGH_BATCHES => (1.0 + 2.0 / count as f64) * deviation(peers, usual),
        _ => deviation(peers, usual),
    };
    let from_calls = deviation * batches.sqrt();
    // A busy machine also favours some for a whole run. Then the sums differ more than the calls explain.
    let totals = peers.iter().map(|it| it.away.iter().sum::<f64>());
    let (middle, freedom) = (mean(totals.clone()), (peers.len() as f64 - 1.0).max(1.0));
    let variance = totals.map(|it| (it - middle).powi(2)).sum::<f64>() / freedom;
    let lasting = (variance - 2.0 * from_calls.powi(2)).max(0.0).sqrt();
    // Few peers tell that poorly, so the margin widens, much as Student's t does. They may even be
    // favoured alike, and then only the unevenness of their calls shows how busy the machine is.
    let favour = LASTING_DEVIATIONS * (1.0 + 2.0 / freedom) * lasting;
    let unseen_favour = match peers.len() {
        count @ ..4 => ((1.0 + 2.0 / count as f64) * deviation * batches).min(run / 3.0),
        _ => 0.0,
    };
    largest([DEVIATIONS * from_calls, favour, unseen_favour])
}

/// The standard deviation of the time away in one batch, among those that are not late.
fn deviation(peers: &[&Absences], usual: &[f64]) -> f64 {
    let differences = peers.iter().flat_map(|it| it.away.iter().zip(usual));
    let among_them = mean(differences.map(|(own, usual)| (own - usual).powi(2))).sqrt();
    if peers.len() >= 3 {
        return among_them;
    }
    // So few set the median themselves, so each is also compared with its own earlier calls. A step
    // may have several unlike calls: the lag that fits best is its length.
    let at_lag = |lag: usize| {
        let pairs = (peers.iter()).flat_map(|it| it.away.iter().zip(&it.away[lag..]));
        let mut changes = Vec::from_iter(pairs.map(|(a, b)| (a - b).abs()));
        // The largest are what all do now and then, such as saving a checkpoint.
        changes.sort_by(f64::total_cmp);
        changes.truncate(changes.len() - changes.len() / 8);
        mean(changes)
    };
    let lags = 1..=(usual.len() / 4).clamp(1, 32);
    among_them.max(lags.map(at_lag).reduce(f64::min).unwrap_or(0.0))
}

/// The calls for which it is late by a third of a typical delay, which is the one that half of the
/// loss lies above.
fn late_calls(own: &Absences, usual: &[f64], batching: Batching) -> Vec<(u64, u64)> {
    let delays = (own.away.iter().zip(usual)).map(|(own, usual)| (own - usual).max(0.0));
    let mut sorted = Vec::from_iter(delays.clone());
    sorted.sort_by(f64::total_cmp);
    let mut rest = sorted.iter().sum::<f64>() / 2.0;
    let typical = sorted.into_iter().find(|delay| {
        rest -= delay;
        rest <= 0.0
    });
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for (batch, _) in (delays.enumerate()).filter(|it| 3.0 * it.1 > typical.unwrap_or(0.0)) {
        let (first, last) = batching.calls_of(batch);
        match runs.last_mut() {
            Some(run) if run.1 + 1 == first => run.1 = last,
            _ => runs.push((first, last)),
        }
    }
    runs
}

fn read(peers: &Peers<'_>, meetings: &Meetings, batching: Batching) -> Result<Vec<Absences>> {
    let is_even = |&row| {
        (peers.profiles()).all(|it| it.times(row).calls == peers.profile(0).times(row).calls)
    };
    let is_even = meetings.rows.iter().all(is_even);
    peers.read_again(|peer| {
        let profile = peers.profile(peer);
        let from = match batching.skipped {
            0 => profile.span.unwrap_or_default().0,
            _ => meetings.first_ends[peer],
        };
        let lasts = meetings.rows.iter().map(|&row| profile.times(row).last);
        let to = lasts.map(|(start, length)| start.saturating_add(length.nanos));
        let attendance = Attendance {
            rows: &peers.survey.rows,
            tally: Tally::within(from..=to.max().unwrap_or(from)),
            batching,
            is_even,
            steps: 0,
            latest_start: 0,
            present_until: from,
            away: vec![0.0; batching.batches()],
            waited: 0.0,
        };
        OrderedCalls::new(&peers.survey.rows, &meetings.rows, attendance)
    })
}

/// One peer, from its first meeting to its last.
struct Absences {
    /// By batch: its time away before those calls.
    away: Vec<f64>,
    /// Its time in the meeting points. Calls that overlap count once.
    waited: f64,
    profile: Profile,
    /// The share of its calls that the others have too.
    scale: f64,
}

struct Attendance<'a> {
    rows: &'a Rows,
    tally: Tally,
    batching: Batching,
    /// Whether all have the same calls, so that those after the last step can be compared too.
    is_even: bool,
    /// How many calls of the first meeting point have begun.
    steps: u64,
    latest_start: u64,
    present_until: u64,
    away: Vec<f64>,
    waited: f64,
}

impl CallSink for Attendance<'_> {
    type Output = Absences;

    fn add_range(&mut self, range: &Range) {
        self.tally.add(range);
    }

    fn take(&mut self, call: Call) {
        if call.end < self.batching.not_before {
            return;
        }
        let step = match self.is_even {
            true => self.steps.min(self.batching.calls - 1),
            false => self.steps,
        };
        self.steps += u64::from(call.row == 0);
        let Some(batch) = self.batching.batch_of(step) else {
            return;
        };
        if call.start < self.latest_start {
            // It comes too late to be put in order, and its time has been counted as away.
            let length = (call.end - call.start) as f64;
            self.away[batch] -= length;
            self.waited += length;
            return;
        }
        self.latest_start = call.start;
        self.away[batch] += call.start.saturating_sub(self.present_until) as f64;
        self.waited += (call.end).saturating_sub(call.start.max(self.present_until)) as f64;
        self.present_until = self.present_until.max(call.end);
    }

    fn finish(self) -> Absences {
        let (mut profile, rows) = self.tally.finish();
        let rows = rows.into_iter();
        profile.set_rows(rows.filter_map(|(key, times)| Some((self.rows.id(&key)?, times))));
        let Batching { calls, skipped, .. } = self.batching;
        Absences {
            away: self.away,
            waited: self.waited,
            profile,
            scale: (calls - skipped) as f64 / (self.steps.max(calls) - skipped) as f64,
        }
    }
}
