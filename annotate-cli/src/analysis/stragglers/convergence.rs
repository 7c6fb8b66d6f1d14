//! Whether peers leave a range together, though they entered it apart.
//!
//! The k-th calls of two peers are compared, for any of three signs:
//! - *Together:* on one clock, their ends coincide.
//! - *Held:* on one clock, the later one is through at once, and the earlier never leaves before it
//!   has come. That still shows on a busy machine, where one that waits is slow to wake.
//! - *Steady:* whatever the clocks, the difference of their ends changes little from call to call,
//!   and that of their starts much.

use super::statistics::{index_of_largest, largest, median, width};

/// Ends are together, or steady, if they differ so many times less than the starts.
const CLOSER: f64 = 3.0;
/// A call is through at once if it is so many times shorter than the other's lead.
const AT_ONCE: f64 = 10.0;
/// With fewer calls, steadiness would be chance.
const STEADY_FROM: usize = 5;
/// The same, for one pair among many.
const ONE_PAIR_FROM: usize = 12;

/// The mean start and end of a batch of one peer's calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Stay {
    pub(super) start: f64,
    pub(super) end: f64,
}

/// The least differences between two peers that count.
#[derive(Clone, Copy)]
pub(super) struct Least {
    /// In one batch.
    pub(super) each: f64,
    /// Added up over the batches.
    pub(super) sum: f64,
    /// Events that are closer may be in either order, for all that the clocks can tell.
    pub(super) ordered: f64,
}

/// By how much one peer starts and ends later than another, in one batch.
struct Difference {
    start: f64,
    end: f64,
    /// How long the other stays.
    others_stay: f64,
}

impl Difference {
    /// Whether one had left when the other came, as in a pipeline. A short call just after a long one
    /// ends near it, though neither has waited.
    fn is_in_turn(&self, least: Least) -> bool {
        let overlap = (self.others_stay - self.start).min(self.others_stay + self.end);
        overlap <= 0.0 && self.end.abs() > least.ordered
    }
}

struct Differences(Vec<Difference>);

impl Differences {
    /// How much the starts, and the ends, change from batch to batch. A clock's drift adds little.
    fn changes(&self) -> (f64, f64) {
        let sum = |of: fn(&Difference) -> f64| {
            let pairs = self.0.windows(2);
            pairs.map(|it| (of(&it[1]) - of(&it[0])).abs()).sum()
        };
        (sum(|it| it.start), sum(|it| it.end))
    }

    fn has_steady_ends(&self, least: f64) -> bool {
        let (starts, ends) = self.changes();
        let batches = self.0.len();
        batches >= STEADY_FROM && starts > (CLOSER * ends).max(least * batches as f64)
    }

    /// If the one is held until the other comes: how long it then takes to wake, on average.
    fn waking(&self, least: f64) -> Option<f64> {
        let (mut held, mut left_before, mut waking) = (0.0, 0.0, 0.0);
        for it in &self.0 {
            let lead = (-it.start).max(0.0);
            // The clocks may be a little apart.
            if it.end + it.others_stay < -lead / 20.0 {
                left_before += lead;
            } else if lead > AT_ONCE * it.others_stay {
                held += lead;
            }
            waking += (it.end - it.start.max(0.0)).max(0.0);
        }
        let is_held = held > least && held > 10.0 * left_before && 2.0 * held > waking;
        (is_held && self.0.len() >= STEADY_FROM).then(|| waking / self.0.len() as f64)
    }

    /// Whether most of the difference between the two is gone at the ends.
    fn has_ends_together(&self, least: Least) -> bool {
        let closes = |it: &&Difference| {
            it.start.abs() > least.each.max(CLOSER * it.end.abs()) && !it.is_in_turn(least)
        };
        let closing = self.0.iter().filter(closes);
        let closed: f64 = closing.map(|it| it.start.abs()).sum();
        let all = self.0.iter().map(|it| it.start.abs().max(it.end.abs()));
        // An offset between two clocks can line up the ends of work, but cannot make them steady.
        let (starts, ends) = self.changes();
        let is_work = self.0.len() >= STEADY_FROM && ends > 2.0 * starts + closed / 20.0;
        closed > least.sum && closed > 0.6 * all.sum::<f64>() && !is_work
    }
}

/// One row's calls, by peer and batch. All peers have as many batches.
pub(super) struct Stays {
    by_peer: Vec<Vec<Stay>>,
    /// The peers with the least and the most time in it.
    shortest: usize,
    longest: usize,
}

impl Stays {
    pub(super) fn new(by_peer: Vec<Vec<Stay>>) -> Self {
        let total = |peer: usize| -> f64 { by_peer[peer].iter().map(|it| it.end - it.start).sum() };
        Self {
            shortest: index_of_largest(by_peer.len(), |peer| -total(peer)),
            longest: index_of_largest(by_peer.len(), total),
            by_peer,
        }
    }

    fn batches(&self) -> usize {
        self.by_peer[0].len()
    }

