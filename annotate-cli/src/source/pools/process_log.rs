//! What was read from the pools of one process, as a source that gives the same events each time.

use std::io;
use std::sync::OnceLock;

use annotate_trace::format::LeftOut;
use annotate_trace::model::{EventSink, ProcessInfo};
use annotate_trace::pool::header::Header;
use annotate_trace::pool::{Collector, PoolBytes, PoolError, Round};
use indexmap::IndexMap;

use super::census::{Census, Hindsight};
use super::playback::Playback;
use super::program_log::ProgramLog;
use super::sample_log::{Interleaver, SampleLog};
use super::spool::Spool;
use crate::source::events::Destination;
use crate::source::process::{Discard, Extent, Process};
use crate::source::stop::{Cause, Stop};
use crate::source::window::{Window, WindowFilter};

#[derive(Clone)]
pub(crate) struct ProcessLog {
    pub(in crate::source) process: Process,
    /// When its first pool was made, on its monotonic clock.
    pub(in crate::source) began: u64,
    /// In the order in which it ran them.
    pub(in crate::source) programs: Vec<ProgramLog>,
    pub(in crate::source) samples: Option<SampleLog>,
    /// What playing the forgotten rounds has left.
    past: Option<Box<(Playback, WindowFilter)>>,
    /// The part that is read, by the process's monotonic clock.
    pub(crate) window: Window,
    /// What it lacks, besides the losses of its pools.
    pub(crate) left_out: Vec<String>,
    /// From its first read on.
    hindsight: OnceLock<Hindsight>,
}

/// All that one pool held.
pub(in crate::source) struct Snapshot {
    header: Header,
    round: Round,
    /// Its process's monotonic clock at that moment, or 0 if the process had ended.
    taken_at: u64,
}

impl Snapshot {
    /// `now` gives the process's clock, if the process still runs.
    pub(in crate::source) fn of(
        pool: &(impl PoolBytes + ?Sized),
        now: impl FnOnce(&Header) -> Option<u64>,
    ) -> Result<Self, PoolError> {
        let collector = Collector::open(pool)?;
        let header = collector.header().clone();
        Ok(Self {
            taken_at: now(&header).unwrap_or(0),
            round: collector.snapshot(pool)?,
            header,
        })
    }
}

impl ProcessLog {
    pub(in crate::source) fn new(info: &ProcessInfo) -> Self {
        Self {
            process: Process::of_pool(info),
            began: info.began_monotonic,
            programs: Vec::new(),
            samples: None,
            past: None,
            window: Window::ALL,
            left_out: Vec::new(),
            hindsight: OnceLock::new(),
        }
    }

    /// From pools of one process. `None` if there are none.
    pub(in crate::source) fn of_snapshots(mut pools: Vec<Snapshot>, spool: &Spool) -> Option<Self> {
        pools.sort_by_key(|pool| pool.header.process.began_monotonic);
        let mut log = Self::new(&pools.last()?.header.process);
        log.began = pools[0].header.process.began_monotonic;
        let mut programs: IndexMap<_, (Vec<Round>, u64)> = IndexMap::new();
        for pool in pools {
            let key = (pool.header.program, pool.header.process.title);
            let (rounds, ended_at) = programs.entry(key).or_default();
            rounds.push(pool.round);
            *ended_at = pool.taken_at.max(*ended_at);
        }
        for (rounds, ended_at) in programs.into_values() {
            let mut program = ProgramLog::new(spool);
            program.keep(&rounds);
            program.close(ended_at);
            log.programs.push(program);
        }
        log.process.stop = log.seen_until().map(|time| Stop {
            time,
            cause: Cause::Snapshot,
        });
        Some(log)
    }

    /// For a process of a run that a signal has ended.
    pub(crate) fn note_signal(&mut self, signal: &Stop) {
        /// A launcher that is busy may not have seen a living process for so long.
        const SLACK: u64 = 250_000_000;
        let end = self.seen_until().unwrap_or(self.start());
        self.process.stop = Some(match end.saturating_add(SLACK) < signal.time {
            true => Stop {
                time: end,
                cause: Cause::Exit,
            },
            false => signal.clone(),
        });
    }

