//! The clock that records are stamped with: the processor's counter where that can be trusted.

use std::sync::atomic::{AtomicU8, Ordering};

use annotate_trace::clock::ClockReading;

use crate::enabled::sys::os;

const UNCHOSEN: u8 = 0;
const COUNTER: u8 = 1;
const SYSTEM: u8 = 2;

/// The first buffer or pool of a process chooses it, before it is published.
static CLOCK: AtomicU8 = AtomicU8::new(UNCHOSEN);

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

/// Takes the processor's counter if the kernel does, which gives it up if it is not steady or differs
/// between processors. It reads a file.
pub(crate) fn choose() {
    if CLOCK.load(Ordering::Relaxed) == UNCHOSEN {
        choose_as_told(os::kernel_clock_is(counter::KERNEL_NAME));
    }
}

pub(crate) fn choose_as_told(is_counter_trusted: bool) {
    let choice = if is_counter_trusted { COUNTER } else { SYSTEM };
    let _ = CLOCK.compare_exchange(UNCHOSEN, choice, Ordering::Relaxed, Ordering::Relaxed);
}

pub(crate) fn uses_counter() -> bool {
    CLOCK.load(Ordering::Relaxed) == COUNTER
}

pub(crate) fn ticks() -> u64 {
    match uses_counter() {
        true => counter::read(),
        false => os::monotonic_nanos(),
    }
}

pub(crate) fn reading() -> ClockReading {
    if !uses_counter() {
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
