//! The recorder's outputs: how to ask for each, and how to count what arrived.

use std::path::Path;

use annotate_tests::trace::{Ending, Trace};
use annotate_tests::{Program, Summary};

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Pftrace,
    PftraceGz,
    Summary,
    Json,
}

impl Output {
    pub const UNCOMPRESSED: [Self; 3] = [Self::Pftrace, Self::Summary, Self::Json];

    pub fn label(self) -> &'static str {
        match self {
            Self::Pftrace => ".pftrace",
            Self::PftraceGz => ".pftrace.gz",
            Self::Summary => "summary only",
            Self::Json => "JSON",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Pftrace => "trace.pftrace",
            Self::PftraceGz => "trace.pftrace.gz",
            Self::Summary => "summary.csv",
            Self::Json => "trace.json",
        }
    }

    pub fn request(self, program: Program, file: &Path) -> Program {
        match self {
            Self::Summary => program.env("ANNOTATE_SUMMARY", file),
            Self::Pftrace | Self::PftraceGz | Self::Json => program.env("ANNOTATE_TRACE", file),
        }
    }

    pub fn count_ranges(self, file: &Path) -> u64 {
        if self == Self::Summary {
            return Summary::read(file).calls();
        }
        let mut ranges = 0;
        Trace::stream(file, Ending::Complete, |_, _| ranges += 1);
        ranges
    }
}
