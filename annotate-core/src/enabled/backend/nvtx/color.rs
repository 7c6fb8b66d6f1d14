//! The colour of a range for which the user chose none. Nsight would paint them all grey.

use annotate_trace::text::stable_hash;

/// Soft hues of about one lightness, on which dark text is easy to read. None is an alarming red.
const PALETTE: [u32; 16] = [
    0x7FB3E6, 0xF2B36B, 0x8CCB8C, 0xE6A0A0, 0xB9A3E3, 0x6FCFC6, 0xE3CF6F, 0xE8A5CF, 0xB3CF73,
    0x9AA8EB, 0xD1AE8F, 0x7CCBE3, 0xF0A684, 0x85D1AB, 0xD29FE0, 0xA3BAC9,
];

/// The same for one name in every run, so that two timelines can be compared by eye.
pub(super) fn of(name: &str) -> u32 {
    let hash = stable_hash(name);
    // The hash's low bits come from the low bits of each byte alone.
    PALETTE[(hash ^ (hash >> 32)) as usize % PALETTE.len()]
}
