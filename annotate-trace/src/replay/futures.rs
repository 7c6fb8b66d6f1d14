//! The usage of a future: the sum of its polls, which any threads may make.
//!
//! So a poll may be read before its future's start, or after its end. The end says how many there were.

use std::collections::TryReserveError;

use crate::details::RangeId;
use crate::id_map::IdMap;
use crate::usage::{Allocations, Usage};

#[derive(Clone, Debug, Default)]
pub(super) struct Futures {
    by_id: IdMap<Polls>,
    /// How many rounds have ended.
    rounds: u32,
}

/// The polls of one future so far.
#[derive(Clone, Copy, Debug)]
struct Polls {
    count: u32,
    /// That in which the latest was read.
    round: u32,
    cpu: Option<u64>,
    allocations: Option<Allocations>,
}

impl Default for Polls {
    fn default() -> Self {
        Self {
            count: 0,
            round: 0,
            cpu: Some(0),
            allocations: Some(Allocations::ZERO),
        }
    }
}

impl Futures {
    #[inline(never)]
    pub(super) fn add_poll(
        &mut self,
        future: RangeId,
        length: u64,
        usage: &Usage,
    ) -> Result<(), TryReserveError> {
        self.by_id.try_reserve()?;
        let polls = self.by_id.get_or_default(future.0);
        (polls.count, polls.round) = (polls.count.wrapping_add(1), self.rounds);
        polls.cpu = (polls.cpu.zip(usage.cpu(length))).map(|(sum, own)| sum.saturating_add(own));
        polls.allocations = (polls.allocations.zip(usage.allocations)).map(|(a, b)| Allocations {
            count: a.count.saturating_add(b.count),
            bytes: a.bytes.saturating_add(b.bytes),
        });
        Ok(())
    }

    pub(super) fn poll_count(&self, future: RangeId) -> u32 {
        self.by_id.get(future.0).map_or(0, |polls| polls.count)
    }

    /// That of a future of this length, by its polls so far.
    pub(super) fn usage_of(&self, future: RangeId, length: u64) -> Usage {
        self.by_id
            .get(future.0)
            .map_or(Usage::UNKNOWN, |polls| Usage {
                waited: polls.cpu.map(|cpu| length.saturating_sub(cpu)),
                allocations: polls.allocations,
                ..Usage::UNKNOWN
            })
    }

    pub(super) fn forget(&mut self, future: RangeId) {
        self.by_id.remove(future.0);
    }

    /// Forgets the polls whose future has had two rounds to start in, and is not open.
    pub(super) fn end_round(&mut self, is_open: &dyn Fn(RangeId) -> bool) {
        for at in (0..self.by_id.len()).rev() {
            let (id, polls) = self.by_id.entries()[at];
            if self.rounds.wrapping_sub(polls.round) == 2 && !is_open(RangeId(id)) {
                self.by_id.remove(id);
            }
        }
        self.rounds = self.rounds.wrapping_add(1);
    }
}
