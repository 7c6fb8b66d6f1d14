//! The *meeting points* of peers: the ranges in which they wait for each other.

use anyhow::Result;

use super::calls::{Batching, Call, CallSink, OrderedCalls};
use super::convergence::{Least, Stay, Stays};
use super::group::Peers;
use super::rows::RowId;
use super::statistics::{largest, width};

const MOST_CANDIDATES: usize = 48;
const BATCHES: u64 = 64;
/// A shorter wait, as a share of the run, changes no verdict.
const LEAST_WAIT: f64 = 0.02;
/// Hosts' clocks differ if a barrier's ends lie so many times further apart than they vary. The ends of
/// work are never that steady.
const REFUTING: f64 = 500.0;
/// In nanoseconds. Each process reads the wall clock for itself, so even those of one host are a little apart.
const CLOCK_ERROR: f64 = 200_000.0;

pub(super) struct Meetings {
    /// The first is the one whose calls count as the steps.
    pub(super) rows: Vec<RowId>,
    /// How many calls of that one are paired, and the time before which they do not count.
    pub(super) calls: u64,
    pub(super) not_before: u64,
    /// For each peer, the end of the first of those.
    pub(super) first_ends: Vec<u64>,
    /// The rows that are open during most of it, on any thread.
    pub(super) around: Vec<RowId>,
    /// Whether the peers' clocks could be compared. If not, the wait of a gather's root may go unseen.
    pub(super) has_one_clock: bool,
    /// If they could: how far each is ahead.
    offsets: Option<Vec<f64>>,
    candidates: Vec<Candidate>,
}

impl Meetings {
    /// Whether the peer's `extra` time in the row may be from coming early, so that it only waits there.
    pub(super) fn may_wait(&self, peer: usize, row: RowId, extra: f64) -> bool {
        let candidate = self.candidates.iter().find(|it| it.row == row);
        candidate.is_some_and(|it| {
            let delay = |offsets| it.stays.end_delay(peer, offsets) * it.batching.per_batch as f64;
            it.stays.may_hold(peer)
                || (self.offsets.as_deref()).is_some_and(|it| delay(it) < extra / 4.0)
        })
    }
}

pub(super) fn find(peers: &Peers<'_>) -> Result<Option<Meetings>> {
    let rows = candidates(peers);
    // Jobs from a queue often end together, though none has waited.
    if rows.is_empty() || peers.take_turns() {
        return Ok(None);
    }
    let candidates = Candidates::read(peers, &rows, &vec![0; rows.len()])?;
    let latest_starts = Vec::from_iter(candidates.all.iter().map(Candidate::latest_first_start));
    if let Some(meetings) = candidates.meetings(peers) {
        return Ok(Some(meetings));
    }
    // Traces that begin in the middle of a job may begin at different calls.
    if latest_starts.iter().all(|&start| start == 0) {
        return Ok(None);
    }
    Ok(Candidates::read(peers, &rows, &latest_starts)?.meetings(peers))
}

/// The rows that all have and that take long enough. Those whose time differs most come first.
fn candidates(peers: &Peers<'_>) -> Vec<RowId> {
    let least = LEAST_WAIT * peers.run();
    let totals = |row| peers.profiles().map(move |it| it.times(row).total as f64);
    let rows = peers.profile(0).rows.keys().copied();
    let rows = rows.filter(|&row| peers.fewest_calls(row) > 0 && largest(totals(row)) > least);
    let mut rows = Vec::from_iter(rows.map(|row| (row, width(totals(row)))));
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    let most = rows.into_iter().take(MOST_CANDIDATES);
    most.map(|(row, _)| row).collect()
}

struct Candidate {
    row: RowId,
    batching: Batching,
    /// Each peer's first call.
    firsts: Vec<Option<Call>>,
    stays: Stays,
    /// The time in it, of all peers.
    total: f64,
    /// By candidate: how much of that was inside one of its calls.
    inside: Vec<f64>,
}

impl Candidate {
    /// 0 if all first calls overlap, or there are too few to leave one out.
    fn latest_first_start(&self) -> u64 {
        let firsts = self.firsts.iter().flatten();
        let latest = firsts.clone().map(|it| it.start).max().unwrap_or(0);
        let is_shifted = self.batching.skipped > 0 && firsts.into_iter().any(|it| it.end < latest);
        if is_shifted { latest } else { 0 }
    }

