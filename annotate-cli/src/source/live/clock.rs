//! The monotonic clock, to which a process's time namespace may add an offset.

use std::fmt::Display;
use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// In nanoseconds.
pub(super) fn read(id: ClockId) -> u64 {
    Duration::try_from(clock_gettime(id)).map_or(0, |it| it.as_nanos() as u64)
}

/// With no offset, as perf gives it.
pub(super) fn machine_time() -> u64 {
    static OWN_OFFSET: LazyLock<i64> = LazyLock::new(|| offset_of("self"));
    read(ClockId::Monotonic).saturating_add_signed(-*OWN_OFFSET)
}

/// That of a process or a thread, in nanoseconds.
pub(super) fn offset_of(id: impl Display) -> i64 {
    let offsets = fs::read_to_string(format!("/proc/{id}/timens_offsets")).unwrap_or_default();
    let line = offsets
        .lines()
        .find_map(|line| line.strip_prefix("monotonic"));
    let numbers = line.unwrap_or_default().split_whitespace();
    let nanos = numbers.zip([1_000_000_000, 1]);
    nanos
        .map(|(number, unit): (_, i64)| number.parse().unwrap_or(0) * unit)
        .sum()
}
