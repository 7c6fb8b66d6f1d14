//! A pool that a process has sent: whether the process still has it, and whether it is due to be read.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use annotate_trace::pool::layout::{Layout, counter};
use annotate_trace::pool::{Collector, PoolBytes, PoolError};
use rustix::fs::{SealFlags, fcntl_add_seals};
use rustix::io::Errno;

use crate::source::pools::{PoolFile, wall_clock};

/// A pool is read this often, even if it has gained little.
const SLOWEST_READS: Duration = Duration::from_millis(250);
/// A pool is read as soon as it has claimed this share of the blocks that it has in use, or that
/// it may have unread: one in so many. So it stays small.
const SHARE_TO_READ: usize = 32;

pub(in crate::source) struct ReceivedPool {
    pub(in crate::source) file: PoolFile,
    /// Whether `file` is the very one that was sent, and so holds the lock itself.
    shares_lock: bool,
    layout: Layout,
    max_unread_blocks: usize,
    /// When the pool began: by the wall clock, and by its process's monotonic clock.
    began: (u64, u64),
    /// Its count of claimed blocks when it was last due, and that moment.
    last_due: (u64, Instant),
    /// When its process was last seen to have it, on that process's monotonic clock. 0 if never.
    pub(in crate::source) seen_in_use: u64,
}

/// What to do with a pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::source) enum Status {
    /// Nothing. A read costs much more than this look, and there may be hundreds of quiet processes.
    Quiet,
    /// Follow it, and free its blocks.
    Due {
        /// Whether to look again with no pause.
        is_filling: bool,
    },
    /// Follow it once more, and drop it: its process has ended, or called `exec`.
    Ended,
}

impl ReceivedPool {
    pub(super) fn open(sent: OwnedFd, pool_size: u64) -> Result<(Self, Collector), PoolError> {
        // The descriptor that was sent shares the sender's lock, and would keep it held.
        let path = format!("/proc/self/fd/{}", sent.as_raw_fd());
        let own = File::options().read(true).write(true).open(path);
        let (shares_lock, file) = (own.is_err(), PoolFile(own.unwrap_or_else(|_| sent.into())));
        let collector = Collector::open(&file)?;
        let process = &collector.header().process;
        let pool = Self {
            file,
            shares_lock,
            layout: collector.header().layout,
            max_unread_blocks: Layout::for_size(pool_size).blocks,
            began: (process.began_wall, process.began_monotonic),
            last_due: (0, Instant::now()),
            seen_in_use: 0,
        };
        Ok((pool, collector))
    }

    pub(in crate::source) fn status(&mut self) -> Status {
        let now = self.now();
        if !self.is_in_use() {
            return Status::Ended;
        }
        self.seen_in_use = now;
        let (claimed, (claimed_before, due_at)) = (self.counter(counter::SEQUENCE), self.last_due);
        let is_filling = claimed != claimed_before && {
            let untouched = self.counter(counter::UNTOUCHED_BLOCKS);
            let blocks = self
                .layout
                .blocks_in_use(untouched)
                .min(self.max_unread_blocks);
            claimed.wrapping_sub(claimed_before) > (blocks / SHARE_TO_READ) as u64
        };
        if !is_filling && due_at.elapsed() < SLOWEST_READS {
            return Status::Quiet;
        }
        self.last_due = (claimed, Instant::now());
        Status::Due { is_filling }
    }

    /// How long its threads have waited for room, added up.
    pub(in crate::source) fn waited(&self) -> Duration {
        Duration::from_nanos(self.counter(counter::WAITED_NANOS))
    }

    /// Lets the process use again the blocks that `collector` has read.
    pub(in crate::source) fn free_blocks(&self, collector: &Collector) -> io::Result<()> {
        collector.free_blocks(|offset, bytes| self.file.0.write_all_at(bytes, offset))
    }

    fn is_in_use(&self) -> bool {
        match self.shares_lock {
            false => self.file.is_in_use(),
            // With no `/proc`. This seal is refused while the file is mapped, but once it is granted
            // the kernel may interrupt every processor.
            true => fcntl_add_seals(&self.file.0, SealFlags::WRITE) == Err(Errno::BUSY),
        }
    }

    /// Its process's monotonic clock, in whatever time namespace that is.
    fn now(&self) -> u64 {
        let (wall, monotonic) = self.began;
        monotonic.saturating_add(wall_clock().saturating_sub(wall))
    }

    /// A read that fails gives 0 here, and its error to whoever follows the pool next.
    fn counter(&self, at: usize) -> u64 {
        let mut word = [0; 8];
        let _ = self.file.read_at(at as u64 * 8, &mut word);
        u64::from_le_bytes(word)
    }
}
