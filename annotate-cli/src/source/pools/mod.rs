//! The reader of pools, be they flight files or a running process's.
//!
//! A pool changes while it is read, and a source must give the same events each time. So a pool's
//! events are copied once, into a log. The logs of all copies of the library in a process are then
//! read as one process.
//!
//! ```text
//! pool ── PoolReader ──▶ log (entries, in the spool) ──▶ merge ──▶ events
//! ```

mod entry;
mod file;
mod log;
mod merge;
mod spool;
#[cfg(test)]
mod tests;

use annotate_trace::model::ProcessInfo;
use annotate_trace::pool::{Losses, PoolBytes, PoolError, PoolReader};
use anyhow::Result;
use indexmap::IndexMap;

use super::events::{Destination, ProcessEvents};
use super::process::Process;

pub(super) use file::PoolFile;
#[cfg(target_os = "linux")]
pub(super) use file::wall_clock;
pub(super) use log::EventLog;
pub(crate) use merge::Window;
pub(super) use spool::Spool;

/// What was read from one pool.
#[derive(Clone)]
pub(super) struct PoolLog {
    pub(super) process: ProcessInfo,
    pub(super) events: EventLog,
    pub(super) losses: Losses,
    /// When its open ranges were last known to be open.
    pub(super) ended_at: u64,
    /// A time at which the process no longer had the pool, if that was seen.
    pub(super) gone_by: Option<u64>,
}

impl PoolLog {
    /// All that the pool holds. `now` gives the process's clock, if the process still runs.
    pub(super) fn snapshot(
        pool: &dyn PoolBytes,
        now: impl FnOnce(&PoolReader) -> Option<u64>,
        spool: &Spool,
    ) -> Result<Self, PoolError> {
        let reader = PoolReader::open(pool)?;
        let (process, now) = (reader.process().clone(), now(&reader));
        let mut events = EventLog::new(spool);
        let outcome = reader.snapshot(pool, now, &mut events)?;
        events.flush();
        Ok(Self {
            process,
            events,
            losses: outcome.losses,
            ended_at: outcome.ended_at,
            gone_by: None,
        })
    }

    /// Ends a reading that has followed its pool into `events`.
    pub(super) fn finish(reader: PoolReader, now: u64, mut events: EventLog) -> Self {
        let process = reader.process().clone();
        let outcome = reader.finish(Some(now), &mut events);
        events.flush();
        Self {
            process,
            events,
            losses: outcome.losses,
            ended_at: outcome.ended_at,
            gone_by: None,
        }
    }

    /// What the pools of one process have in common, even across `exec`.
    pub(super) fn process_key(&self) -> (String, u32, String) {
        let process = &self.process;
        (process.host.clone(), process.pid, process.identity.clone())
    }

    /// Whether both were in the process at its end. If not, an `exec` lies between them.
    fn ended_with(&self, other: &Self) -> bool {
        self.process.title == other.process.title
            && self.gone_by.is_none_or(|gone| other.ended_at <= gone)
    }
}

/// What was read from the pools of one process.
#[derive(Clone)]
pub(crate) struct ProcessLog {
    /// Oldest first, and never empty.
    pools: Vec<PoolLog>,
    pub(crate) window: Window,
    /// What it lacks, besides the losses of its pools.
    pub(crate) left_out: Vec<String>,
}

impl ProcessLog {
    /// `None` if there are no pools.
    pub(super) fn new(mut pools: Vec<PoolLog>) -> Option<Self> {
        pools.sort_by_key(|pool| pool.process.began_monotonic);
        (!pools.is_empty()).then(|| Self {
            pools,
            window: Window::ALL,
            left_out: Vec::new(),
        })
    }

    /// Sorts pools into processes, in the order in which those began.
    pub(super) fn grouped(mut pools: Vec<PoolLog>) -> Vec<Self> {
        pools.sort_by_key(|pool| pool.process.began_wall);
        let mut processes: IndexMap<_, Vec<PoolLog>> = IndexMap::new();
        for pool in pools {
            processes.entry(pool.process_key()).or_default().push(pool);
        }
        processes.into_values().filter_map(Self::new).collect()
    }

    /// After an `exec`, it has the new program's title.
    pub(crate) fn process(&self) -> Process {
        let info = &self.pools[self.pools.len() - 1].process;
        Process {
            wall_offset: info.began_wall.checked_sub(info.began_monotonic),
            info: ProcessInfo {
                began_wall: 0,
                began_monotonic: 0,
                ..info.clone()
            },
        }
    }

    /// Whether it has no events, and lost none.
    pub(crate) fn is_empty(&self) -> bool {
        let is_empty = |pool: &PoolLog| pool.events.is_empty() && pool.losses == Losses::default();
        self.pools.iter().all(is_empty)
    }

    /// Gives its events to `to`, the same ones each time.
    pub(super) fn read(&self, to: &mut Destination<'_>) -> Result<()> {
        let process = self.process();
        let wall_offset = process.wall_offset.unwrap_or(0);
        let mut events = ProcessEvents::begin(process, to)?;
        let copies = self.pools.iter().map(|pool| {
            let others = self.pools.iter().filter(|other| pool.ended_with(other));
            merge::LibraryCopy {
                log: &pool.events,
                ended_at: pool.ended_at,
                process_ended_at: others.map(|it| it.ended_at).fold(pool.ended_at, u64::max),
            }
        });
        merge::play(copies.collect(), self.window, wall_offset, &mut events, to)?;

        for note in self.losses().notes() {
            events.note(&note.to_string())?;
        }
        let failure = self.pools.iter().find_map(|pool| pool.events.failure());
        for note in self.left_out.iter().chain(&failure) {
            events.note(note)?;
        }
        events.finish(failure.is_some(), to);
        Ok(())
    }

    /// Those of all its pools.
    fn losses(&self) -> Losses {
        let sum = |of: fn(&Losses) -> u64| {
            let counts = self.pools.iter().map(|pool| of(&pool.losses));
            counts.fold(0, u64::saturating_add)
        };
        let mut losses = Losses::default();
        losses.overwritten = sum(|it| it.overwritten);
        losses.dropped = sum(|it| it.dropped);
        losses.hidden_ranges = sum(|it| it.hidden_ranges);
        losses.without_slot = sum(|it| it.without_slot);
        losses.damaged_blocks = sum(|it| it.damaged_blocks);
        losses
    }
}
