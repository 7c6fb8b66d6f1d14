//! The time that a thread spends off its processor, from a clock that takes a system call to read.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use super::clock;
use crate::enabled::sys::os;

/// The clock is read at most once in so many times what a read takes.
const READS_PER_INTERVAL: u64 = 64;
/// Two clocks cannot be read at one moment, so a shorter wait may be none.
const LEAST_WAIT_NANOS: u64 = 1000;

const UNMEASURED: u64 = 0;
/// The interval of a clock that is not read at all.
const NEVER: u64 = u64::MAX / 2;
/// In ticks.
static INTERVAL: AtomicU64 = AtomicU64::new(UNMEASURED);

/// One thread's latest reading.
#[derive(Clone, Copy)]
pub(super) struct CpuClock {
    /// When it was made, and for how many ticks it serves.
    pub(super) ticks: u64,
    pub(super) interval: u64,
    monotonic: u64,
    cpu: u64,
    /// All that the thread has waited. `None` if the clock is refused or coarse.
    pub(super) waited: Option<u64>,
    /// Half the time since the reading before. After a shorter gap between two events, the latest wait
    /// may as well have been before that gap.
    pub(super) least_gap: u32,
}

impl CpuClock {
    pub(super) const UNREAD: Self = Self {
        ticks: 0,
        interval: 0,
        monotonic: 0,
        cpu: 0,
        waited: None,
        least_gap: 0,
    };

    #[inline]
    pub(super) fn serves(&self, ticks: u64) -> bool {
        ticks.wrapping_sub(self.ticks) < self.interval
    }

    /// The next reading, for an event at `ticks`.
    #[inline(never)]
    pub(super) fn read_again(&self, ticks: u64) -> Self {
        let _errno = os::KeptErrno::new();
        // The system call comes last, since the kernel likes to give the processor away as that returns.
        let (interval, monotonic) = (interval(), os::monotonic_nanos());
        let cpu = (interval != NEVER).then(os::thread_cpu_nanos).flatten();
        let elapsed = monotonic.wrapping_sub(self.monotonic);
        let waited = cpu.map(
            |cpu| match elapsed.saturating_sub(cpu.saturating_sub(self.cpu)) {
                new @ LEAST_WAIT_NANOS.. => self.waited.map_or(0, |before| before + new),
                _ => self.waited.unwrap_or(0),
            },
        );
        Self {
            ticks,
            interval: cpu.map_or(NEVER, |_| interval),
            monotonic,
            cpu: cpu.unwrap_or(0),
            waited,
            least_gap: u32::try_from(elapsed / 2).unwrap_or(u32::MAX),
        }
    }
}

fn interval() -> u64 {
    if INTERVAL.load(Ordering::Relaxed) == UNMEASURED {
        let interval = cost_of_read().map_or(NEVER, |ticks| ticks.max(1) * READS_PER_INTERVAL);
        INTERVAL.store(interval, Ordering::Relaxed);
    }
    INTERVAL.load(Ordering::Relaxed)
}

/// In ticks. `None` if the clock is refused, or moves only with the scheduler's tick.
#[cold]
fn cost_of_read() -> Option<u64> {
    const READS: u64 = 16;
    const FINEST_TICK_NANOS: u64 = 500_000;
    let (mut least, mut finest, mut cpu) = (u64::MAX, u64::MAX, os::thread_cpu_nanos()?);
    // Unrolled, the loop would take kilobytes.
    for _ in 0..black_box(READS) {
        let (began, before) = (clock::ticks(), cpu);
        os::monotonic_nanos();
        cpu = os::thread_cpu_nanos()?;
        least = least.min(clock::ticks().wrapping_sub(began));
        if cpu > before {
            finest = finest.min(cpu - before);
        }
    }
    (finest < FINEST_TICK_NANOS).then_some(least)
}
