//! The clock that records are stamped with: the processor's counter where that can be trusted.

use std::sync::atomic::{AtomicU8, Ordering};

use annotate_trace::clock::ClockReading;

use crate::enabled::sys::os;

/// These bits are in one word, so that a record's quick way tests both at once.
static MODE: AtomicU8 = AtomicU8::new(0);
/// Set before the first buffer is lent, under the lock that lends it.
const USES_COUNTER: u8 = 1;
/// Set while a worker's records must go the slow way, on which they are written through.
const WRITES_THROUGH: u8 = 2;

#[cfg(target_arch = "x86_64")]
pub(crate) mod counter {
    pub(crate) const KERNEL_NAME: &str = "tsc";

    #[inline(always)]
    pub(crate) fn read() -> u64 {
        // SAFETY: every x86-64 has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(target_arch = "aarch64")]
pub(crate) mod counter {
    pub(crate) const KERNEL_NAME: &str = "arch_sys_counter";

    #[inline(always)]
    pub(crate) fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets programs read this register, and reading it changes nothing.
        unsafe {
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags));
        }
        ticks
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod counter {
    pub(crate) const KERNEL_NAME: &str = "";

    pub(crate) use crate::enabled::sys::os::monotonic_nanos as read;
}

fn uses_counter() -> bool {
    MODE.load(Ordering::Relaxed) & USES_COUNTER != 0
}

#[inline(always)]
pub(super) fn ticks() -> u64 {
    match uses_counter() {
        true => counter::read(),
        false => os::monotonic_nanos(),
    }
}

/// `None` while records are written through.
#[inline(always)]
pub(super) fn ticks_unless_writing_through() -> Option<u64> {
    counter_ticks().or_else(|| (!writes_through()).then(ticks))
}

/// `None` then too, and where the ticks are the system clock's.
#[inline(always)]
pub(super) fn counter_ticks() -> Option<u64> {
    (MODE.load(Ordering::Relaxed) == USES_COUNTER).then(counter::read)
}

pub(super) fn writes_through() -> bool {
    MODE.load(Ordering::Relaxed) & WRITES_THROUGH != 0
}

pub(super) fn set_writes_through(is_on: bool) {
    match is_on {
        true => MODE.fetch_or(WRITES_THROUGH, Ordering::Relaxed),
        false => MODE.fetch_and(!WRITES_THROUGH, Ordering::Relaxed),
    };
}

/// Uses the processor's counter from now on, if the kernel does. The kernel gives the counter up if
/// it is not steady, or differs between processors.
pub(super) fn choose() {
    if os::kernel_clock_is(counter::KERNEL_NAME) {
        MODE.fetch_or(USES_COUNTER, Ordering::Relaxed);
    }
}

pub(super) fn reading() -> ClockReading {
    reading_of(uses_counter())
}

pub(crate) fn reading_of(uses_counter: bool) -> ClockReading {
    if !uses_counter {
        let nanos = os::monotonic_nanos();
        return ClockReading {
            ticks: nanos,
            nanos,
        };
    }
    let (ticks, nanos) = read_together(counter::read, os::monotonic_nanos);
    ClockReading { ticks, nanos }
}

/// Reads two clocks at one moment: the quickest of a few tries, which was not interrupted.
pub(super) fn read_together(outer: fn() -> u64, inner: fn() -> u64) -> (u64, u64) {
    let timed = |_| {
        let (before, inner, after) = (outer(), inner(), outer());
        let took = after.wrapping_sub(before);
        (took, (before.wrapping_add(took / 2), inner))
    };
    (0..3).map(timed).min().unwrap_or_default().1
}