    /// When it was last seen to run, on the wall clock.
    fn seen_until(&self) -> Option<u64> {
        let times = self.programs.iter().map(|program| program.ended_at);
        let time = times.max().filter(|&time| time > 0)?;
        Some(time.saturating_add(self.process.wall_offset.unwrap_or(0)))
    }

    /// After an `exec`, it has the new program's title.
    pub(crate) fn process(&self) -> &Process {
        &self.process
    }

    /// Whether it has events, or has lost some.
    pub(in crate::source) fn has_events(&self) -> bool {
        self.programs.iter().any(|program| program.has_events)
    }

    /// If it is certain that no range has a parent, and it has no samples: a time on the wall clock that no event comes before.
    pub(in crate::source) fn start_if_flat(&self) -> Option<u64> {
        let is_flat = self.programs.iter().all(ProgramLog::lacks_parents);
        (is_flat && !self.window.keeps_open && self.samples.is_none()).then(|| self.start())
    }

    /// On the wall clock: that of its window, or else of its first pool.
    pub(in crate::source) fn start(&self) -> u64 {
        let start = Some(self.window.from).filter(|&from| from > 0);
        let wall_offset = self.process.wall_offset.unwrap_or(0);
        start.unwrap_or(self.began).saturating_add(wall_offset)
    }

    /// Frees about all that is older than `time`, before which no window may begin from here on.
    pub(in crate::source) fn forget_before(&mut self, time: u64) -> io::Result<()> {
        let future = Window {
            from: u64::MAX,
            to: u64::MAX,
            ..self.window
        };
        let playback = || Playback::new(self.process.wall_offset.unwrap_or(0));
        let fresh = || Box::new((playback(), WindowFilter::new(future)));
        let (playback, filter) = &mut **self.past.get_or_insert_with(fresh);
        match self.programs.first_mut() {
            Some(first) => first.forget_before(time, playback, &mut filter.before(&mut Discard)),
            None => Ok(()),
        }
    }

    /// Gives its events to `to`.
    pub(in crate::source) fn read(&self, to: &mut Destination<'_>) -> io::Result<()> {
        if self.hindsight.get().is_none() && self.programs.iter().any(ProgramLog::needs_hindsight) {
            let mut census = Census::new(Hindsight::default());
            let (playback, _) = self.play(&mut census.before(&mut Discard))?;
            let _ = self.hindsight.set(census.into_hindsight(playback));
        }
        let mut census = Census::new(self.hindsight.get().cloned().unwrap_or_default());
        to.sink.begin_process(&self.process);
        let ((playback, skipped), of_samples) = match &self.samples {
            None => (self.play(&mut census.before(to.sink))?, Extent::default()),
            Some(samples) => {
                let wall_offset = self.process.wall_offset.unwrap_or(0);
                let mut interleaver = Interleaver::new(samples, self.window, wall_offset, to.sink);
                let played = self.play(&mut census.before(&mut interleaver))?;
                (played, interleaver.finish()?)
            }
        };
        let mut extent = census.extent(&playback);
        extent.add(&of_samples, 0);
        extent.left_out.extend((skipped > 0).then(|| {
            let what = "ranges that were already open as the recording began";
            format!("{skipped} {what}{}", LeftOut::LAST_WORDS)
        }));
        extent.left_out.extend_from_slice(&self.left_out);
        extent.is_cut_short = self.programs.iter().any(|program| program.is_cut_short);
        to.sink.end_process(&self.process, &extent);
        to.contents.processes.push((self.process.clone(), extent));
        to.contents.domains.extend(playback.merge.catalog.domains);
        Ok(())
    }

    /// Also returns [`WindowFilter::skipped`].
    fn play(&self, sink: &mut dyn EventSink) -> io::Result<(Playback, u64)> {
        let wall_offset = self.process.wall_offset.unwrap_or(0);
        let fresh = || (Playback::new(wall_offset), WindowFilter::new(self.window));
        let (mut playback, mut filter) = self.past.as_deref().cloned().unwrap_or_else(fresh);
        filter.window.from = self.window.from.saturating_add(wall_offset);
        filter.window.to = self.window.to.saturating_add(wall_offset);
        for program in &self.programs {
            match self.window == Window::ALL {
                true => program.play(&mut playback, sink)?,
                false => program.play(&mut playback, &mut filter.before(sink))?,
            }
        }
        Ok((playback, filter.skipped))
    }
}
