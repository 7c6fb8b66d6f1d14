//! Turns the cheap ticks in records into nanoseconds.
//!
//! It interpolates between readings of both clocks. So nothing is calibrated at the start, and the
//! result follows the system's clock as that is slewed.

use std::collections::VecDeque;

const MAX_READINGS: usize = 1024;
/// Once there are that many, a reading this soon after another makes way for the next.
const MIN_NANOS_APART: u64 = 1_000_000;
const FRACTION_BITS: u32 = 48;

/// Both clocks at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockReading {
    /// The clock that records are stamped with.
    pub ticks: u64,
    /// The system's monotonic clock.
    pub nanos: u64,
}

/// The straight line between two readings.
#[derive(Clone, Copy, Debug)]
struct Segment {
    from: ClockReading,
    ticks: u64,
    nanos_per_tick: u64,
}

impl Segment {
    fn between(from: ClockReading, to: ClockReading) -> Self {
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
#[derive(Clone, Debug)]
pub(crate) struct TickConverter {
    /// In order of their ticks: the very first, and the latest.
    readings: VecDeque<ClockReading>,
    last_used: Segment,
}

impl TickConverter {
    pub(crate) fn new(first: ClockReading) -> Self {
        Self {
            readings: [first].into(),
            last_used: Segment::between(first, first),
        }
    }

    pub(crate) fn add(&mut self, reading: ClockReading) {
        // A suspend can restart the counter.
        if self
            .readings
            .back()
            .is_some_and(|last| reading.ticks < last.ticks)
        {
            return *self = Self::new(reading);
        }
        if self.readings.len() == MAX_READINGS {
            let [before, last] = [2, 1].map(|back| self.readings[MAX_READINGS - back].nanos);
            if last.saturating_sub(before) < MIN_NANOS_APART {
                self.readings.pop_back();
            } else {
                self.readings.remove(1);
            }
        }
        self.readings.push_back(reading);
    }

    /// About how many ticks make so many nanoseconds.
    pub(crate) fn ticks_in(&self, nanos: u64) -> u64 {
        let (first, last) = (self.readings[0], self.readings[self.readings.len() - 1]);
        let rate =
            (last.ticks - first.ticks) as f64 / last.nanos.saturating_sub(first.nanos) as f64;
        (rate * nanos as f64) as u64
    }

    #[inline(always)]
    pub(crate) fn nanos(&mut self, ticks: u64) -> u64 {
        match self.last_used.nanos(ticks) {
            Some(nanos) => nanos,
            None => self.nanos_in_another_segment(ticks),
        }
    }

    #[cold]
    #[inline(never)]
    fn nanos_in_another_segment(&mut self, ticks: u64) -> u64 {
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
    use super::{ClockReading, MAX_READINGS, TickConverter};

    fn clock(readings: impl IntoIterator<Item = (u64, u64)>) -> TickConverter {
        let mut readings = readings
            .into_iter()
            .map(|(ticks, nanos)| ClockReading { ticks, nanos });
        let mut clock = TickConverter::new(readings.next().unwrap());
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

    /// The writer takes a reading for each buffer, and there may be thousands.
    #[test]
    fn a_burst_of_readings_keeps_the_ones_before_it() {
        let slewed = [(0, 0), (1000, 1000), (2000, 3000)];
        let mut clock = clock(
            slewed
                .into_iter()
                .chain((1..5000).map(|n| (2000 + n, 3000 + n))),
        );
        assert_eq!(clock.nanos(1500), 2000);
    }

    #[test]
    fn survives_a_counter_that_restarts() {
        let mut clock = clock([(1000, 50), (1400, 150), (10, 900), (410, 1000)]);
        assert_eq!(clock.nanos(210), 950);
    }
}
