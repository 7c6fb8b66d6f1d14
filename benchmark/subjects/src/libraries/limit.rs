//! Two reads of the CPU's counter, which no recorder can do without.

use std::hint::black_box;

use crate::Library;
use crate::body::subjects;

pub(super) const LIBRARY: Library = Library {
    name: "limit",
    subjects: SUBJECTS,
    record: |_| Box::new(()),
};

subjects! {
    function: { let _range = Range(ticks()); }
    scope: { let _range = Range(ticks()); }
    dynamic(x): { let _range = Range(ticks()); }
}

struct Range(u64);

impl Drop for Range {
    fn drop(&mut self) {
        black_box(ticks().wrapping_sub(self.0));
    }
}

#[cfg(target_arch = "x86_64")]
fn ticks() -> u64 {
    // SAFETY: every x86-64 has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
fn ticks() -> u64 {
    let ticks;
    // SAFETY: Linux lets programs read this register.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
    ticks
}