    fn least(&self, peers: &Peers<'_>, each: f64) -> Least {
        let sum = LEAST_WAIT * peers.run() / self.batching.per_batch as f64;
        let ordered = match peers.hosts {
            Some(1) => CLOCK_ERROR,
            _ => f64::INFINITY,
        };
        Least { each, sum, ordered }
    }

    fn waits(&self) -> f64 {
        self.stays.longest_waits() * self.batching.per_batch as f64
    }
}

struct Candidates {
    all: Vec<Candidate>,
}

impl Candidates {
    fn read(peers: &Peers<'_>, rows: &[RowId], not_before: &[u64]) -> Result<Self> {
        let batchings = (rows.iter().zip(not_before))
            .map(|(&row, &time)| Batching::new(peers.fewest_calls(row), BATCHES, time));
        let batchings = Vec::from_iter(batchings);
        let starts = peers.profiles().filter_map(|it| Some(it.span?.0));
        let origin = starts.min().unwrap_or(0);
        let batcher = || Batcher {
            batchings: &batchings,
            origin,
            latest_start: 0,
            rows: Vec::from_iter(batchings.iter().map(|it| RowCalls {
                sums: vec![Default::default(); it.batches()],
                inside: vec![0.0; rows.len()],
                ..RowCalls::default()
            })),
        };
        let mut by_peer =
            peers.read_again(|_| OrderedCalls::new(&peers.survey.rows, rows, batcher()))?;
        let all = rows.iter().enumerate().map(|(at, &row)| {
            let all = Vec::from_iter(by_peer.iter_mut().map(|it| std::mem::take(&mut it[at])));
            let is_even = |&batch: &usize| {
                let calls = all[0].sums[batch].1;
                calls > 0.0 && all.iter().all(|it| it.sums[batch].1 == calls)
            };
            let batches = (0..batchings[at].batches()).take_while(is_even).count();
            let mean = |&(sum, calls): &(Stay, f64)| Stay {
                start: sum.start / calls,
                end: sum.end / calls,
            };
            let means = |it: &RowCalls| it.sums[..batches].iter().map(mean).collect();
            let inside = |outer: usize| all.iter().map(|it| it.inside[outer]).sum();
            Candidate {
                row,
                batching: Batching {
                    calls: all.iter().map(|it| it.calls).min().unwrap_or(0),
                    ..batchings[at]
                },
                firsts: all.iter().map(|it| it.first).collect(),
                stays: Stays::new(all.iter().map(means).collect()),
                total: all.iter().map(|it| it.total).sum(),
                inside: (0..rows.len()).map(inside).collect(),
            }
        });
        Ok(Self { all: all.collect() })
    }

    /// How far each peer's clock is ahead, if that can be told, and whether that is by the clocks
    /// themselves.
    fn offsets(&self, peers: &Peers<'_>) -> Option<(Vec<f64>, bool)> {
        let none = vec![0.0; peers.len()];
        // The clocks of several hosts are believed if most peers agree by them. Two may by chance.
        let clocks_agree = self.all.iter().any(|it| {
            let least = it.least(peers, 0.0);
            match peers.hosts {
                Some(1) => {
                    it.stays.is_together(&none, least) || it.stays.waking(&none, least).is_some()
                }
                Some(_) if peers.len() == 2 => false,
                _ => it.stays.is_together_for_most(least),
            }
        });
        // The ends of a ring may be steady too, though a straggler's neighbours leave it late.
        let barriers =
            (self.all.iter()).filter(|it| it.stays.is_steady_for_most(it.least(peers, 0.0)));
        let barriers = barriers.map(|it| (it.stays.unsteadiness(), it.stays.offsets()));
        let steadiest = barriers.min_by(|a, b| a.0.total_cmp(&b.0));
        let is_refuted = steadiest.as_ref().is_some_and(|(unsteadiness, offsets)| {
            peers.hosts != Some(1) && width(offsets.iter().copied()) > REFUTING * unsteadiness
        });
        match clocks_agree && !is_refuted {
            true => Some((none, true)),
            false => steadiest.map(|(_, offsets)| (offsets, false)),
        }
    }