    /// `other` picks a peer for each batch. `offsets` says how far each peer's clock is ahead.
    fn differences(
        &self,
        peer: usize,
        other: impl Fn(usize) -> usize,
        offsets: Option<&[f64]>,
    ) -> Differences {
        let differences = self.by_peer[peer].iter().enumerate().map(|(batch, own)| {
            let other = other(batch);
            let offset = offsets.map_or(0.0, |it| it[peer] - it[other]);
            let others = self.by_peer[other][batch];
            Difference {
                start: own.start - others.start - offset,
                end: own.end - others.end - offset,
                others_stay: others.end - others.start,
            }
        });
        Differences(differences.collect())
    }

    /// How many peers pass `test` against `reference`.
    fn count(
        &self,
        reference: usize,
        offsets: Option<&[f64]>,
        test: impl Fn(&Differences) -> bool,
    ) -> usize {
        let others = (0..self.by_peer.len()).filter(|&peer| peer != reference);
        (others.filter(|&peer| test(&self.differences(peer, |_| reference, offsets)))).count()
    }

    fn is_most(&self, others: usize) -> bool {
        2 * others >= self.by_peer.len()
    }

    /// As at a barrier.
    pub(super) fn is_steady_for_most(&self, least: Least) -> bool {
        self.is_most(self.count(self.shortest, None, |it| it.has_steady_ends(least.each)))
    }

    /// In a ring only neighbours are, and their ends do not show how their clocks differ.
    pub(super) fn is_steady_for_all(&self, least: Least) -> bool {
        1 + self.count(self.shortest, None, |it| it.has_steady_ends(least.each))
            == self.by_peer.len()
    }

    /// How much the ends of two peers change against each other in a batch, for the worst pair.
    pub(super) fn unsteadiness(&self) -> f64 {
        let change = |peer| self.differences(peer, |_| self.shortest, None).changes().1;
        largest((0..self.by_peer.len()).map(change)) / self.batches() as f64
    }

    /// Also as at a gather, where only the root waits, or where only neighbours do.
    pub(super) fn is_steady(&self, least: Least) -> bool {
        let has_pair = |peer| self.count(peer, None, |it| it.has_steady_ends(least.each)) > 0;
        self.is_steady_for_most(least)
            || (self.batches() >= ONE_PAIR_FROM
                && (has_pair(self.shortest) || has_pair(self.longest)))
    }

    /// Whether the peer leaves in step with some other that it did not come in step with. Work cannot
    /// do that. Chance can, so it is only a reason for doubt.
    pub(super) fn may_hold(&self, peer: usize) -> bool {
        let falls_into_step = |it: &Differences| {
            let (starts, ends) = it.changes();
            starts > 2.0 * ends
        };
        self.batches() >= STEADY_FROM && self.count(peer, None, falls_into_step) > 0
    }

    pub(super) fn is_together_for_most(&self, least: Least) -> bool {
        self.is_most(self.count(self.shortest, None, |it| it.has_ends_together(least)))
    }

    /// The pairs that would show waiting: the one that stays longest with each batch's last to come,
    /// and if there are calls enough to rule out chance, each with the one that stays shortest.
    fn pairs<'a>(&'a self, offsets: &'a [f64]) -> impl Iterator<Item = Differences> + 'a {
        let last_to_come = |batch: usize| {
            let start = |peer: usize| self.by_peer[peer][batch].start - offsets[peer];
            index_of_largest(self.by_peer.len(), start)
        };
        let others = (0..self.by_peer.len())
            .filter(|&peer| peer != self.shortest && self.batches() >= STEADY_FROM)
            .map(|peer| self.differences(peer, |_| self.shortest, Some(offsets)));
        std::iter::once(self.differences(self.longest, last_to_come, Some(offsets))).chain(others)
    }

    pub(super) fn is_together(&self, offsets: &[f64], least: Least) -> bool {
        self.pairs(offsets).any(|it| it.has_ends_together(least))
    }

    /// If some peer is held here: how long it takes to wake.
    pub(super) fn waking(&self, offsets: &[f64], least: Least) -> Option<f64> {
        self.pairs(offsets).find_map(|it| it.waking(least.sum))
    }

    /// Whether, on one clock, the peers are further apart after it than before.
    pub(super) fn drives_apart(&self) -> bool {
        let Differences(all) = self.differences(self.longest, |_| self.shortest, None);
        let growth = all.iter().map(|it| it.end.abs() - it.start.abs());
        growth.sum::<f64>() > 0.0
    }

    /// How far each peer's clock is ahead, if all leave together.
    pub(super) fn offsets(&self) -> Vec<f64> {
        let offset = |peer| {
            let Differences(all) = self.differences(peer, |_| 0, None);
            median(all.iter().map(|it| it.end))
        };
        (0..self.by_peer.len()).map(offset).collect()
    }

    /// How much later than the median peer it ends, added up over the batches.
    pub(super) fn end_delay(&self, peer: usize, offsets: &[f64]) -> f64 {
        let sum =
            |(stays, offset): (&Vec<Stay>, &f64)| stays.iter().map(|it| it.end - offset).sum();
        let sums: Vec<f64> = self.by_peer.iter().zip(offsets).map(sum).collect();
        sums[peer] - median(sums.iter().copied())
    }

    /// From the shortest stay to the longest, added up over the batches.
    pub(super) fn longest_waits(&self) -> f64 {
        let wait = |batch: usize| {
            let stays = (self.by_peer.iter()).map(|it| it[batch].end - it[batch].start);
            width(stays)
        };
        (0..self.batches()).map(wait).sum()
    }
}
