//! Turns a pool's ticks into nanoseconds.
//!
//! A thread notes both clocks every so often, and never writes a record long after such a reading.
//! So a time is the thread's latest reading, plus a little at the clock's recent rate.

use crate::clock::ClockReading;
use crate::pool::header::MAX_TIME;

/// The rate is measured over at least this long, once the pool is that old.
const RATE_NANOS: u64 = 1_000_000_000;
const FRACTION_BITS: u32 = 40;

#[derive(Clone, Debug)]
pub(super) struct Timeline {
    first: ClockReading,
    /// The rate is measured from the first of these, which the second replaces when it is old enough.
    bases: [ClockReading; 2],
    newest: ClockReading,
    nanos_per_tick: u64,
}

fn rate(from: ClockReading, to: ClockReading) -> Option<u64> {
    let nanos = u128::from(to.nanos.checked_sub(from.nanos)?) << FRACTION_BITS;
    let rate = nanos.checked_div(to.ticks.checked_sub(from.ticks)?.into())?;
    rate.try_into().ok()
}

#[inline]
fn scaled(ticks: u64, rate: u64) -> u64 {
    ((u128::from(ticks) * u128::from(rate)) >> FRACTION_BITS) as u64
}

impl Timeline {
    pub(super) fn new(first: ClockReading) -> Self {
        Self {
            first,
            bases: [first; 2],
            newest: first,
            nanos_per_tick: 0,
        }
    }

    pub(super) fn newest(&self) -> ClockReading {
        self.newest
    }

    /// About how many ticks make so many nanoseconds.
    pub(super) fn ticks_in(&self, nanos: u64) -> u64 {
        (nanos << FRACTION_BITS)
            .checked_div(self.nanos_per_tick)
            .unwrap_or(0)
    }

    pub(super) fn add(&mut self, reading: ClockReading) {
        if reading.nanos <= self.newest.nanos {
            return;
        }
        self.newest = reading;
        if reading.nanos - self.bases[1].nanos >= RATE_NANOS {
            self.bases = [self.bases[1], reading];
        }
        // A suspend can restart the counter, and then the rate stays as it was.
        self.nanos_per_tick = rate(self.bases[0], reading).unwrap_or(self.nanos_per_tick);
    }

    /// The time of `ticks`, by a reading that is near it or after it.
    #[inline]
    pub(super) fn nanos(&self, near: ClockReading, ticks: u64) -> u64 {
        let nanos = match ticks.checked_sub(near.ticks) {
            Some(after) => near
                .nanos
                .saturating_add(scaled(after, self.nanos_per_tick)),
            None => {
                let since_first = rate(self.first, near).unwrap_or(self.nanos_per_tick);
                near.nanos
                    .saturating_sub(scaled(near.ticks - ticks, since_first))
            }
        };
        nanos.clamp(self.first.nanos, MAX_TIME)
    }
}

#[cfg(test)]
mod tests {
    use super::{ClockReading, Timeline};

    #[test]
    fn recent_ticks_go_at_the_recent_rate_and_old_ones_at_the_average() {
        const SECOND: u64 = 1_000_000_000;
        let reading = |ticks, nanos| ClockReading {
            ticks: ticks * SECOND,
            nanos: nanos * SECOND,
        };
        let mut timeline = Timeline::new(reading(0, 0));
        timeline.add(reading(12, 2));
        timeline.add(reading(16, 4));
        let time = |ticks| timeline.nanos(reading(16, 4), ticks);
        assert_eq!(time(16 * SECOND + 100), 4 * SECOND + 50);
        assert_eq!(time(8 * SECOND), 2 * SECOND);
    }
}
