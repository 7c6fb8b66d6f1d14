//! How pools come to `annotate run`, and when each is to be read. Nothing here looks at an event.

mod failures;
mod folder;
mod pool;
mod socket;

use std::process::Command;
use std::time::{Duration, Instant};

use annotate_trace::pool::Collector;
use annotate_trace::pool::launcher::{PATIENCE, VARIABLE};
use annotate_trace::pool::layout::DEFAULT_SIZE;
use anyhow::Result;

use self::failures::Failures;
use self::folder::Folder;
use self::socket::{BACKLOG, Socket};

pub(super) use pool::{ReceivedPool, Status};

/// The longest pause between two looks at the socket and the pools.
const PAUSE: Duration = Duration::from_millis(5);
/// The same just after a pool has come. To be woken for each would cost its process more.
const PAUSE_AMID_ARRIVALS: Duration = Duration::from_millis(1);
/// How often the notes of processes that have no pool are taken out of the folder.
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);

/// Dropping it removes the folder, and lets the processes run on without their pools.
pub(super) struct Inbox {
    folder: Folder,
    socket: Socket,
    pool_size: u64,
    failures: Failures,
    swept_at: Instant,
    /// How many pools the latest call of [`accept`](Self::accept) found.
    arrivals: usize,
    /// Since when it has lacked descriptors.
    short_since: Option<Instant>,
    /// Whether that has lasted long enough for a process to drop events.
    has_been_short: bool,
}

impl Inbox {
    /// Each pool may have `pool_size` bytes unread.
    pub(super) fn new(pool_size: Option<u64>) -> Result<Self> {
        let pool_size = pool_size.unwrap_or(DEFAULT_SIZE);
        let (folder, listener) = Folder::new(pool_size)?;
        Ok(Self {
            folder,
            socket: Socket::new(listener)?,
            pool_size,
            failures: Failures::default(),
            swept_at: Instant::now(),
            arrivals: 0,
            short_since: None,
            has_been_short: false,
        })
    }

    /// Makes the command, and all that it starts, send their pools here.
    pub(super) fn prepare(&self, command: &mut Command) {
        command.env(VARIABLE, self.folder.path());
    }

    /// All the pools that were waiting as the call began, unless it
    /// [lacks descriptors](Self::lacks_descriptors). A pool is sent before its first event is written.
    ///
    /// Only a few can wait. Further processes are held up until the next call.
    pub(super) fn accept(&mut self) -> Vec<(ReceivedPool, Collector)> {
        let (mut pools, mut arrivals) = (Vec::new(), 0);
        self.socket.receive(|sent| {
            arrivals += 1;
            match ReceivedPool::open(sent, self.pool_size) {
                Ok(pool) => pools.push(pool),
                Err(error) => self.failures.add(format!("a process ({error})")),
            }
        });
        self.arrivals = arrivals;
        let since = self.short_since.unwrap_or_else(Instant::now);
        self.short_since = self.lacks_descriptors().then_some(since);
        self.has_been_short |= since.elapsed() >= PATIENCE;
        if arrivals > 0 {
            self.folder.note_progress();
        }
        if self.swept_at.elapsed() >= SWEEP_INTERVAL {
            self.swept_at = Instant::now();
            self.failures.sweep(self.folder.path());
        }
        pools
    }

    /// How long the next call of [`accept`](Self::accept) may wait.
    pub(super) fn pause(&self) -> Duration {
        match self.arrivals {
            0 => PAUSE,
            1..BACKLOG => PAUSE_AMID_ARRIVALS,
            _ => Duration::ZERO,
        }
    }

    /// Whether the latest call of [`accept`](Self::accept) has left pools waiting until others are dropped.
    pub(super) fn lacks_descriptors(&self) -> bool {
        self.socket.lacks_descriptors()
    }

    /// The notes on the processes whose pools did not come.
    pub(super) fn finish(mut self) -> Vec<String> {
        self.failures.sweep(self.folder.path());
        let mut notes = self.failures.notes();
        notes.extend(self.has_been_short.then(|| {
            "more processes were alive than `ulimit -n` lets us read, so some had to wait"
                .to_owned()
        }));
        notes
    }
}
