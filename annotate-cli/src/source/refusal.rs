//! The error for a file that is something else than a trace or a summary.

use std::fmt;

use annotate_trace::pool::layout::MAGIC;

/// Why it is none. In a folder, such a file is passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct NoTrace(pub(super) &'static str);

impl NoTrace {
    pub(super) const EMPTY: Self = Self("it is empty");
    pub(super) const UNKNOWN: Self = Self("its first bytes are those of neither");
    pub(super) const OTHER_JSON: Self = Self("it is JSON, but has no trace events");
    pub(super) const ONLY_SAMPLES: Self = Self("the trace has no ranges, only samples of stacks");
    pub(super) const NO_RANGES: Self = Self("the trace has no ranges, marks or counters");

    /// For first bytes that tell what the file is instead.
    pub(super) fn recognising(start: &[u8]) -> Option<Self> {
        let packed = "it is packed, and only gzip is read; unpack it first";
        let table = "it is a table, whose times are rounded; save the summary as .csv or .json";
        let known: [(&[u8], _); 8] = [
            (
                &MAGIC,
                "it is a flight file that is packed or joined to another; give it as it was",
            ),
            (
                b"PK\x03\x04",
                "it is a zip archive or a workbook; unzip it, or save it as CSV",
            ),
            (b"\x28\xb5\x2f\xfd", packed),
            (b"\xfd7zXZ", packed),
            (b"BZh", packed),
            (b"\x04\x22\x4d\x18", packed),
            (b"Summary of ", table),
            (b"domain  ", table),
        ];
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        if start.starts_with(b"\n") && start.iter().take(32).any(is_binary) {
            return Some(Self(
                "it may be another profiler's Perfetto trace, and only ours are read",
            ));
        }
        let found = known
            .into_iter()
            .find(|(magic, _)| start.starts_with(magic));
        found.map(|(_, reason)| Self(reason))
    }
}

impl fmt::Display for NoTrace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ONLY_SAMPLES | Self::NO_RANGES => out.write_str(self.0),
            _ => write!(out, "not a trace or a summary: {}", self.0),
        }
    }
}

impl std::error::Error for NoTrace {}
