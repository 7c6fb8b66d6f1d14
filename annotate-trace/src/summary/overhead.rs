//! How much of a summary's time is the recording's own.

use std::time::Duration;

use super::{SummaryRow, readable};

/// About what a range costs its thread, by `docs/performance.md`.
const NANOS_PER_RANGE: u64 = 25;
/// Recording takes an eighth of this, so the times of shorter ranges say much about the recorder.
const SHORTEST_TO_TIME: u128 = 200;
/// Fewer calls cost too little to matter.
const CALLS_THAT_MATTER: u64 = 1000;
/// A smaller share of the time, in percent, gets no note.
const SHARE_THAT_MATTERS: u128 = 10;

/// Whether the row is of a site whose calls are many, and all together take next to nothing.
pub fn is_too_short_to_time(row: &SummaryRow) -> bool {
    // One call may have been interrupted.
    let time = (row.mean.as_nanos() * u128::from(row.calls)).saturating_sub(row.max.as_nanos());
    row.line > 0
        && row.calls >= CALLS_THAT_MATTER
        && time < SHORTEST_TO_TIME * u128::from(row.calls)
}

/// A sentence on the recording's own cost, if sites that are too short to time make it a large share.
pub fn overhead_note(rows: &[SummaryRow]) -> Option<String> {
    let short = rows.iter().filter(|row| is_too_short_to_time(row)).count();
    let calls = rows
        .iter()
        .map(|row| row.calls)
        .fold(0, u64::saturating_add);
    let cost = Duration::from_nanos(calls.saturating_mul(NANOS_PER_RANGE));
    let in_ranges: u128 = rows.iter().map(|row| row.self_time.as_nanos()).sum();
    let percent = (100 * cost.as_nanos()).checked_div(in_ranges.max(cost.as_nanos()))?;
    (short > 0 && percent >= SHARE_THAT_MATTERS).then(|| {
        format!(
            "at about {NANOS_PER_RANGE} ns each, recording {calls} ranges took {}: about {percent}% of the time in them, much of it as their callers' self time. Sites too short to time: {short}",
            readable(cost)
        )
    })
}
