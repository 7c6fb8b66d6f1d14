//! A thread's [`Meters`], and for how long a record may be written without a look at them.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::thread;

use annotate_trace::meters::Meters;
use annotate_trace::record::RecordKind;
use annotate_trace::usage::Allocations;

use super::clock;
use super::cpu_clock::CpuClock;
use crate::enabled::backend::copies::interface::Counts;
use crate::enabled::sys::local::{Here, here};

/// Whether the program's allocator is a `Counting`.
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static SEES_PANICS: AtomicBool = AtomicBool::new(true);

/// Who writes records. Each notes the meters for itself.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    Recorder,
    Pools,
}

pub(crate) struct Meter {
    /// By reader: from when, and for how many ticks, it need not look.
    quiet_from: [Cell<u64>; 2],
    quiet_ticks: [Cell<u64>; 2],
    /// It begins one below 0, so that the first allocation shows with no further comparison.
    allocations: Cell<u64>,
    allocated_bytes: Cell<u64>,
    cpu: Cell<CpuClock>,
    /// Those of the copy of the library whose event is being recorded, if that is another.
    guest: Cell<Option<Counts>>,
}

/// The meters at an event.
pub(crate) struct Reading {
    pub(crate) ticks: u64,
    pub(crate) meters: Meters,
    least_gap: u32,
}

impl Reading {
    /// Gives `put` the records that bring a reader from `noted` up to date.
    pub(crate) fn encode_changes(&self, noted: &Meters, put: &mut dyn FnMut(u64)) {
        (self.meters).encode_changes(noted, self.least_gap, self.ticks, put);
    }
}

thread_local! {
    static METER: Meter = const {
        Meter {
            quiet_from: [const { Cell::new(0) }; 2],
            quiet_ticks: [const { Cell::new(0) }; 2],
            allocations: Cell::new(u64::MAX),
            allocated_bytes: Cell::new(0),
            cpu: Cell::new(CpuClock::UNREAD),
            guest: Cell::new(None),
        }
    };
}

#[inline(always)]
pub(crate) fn current() -> Here<Meter> {
    here(&METER)
}

/// For an allocation that is not counted.
#[inline(always)]
pub(crate) fn note_counting() {
    if !IS_COUNTING.load(Ordering::Relaxed) {
        IS_COUNTING.store(true, Ordering::Relaxed);
    }
}

/// For a copy of the library whose ranges are those of other code, which has panics of its own or none.
pub(crate) fn overlook_panics() {
    SEES_PANICS.store(false, Ordering::Relaxed);
}

impl Meter {
    #[inline(always)]
    pub(crate) fn count_allocation(&self, bytes: usize) {
        let bytes = self.allocated_bytes.get().wrapping_add(bytes as u64);
        self.allocated_bytes.set(bytes);
        self.allocations.set(self.allocations.get().wrapping_add(1));
        if self.allocations.get() == 0 {
            IS_COUNTING.store(true, Ordering::Relaxed);
        }
        // A signal handler's range must not leave the readers quiet with the old count.
        compiler_fence(Ordering::Release);
        self.wake();
    }

    /// Has every reader look before its next record.
    #[inline(always)]
    pub(crate) fn wake(&self) {
        for ticks in &self.quiet_ticks {
            ticks.set(0);
            // Merged into one, the stores would take twice the instructions.
            compiler_fence(Ordering::Release);
        }
    }

    /// Whether a record at `ticks` can do without a [`read`](Self::read), unless a panic unwinds.
    #[inline(always)]
    pub(crate) fn is_quiet(&self, reader: Reader, ticks: u64) -> bool {
        let from = self.quiet_from[reader as usize].get();
        ticks.wrapping_sub(from) < self.quiet_ticks[reader as usize].get()
    }

    /// For a reader that has noted `reading`, and has reasons of its own to look again after `most` ticks.
    pub(crate) fn stay_quiet(&self, reader: Reader, reading: &Reading, most: u64) {
        let cpu = self.cpu.get();
        let left = (cpu.interval).saturating_sub(reading.ticks.wrapping_sub(cpu.ticks));
        let may_change = reading.meters.is_panicking == Some(true) || self.guest.get().is_some();
        let ticks = if may_change { 0 } else { left.min(most) };
        self.quiet_from[reader as usize].set(reading.ticks);
        self.quiet_ticks[reader as usize].set(ticks);
    }

    /// Times a record of this kind. What that takes falls outside its range: before a beginning, or after an end.
    #[inline(never)]
    pub(crate) fn read(&self, kind: RecordKind) -> Reading {
        /// A thread that loses its processor at every read must still go on.
        const MOST_READS: u32 = 3;
        let mut ticks = clock::ticks();
        for _ in 0..MOST_READS {
            if self.cpu.get().serves(ticks) {
                break;
            }
            self.cpu.set(self.cpu.get().read_again(ticks));
            if kind.has_label() {
                ticks = clock::ticks();
            }
        }
        let (cpu, counts) = (self.cpu.get(), self.counts());
        Reading {
            ticks,
            meters: Meters {
                waited: cpu.waited,
                allocations: counts.is_counting.then_some(counts.allocations),
                guest: self.guest.get().map_or(0, |it| it.copy),
                is_panicking: counts.sees_panics.then_some(counts.is_panicking),
            },
            least_gap: cpu.least_gap,
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.guest.get().unwrap_or_else(|| Counts {
            allocations: Allocations {
                count: self.allocations.get().wrapping_add(1),
                bytes: self.allocated_bytes.get(),
            },
            copy: (&raw const IS_COUNTING).addr() as u32 | 1,
            is_counting: IS_COUNTING.load(Ordering::Relaxed),
            is_panicking: thread::panicking(),
            sees_panics: SEES_PANICS.load(Ordering::Relaxed),
        })
    }

    /// Until it is called with `None`, the meters show another copy's counts.
    pub(crate) fn set_guest(&self, counts: Option<Counts>) {
        self.guest.set(counts);
        self.wake();
    }
}