    /// The indexes of those in which the peers wait for each other, given their [`offsets`](Self::offsets).
    fn converging(&self, peers: &Peers<'_>, offsets: Option<&(Vec<f64>, bool)>) -> Vec<usize> {
        let all = 0..self.all.len();
        let Some(&(ref offsets, clocks_agree)) = offsets else {
            let is_steady = |it: &Candidate| it.stays.is_steady(it.least(peers, 0.0));
            return all.filter(|&at| is_steady(&self.all[at])).collect();
        };
        let wakings = (self.all.iter()).map(|it| it.stays.waking(offsets, it.least(peers, 0.0)));
        let wakings = Vec::from_iter(wakings);
        // Peers that woke apart and share a core fall into step again in whatever comes next.
        let scatter = 3.0 * largest(wakings.iter().flatten().copied());
        let converges = |&at: &usize| {
            let (stays, least) = (&self.all[at].stays, self.all[at].least(peers, scatter));
            wakings[at].is_some()
                || stays.is_together(offsets, least)
                || (stays.is_steady(least) && !(clocks_agree && stays.drives_apart()))
        };
        all.filter(converges).collect()
    }

    fn meetings(self, peers: &Peers<'_>) -> Option<Meetings> {
        let offsets = self.offsets(peers);
        let converging = self.converging(peers, offsets.as_ref());
        // A range around a meeting point is left together too, but it also holds work.
        let is_explained = |outer: usize| {
            let within = converging.iter().map(|&at| {
                let inner = &self.all[at];
                match inner.inside[outer] > self.all[outer].inside[at] {
                    true => inner.waits() * inner.inside[outer] / inner.total,
                    false => 0.0,
                }
            });
            2.0 * within.sum::<f64>() > self.all[outer].waits()
        };
        let innermost = converging.iter().filter(|&&at| !is_explained(at));
        let mut innermost = Vec::from_iter(innermost.map(|&at| &self.all[at]));
        // One that repeats has the steps. Of single ones, the last has the whole run before it.
        innermost.sort_by_cached_key(|it| match it.batching.skipped {
            0 => (false, peers.profile(0).times(it.row).last.0),
            _ => (true, it.waits() as u64),
        });
        innermost.reverse();
        let main = innermost.first()?;
        let around = self.all.iter().zip(&main.inside);
        let around = around.filter(|&(_, &inside)| 2.0 * inside > main.total);
        let first_ends = main.firsts.iter().map(|it| it.map_or(0, |it| it.end));
        let has_barrier =
            || (self.all.iter()).any(|it| it.stays.is_steady_for_all(it.least(peers, 0.0)));
        Some(Meetings {
            rows: innermost.iter().map(|it| it.row).collect(),
            has_one_clock: offsets.is_some()
                && (peers.hosts.is_none_or(|it| it == 1) || has_barrier()),
            calls: main.batching.calls,
            not_before: main.batching.not_before,
            first_ends: first_ends.collect(),
            around: around.map(|(it, _)| it.row).collect(),
            offsets: offsets.map(|(offsets, _)| offsets),
            candidates: self.all,
        })
    }
}

/// One peer's calls of one candidate.
#[derive(Default)]
struct RowCalls {
    calls: u64,
    first: Option<Call>,
    /// By batch: the sums of the starts and the ends, and how many there are.
    sums: Vec<(Stay, f64)>,
    total: f64,
    inside: Vec<f64>,
    latest_end: u64,
}

struct Batcher<'a> {
    batchings: &'a [Batching],
    /// What times count from, so that a float holds them well.
    origin: u64,
    latest_start: u64,
    rows: Vec<RowCalls>,
}

impl CallSink for Batcher<'_> {
    type Output = Vec<RowCalls>;

    fn take(&mut self, call: Call) {
        let batching = &self.batchings[call.row];
        if call.end < batching.not_before {
            return;
        }
        if call.start >= self.latest_start {
            self.latest_start = call.start;
            for outer in (0..self.rows.len()).filter(|&outer| outer != call.row) {
                let until = self.rows[outer].latest_end.min(call.end);
                self.rows[call.row].inside[outer] += until.saturating_sub(call.start) as f64;
            }
            self.rows[call.row].total += (call.end - call.start) as f64;
        }
        let row = &mut self.rows[call.row];
        row.latest_end = row.latest_end.max(call.end);
        row.first.get_or_insert(call);
        if let Some(batch) = batching.batch_of(row.calls) {
            let (sum, calls) = &mut row.sums[batch];
            sum.start += call.start.saturating_sub(self.origin) as f64;
            sum.end += call.end.saturating_sub(self.origin) as f64;
            *calls += 1.0;
        }
        row.calls += 1;
    }

    fn finish(self) -> Vec<RowCalls> {
        self.rows
    }
}
