//! A row's sums of what not every recording measures: CPU time, allocations and outcomes.

use std::ops::{Index, IndexMut};

use super::COLUMNS;
use crate::usage::{Outcome, Usage};

/// One of those sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// Nanoseconds on a processor.
    Cpu,
    /// The same in the self time.
    SelfCpu,
    /// Requests to the allocator.
    Allocations,
    /// Their sizes.
    AllocatedBytes,
    /// Calls that a panic unwound.
    Panicked,
    /// Futures that were dropped before they were done.
    Cancelled,
}

impl Measure {
    /// In the order of their columns, which come last.
    pub const ALL: [Self; 6] = [
        Self::Cpu,
        Self::SelfCpu,
        Self::Allocations,
        Self::AllocatedBytes,
        Self::Panicked,
        Self::Cancelled,
    ];

    /// Its name in CSV and JSON.
    pub fn column(self) -> &'static str {
        COLUMNS[COLUMNS.len() - Self::ALL.len() + self as usize]
    }
}

/// A measure of some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measured {
    /// Over those that were measured.
    pub sum: u64,
    /// How many were.
    pub calls: u64,
}

/// Every measure of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measures([Measured; Measure::ALL.len()]);

impl Index<Measure> for Measures {
    type Output = Measured;

    #[inline(always)]
    fn index(&self, measure: Measure) -> &Measured {
        &self.0[measure as usize]
    }
}

impl IndexMut<Measure> for Measures {
    #[inline(always)]
    fn index_mut(&mut self, measure: Measure) -> &mut Measured {
        &mut self.0[measure as usize]
    }
}

impl Measured {
    /// That of one call.
    #[inline(always)]
    pub fn of_call(sum: u64) -> Self {
        Self { sum, calls: 1 }
    }

    /// Adds that of other calls.
    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.calls = self.calls.wrapping_add(other.calls);
    }

    #[inline(always)]
    fn add_call(&mut self, value: u64) {
        self.add(Self::of_call(value));
    }
}

impl Measures {
    /// Adds those of other calls.
    pub fn add(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            own.add(other);
        }
    }

    /// Adds one call. In a recursion, only the one that `is_outermost` adds to the sums that include children.
    #[inline(always)]
    pub fn add_call(
        &mut self,
        usage: &Usage,
        length: u64,
        self_cpu: Option<u64>,
        is_outermost: bool,
    ) {
        let once = |value| if is_outermost { value } else { 0 };
        if let Some(cpu) = usage.cpu(length) {
            self[Measure::Cpu].add_call(once(cpu));
        }
        if let Some(self_cpu) = self_cpu {
            self[Measure::SelfCpu].add_call(self_cpu);
        }
        if let Some(allocations) = usage.allocations {
            self[Measure::Allocations].add_call(once(allocations.count));
            self[Measure::AllocatedBytes].add_call(once(allocations.bytes));
        }
        if usage.outcome != Outcome::Unknown {
            self[Measure::Panicked].add_call((usage.outcome == Outcome::Panicked).into());
            if usage.outcome != Outcome::Ended {
                self[Measure::Cancelled].add_call((usage.outcome == Outcome::Cancelled).into());
            }
        }
    }
}
