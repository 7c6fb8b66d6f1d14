//! The launcher's half of `annotate run`: draining the pools that come to its inbox.

use std::mem;
use std::process::Command;
use std::time::Duration;

use annotate_trace::format::LeftOut;
use annotate_trace::pool::{PoolError, PoolReader};
use anyhow::Result;

use super::inbox::{Inbox, ReceivedPool, Status};
use crate::source::pools::{EventLog, PoolLog, ProcessLog, Spool};

/// Dropping it lets the processes run on without their pools.
pub(crate) struct Launcher {
    inbox: Inbox,
    spool: Spool,
    open: Vec<OpenPool>,
    done: Vec<PoolLog>,
    problems: Vec<String>,
}

struct OpenPool {
    received: ReceivedPool,
    reader: PoolReader,
    log: EventLog,
}

/// All that a launcher has read.
pub(crate) struct Recorded {
    /// The processes that had events.
    pub(crate) logs: Vec<ProcessLog>,
    /// Whether any process had the library, with events or without.
    pub(crate) has_met_library: bool,
    /// The processes that still had their pools.
    pub(crate) still_running: Vec<String>,
    /// The pools that could not be read, and why.
    pub(crate) problems: Vec<String>,
}

impl Launcher {
    pub(crate) fn new(pool_size: Option<u64>) -> Result<Self> {
        Ok(Self {
            inbox: Inbox::new(pool_size)?,
            spool: Spool::default(),
            open: Vec::new(),
            done: Vec::new(),
            problems: Vec::new(),
        })
    }

    /// Makes the command, and all that it starts, record for this launcher.
    pub(crate) fn prepare(&self, command: &mut Command) {
        self.inbox.prepare(command);
    }

    /// Whether some process is still recording.
    pub(crate) fn has_open_pools(&self) -> bool {
        !self.open.is_empty()
    }

    /// Reads what is new. Returns how long the next call may wait.
    pub(crate) fn drain(&mut self) -> Duration {
        let (arrivals, mut pause) = (self.inbox.accept(), self.inbox.pause());
        let opened = arrivals.into_iter().map(|(received, reader)| OpenPool {
            received,
            reader,
            log: EventLog::new(&self.spool),
        });
        self.open.extend(opened);
        for mut pool in mem::take(&mut self.open) {
            match pool.received.status() {
                Status::Quiet => self.open.push(pool),
                Status::Ended { gone_by } => self.close(pool, Some(gone_by)),
                Status::Due { is_filling } => {
                    if is_filling {
                        pause = Duration::ZERO;
                    }
                    match pool.follow() {
                        Ok(()) => self.open.push(pool),
                        Err(error) => self.give_up(pool, &error),
                    }
                }
            }
        }
        pause
    }

    pub(crate) fn finish(mut self) -> Recorded {
        let mut running = Vec::new();
        loop {
            let had_pools = self.done.len();
            self.drain();
            for pool in mem::take(&mut self.open) {
                running.push(pool.reader.process().identity.clone());
                self.close(pool, None);
            }
            // Pools that had no descriptor get those that the others have given up.
            if !self.inbox.lacks_descriptors() || self.done.len() == had_pools {
                break;
            }
        }
        let (mut logs, mut still_running) = (ProcessLog::grouped(self.done), Vec::new());
        for log in &mut logs {
            let process = log.process();
            if running.contains(&process.info.identity) {
                still_running.push(process.label());
                let what = "its events after the command ended";
                log.left_out.push([what, LeftOut::LAST_WORDS].concat());
            }
        }
        let has_met_library = !logs.is_empty();
        logs.retain(|log| !log.is_empty());
        let missing = self.inbox.finish();
        match logs.first_mut() {
            Some(log) => log.left_out.extend(missing),
            None => self.problems.extend(missing),
        }
        Recorded {
            logs,
            has_met_library,
            still_running,
            problems: self.problems,
        }
    }

    fn close(&mut self, mut pool: OpenPool, gone_by: Option<u64>) {
        match pool.reader.follow(&pool.received, &mut pool.log) {
            Ok(_) => self.done.push(PoolLog {
                gone_by,
                ..PoolLog::finish(pool.reader, pool.received.seen_in_use(), pool.log)
            }),
            Err(error) => self.give_up(pool, &error),
        }
    }

    fn give_up(&mut self, pool: OpenPool, error: &PoolError) {
        let process = pool.reader.process();
        let (title, pid) = (&process.title, process.pid);
        self.problems.push(format!(
            "{title} {pid}: its later events are left out: {error}"
        ));
        self.done.push(PoolLog::finish(pool.reader, 0, pool.log));
    }
}

impl OpenPool {
    fn follow(&mut self) -> Result<(), PoolError> {
        self.reader.follow(&self.received, &mut self.log)?;
        Ok(self.received.free_blocks(&self.reader)?)
    }
}
