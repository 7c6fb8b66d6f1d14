//! The clock of all the pools of a process. The first of them chooses it.

use std::sync::atomic::{AtomicU8, Ordering};

use annotate_trace::clock::ClockReading;

use crate::enabled::backend::recorder::clock::{counter, reading_of};
use crate::enabled::sys::os;

const UNCHOSEN: u8 = 0;
const COUNTER: u8 = 1;
const SYSTEM: u8 = 2;

/// Set before the first pool is published.
static CLOCK: AtomicU8 = AtomicU8::new(UNCHOSEN);

/// Whether the kernel keeps its own time with the processor's counter. It reads a file.
pub(super) fn is_counter_trusted() -> bool {
    os::kernel_clock_is(counter::KERNEL_NAME)
}

pub(super) fn is_chosen() -> bool {
    CLOCK.load(Ordering::Relaxed) != UNCHOSEN
}

pub(super) fn choose(is_counter_trusted: bool) {
    let choice = if is_counter_trusted { COUNTER } else { SYSTEM };
    let _ = CLOCK.compare_exchange(UNCHOSEN, choice, Ordering::Relaxed, Ordering::Relaxed);
}

#[inline(always)]
pub(super) fn uses_counter() -> bool {
    CLOCK.load(Ordering::Relaxed) == COUNTER
}

#[inline(always)]
pub(super) fn ticks() -> u64 {
    if uses_counter() {
        counter::read()
    } else {
        os::monotonic_nanos()
    }
}

pub(super) fn reading() -> ClockReading {
    reading_of(uses_counter())
}
