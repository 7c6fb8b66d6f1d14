//! A pool in a file.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use annotate_trace::pool::header::Header;
use annotate_trace::pool::{PoolBytes, PoolError};

use super::process_log::Snapshot;

pub(in crate::source) struct PoolFile(pub(in crate::source) File);

impl PoolFile {
    /// `None` if the file is no flight file.
    pub(in crate::source) fn header(path: &Path) -> Result<Option<Header>, PoolError> {
        match Header::read(&Self(File::open(path)?)) {
            Err(PoolError::NotAPool) => Ok(None),
            header => header.map(Some),
        }
    }

    /// All that a flight file holds.
    pub(in crate::source) fn snapshot(path: &Path) -> Result<Snapshot, PoolError> {
        let file = Self(File::open(path)?);
        let now = |header: &Header| file.is_in_use().then(|| header.monotonic_at(wall_clock()));
        Snapshot::of(&file, now)
    }

    /// Whether a process still has the pool, and so the file's lock.
    #[cfg(target_os = "linux")]
    pub(in crate::source) fn is_in_use(&self) -> bool {
        use rustix::fs::{FlockOperation, flock};
        flock(&self.0, FlockOperation::NonBlockingLockShared) == Err(rustix::io::Errno::WOULDBLOCK)
    }

    /// Only a process on Linux has pools in files.
    #[cfg(not(target_os = "linux"))]
    fn is_in_use(&self) -> bool {
        false
    }
}

impl PoolBytes for PoolFile {
    #[cfg(unix)]
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.0, into, offset)
    }

    #[cfg(not(unix))]
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        io::Seek::seek(&mut &self.0, io::SeekFrom::Start(offset))?;
        io::Read::read_exact(&mut &self.0, into)
    }
}

/// Nanoseconds since 1970.
pub(in crate::source) fn wall_clock() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_nanos() as u64
}
