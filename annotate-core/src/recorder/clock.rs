//! Timestamps: cheap ticks on the program's threads, turned into nanoseconds by the writer.
//!
//! The writer reads both clocks together in every round and interpolates between those readings.
//! So nothing is calibrated at start, and the result follows the system's clock as that is slewed.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os;

const MAX_READINGS: usize = 1024;
const FRACTION_BITS: u32 = 48;

/// Set before the first buffer is lent, under the lock that lends it.
static USES_COUNTER: AtomicBool = AtomicBool::new(false);

#[cfg(target_arch = "x86_64")]
mod counter {
    pub(super) const KERNEL_NAME: &str = "tsc";

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(target_arch = "aarch64")]
mod counter {
    pub(super) const KERNEL_NAME: &str = "arch_sys_counter";

    #[inline(always)]
    pub(super) fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets programs read this register, and reading it changes nothing.
        unsafe {
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags));
        }
        ticks
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod counter {
    pub(super) const KERNEL_NAME: &str = "";

    pub(super) use crate::os::monotonic_nanos as read;
}

#[inline(always)]
pub(super) fn ticks() -> u64 {
    counter_ticks().unwrap_or_else(os::monotonic_nanos)
}

/// `None` where the ticks are the system clock's.
#[inline(always)]
pub(super) fn counter_ticks() -> Option<u64> {
    USES_COUNTER.load(Ordering::Relaxed).then(counter::read)
}

/// Both clocks at one moment.
#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    nanos: u64,
}

impl Reading {
    fn now() -> Self {
        if !USES_COUNTER.load(Ordering::Relaxed) {
            let nanos = os::monotonic_nanos();
            return Self {
                ticks: nanos,
                nanos,
            };
        }
        // The quickest of a few tries was not interrupted.
        let timed = |_| {
            let (before, nanos, after) = (ticks(), os::monotonic_nanos(), ticks());
            let took = after.wrapping_sub(before);
            let ticks = before.wrapping_add(took / 2);
            (took, Self { ticks, nanos })
        };
        let tries: [_; 3] = std::array::from_fn(timed);
        let quickest = tries.into_iter().min_by_key(|&(took, _)| took);
        quickest.unwrap_or(tries[0]).1
    }
}

/// The straight line between two readings.
#[derive(Clone, Copy)]
struct Segment {
    from: Reading,
    ticks: u64,
    nanos_per_tick: u64,
}

impl Segment {
    fn between(from: Reading, to: Reading) -> Self {
        let ticks = to.ticks - from.ticks;
        let nanos = u128::from(to.nanos.saturating_sub(from.nanos)) << FRACTION_BITS;
        Self {
            from,
            ticks,
            nanos_per_tick: nanos.checked_div(ticks.into()).unwrap_or(0) as u64,
        }
    }

    #[inline(always)]
    fn nanos(&self, ticks: u64) -> Option<u64> {
        let elapsed = ticks.wrapping_sub(self.from.ticks);
        let scaled = (u128::from(elapsed) * u128::from(self.nanos_per_tick)) >> FRACTION_BITS;
        (elapsed <= self.ticks).then(|| self.from.nanos + scaled as u64)
    }
}

/// Turns ticks into nanoseconds on the system's monotonic clock.
pub(super) struct Clock {
    /// In order of their ticks: the very first, and the latest.
    readings: VecDeque<Reading>,
    last_used: Segment,
}

impl Clock {
    pub(super) fn new() -> Self {
        // The kernel gives the counter up if it is not steady, or differs between processors.
        if os::kernel_clock_is(counter::KERNEL_NAME) {
            USES_COUNTER.store(true, Ordering::Relaxed);
        }
        Self::starting_at(Reading::now())
    }

    fn starting_at(first: Reading) -> Self {
        Self {
            readings: [first].into(),
            last_used: Segment::between(first, first),
        }
    }

    /// Takes a reading, and returns the time.
    pub(super) fn now(&mut self) -> u64 {
        let now = Reading::now();
        self.add(now);
        now.nanos
    }

    fn add(&mut self, reading: Reading) {
        // A suspend can restart the counter.
        if self
            .readings
            .back()
            .is_some_and(|last| reading.ticks < last.ticks)
        {
            return *self = Self::starting_at(reading);
        }
        if self.readings.len() == MAX_READINGS {
            self.readings.remove(1);
        }
        self.readings.push_back(reading);
    }

    #[inline(always)]
    pub(super) fn nanos(&mut self, ticks: u64) -> u64 {
        match self.last_used.nanos(ticks) {
            Some(nanos) => nanos,
            None => self.nanos_in_another_segment(ticks),
        }
    }

    #[cold]
    #[inline(never)]
    fn nanos_in_another_segment(&mut self, ticks: u64) -> u64 {
        if self.readings.back().is_some_and(|last| ticks > last.ticks) {
            self.now();
        }
        let after = self
            .readings
            .partition_point(|reading| reading.ticks < ticks);
        // Ticks outside all readings get the nearest one's time.
        let from = self.readings[after.saturating_sub(1)];
        self.last_used = Segment::between(from, *self.readings.get(after).unwrap_or(&from));
        self.last_used.nanos(ticks).unwrap_or(from.nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::{Clock, MAX_READINGS, Reading};

    fn clock(readings: impl IntoIterator<Item = (u64, u64)>) -> Clock {
        let mut readings = readings
            .into_iter()
            .map(|(ticks, nanos)| Reading { ticks, nanos });
        let mut clock = Clock::starting_at(readings.next().unwrap());
        readings.for_each(|reading| clock.add(reading));
        clock
    }

    #[test]
    fn follows_a_clock_whose_rate_changes() {
        let mut clock = clock([(1000, 50), (1400, 150), (1600, 250)]);
        let nanos = [1500, 1200, 1400, 1600, 1000, 7].map(|ticks| clock.nanos(ticks));
        assert_eq!(nanos, [200, 100, 150, 250, 50, 50]);
    }

    #[test]
    fn old_ticks_convert_in_bounded_memory() {
        let mut clock = clock((0..5000).map(|n| (n * 4000, n * 1000)));
        assert_eq!(clock.readings.len(), MAX_READINGS);
        assert_eq!(clock.nanos(8004), 2001);
    }

    #[test]
    fn survives_a_counter_that_restarts() {
        let mut clock = clock([(1000, 50), (1400, 150), (10, 900), (410, 1000)]);
        assert_eq!(clock.nanos(210), 950);
    }
}
