//! What a file may hold. Past a limit it is refused, so that no file takes all memory.

use anyhow::{Error, Result, anyhow, ensure};

#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) most: usize,
    what: &'static str,
}

pub(super) const VALUE_BYTES: Limit = Limit::new(16 << 20, "bytes in one packet or JSON value");
pub(super) const LEVELS: Limit = Limit::new(128, "levels in a JSON value");
pub(super) const NAME_BYTES: Limit = Limit::new(64 << 10, "bytes in one name");
pub(super) const TEXT_BYTES: Limit = Limit::new(256 << 20, "bytes of names that a process reuses");
pub(super) const DOMAINS: Limit = Limit::new(1 << 12, "domains in one process");
pub(super) const SITES: Limit = Limit::new(1 << 20, "sites in one process");
pub(super) const TRACKS: Limit = Limit::new(1 << 22, "lanes and tracks in one process");
pub(super) const DEPTH: Limit = Limit::new(1 << 15, "ranges open on one thread or track");
pub(super) const OPEN_RANGES: Limit = Limit::new(1 << 22, "start/end ranges open at once");
pub(super) const STACKS: Limit = Limit::new(1 << 23, "frames in the stacks of one process");
pub(super) const PROCESSES: Limit = Limit::new(1 << 20, "processes in one file");
pub(super) const COMPRESSIONS: Limit = Limit::new(4, "layers of gzip");
pub(super) const SUMMARY_BYTES: Limit = Limit::new(256 << 20, "bytes in a summary");
pub(super) const SORTED_BYTES: Limit = Limit::new(
    2 << 30,
    "bytes of another profiler's events, which are sorted in memory",
);

impl Limit {
    const fn new(most: usize, what: &'static str) -> Self {
        Self { most, what }
    }

    #[inline]
    pub(super) fn check(self, count: usize) -> Result<()> {
        ensure!(count <= self.most, self.error());
        Ok(())
    }

    #[cold]
    pub(super) fn error(self) -> Error {
        anyhow!("past the limit of {} {}", self.most, self.what)
    }
}
