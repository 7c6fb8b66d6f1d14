//! What stands for a recording in a build that has no recorder.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) struct Recording;

impl Recording {
    #[inline(always)]
    pub(crate) fn summary(&self) -> io::Result<Vec<SummaryRow>> {
        Ok(Vec::new())
    }

    #[inline(always)]
    pub(crate) fn path(&self) -> Option<PathBuf> {
        None
    }

    #[inline(always)]
    pub(crate) fn finish(&mut self) -> io::Result<Vec<SummaryRow>> {
        Ok(Vec::new())
    }

    #[inline(always)]
    pub(crate) fn finish_or_report(&mut self) {}
}

/// A row of the summary. None is ever made.
#[derive(Clone, Debug)]
pub(crate) struct SummaryRow {
    pub(crate) domain: String,
    pub(crate) name: String,
    pub(crate) module: String,
    pub(crate) line: u32,
    pub(crate) calls: u64,
    pub(crate) total: Duration,
    pub(crate) self_time: Duration,
    pub(crate) mean: Duration,
    pub(crate) p50: Duration,
    pub(crate) p99: Duration,
    pub(crate) max: Duration,
}

#[derive(Clone, Copy)]
pub(crate) enum Measure {
    Cpu,
    SelfCpu,
    Allocations,
    AllocatedBytes,
    Panicked,
    Cancelled,
}

impl SummaryRow {
    pub(crate) fn measure(&self, _: Measure) -> Option<u64> {
        None
    }
}

pub(crate) fn table<'a>(_: impl IntoIterator<Item = &'a SummaryRow>) -> String {
    String::new()
}
