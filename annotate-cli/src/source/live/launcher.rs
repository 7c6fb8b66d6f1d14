//! The launcher's half of `annotate run`: draining the pools that come to its inbox.

use std::mem;
use std::process::Command;
use std::time::Duration;

use annotate_trace::format::LeftOut;
use annotate_trace::model::ProcessInfo;
use annotate_trace::pool::{Collector, PoolError, Round};
use anyhow::Result;
use indexmap::IndexMap;

use super::inbox::{Inbox, ReceivedPool, Status};
use crate::source::process::{Process, ProcessKey, key_of};

/// Dropping it lets the processes run on without their pools.
pub(crate) struct Launcher {
    inbox: Inbox,
    /// By their process, and their [number](annotate_trace::pool::header::Header::program) in it.
    programs: IndexMap<(ProcessKey, u64), Program>,
    program_count: u64,
    has_had_events: bool,
    waited: Duration,
}

/// What a process runs from one `exec` to the next: a pool for each copy of the library.
struct Program {
    number: u64,
    pools: Vec<(ReceivedPool, Collector)>,
    /// What is to be done with it in this sweep.
    status: Status,
    error: Option<PoolError>,
}

/// What one program has done since the news of it before.
pub(crate) struct News {
    /// Unique in the run.
    pub(super) program: u64,
    pub(super) process: ProcessInfo,
    /// One for each of its pools.
    pub(super) rounds: Vec<Round>,
    /// In the last news of it.
    pub(super) end: Option<End>,
}

pub(super) struct End {
    /// When it was last seen to run, on its monotonic clock.
    pub(super) time: u64,
    /// What is missing, if it had not ended then.
    pub(super) left_out: Option<String>,
}

/// What a launcher knows at its end.
pub(crate) struct Recorded {
    pub(crate) last_news: Vec<News>,
    /// Whether any process had the library, with events or without.
    pub(crate) has_met_library: bool,
    /// The processes that still had their pools.
    pub(crate) still_running: Vec<String>,
    /// The notes on the processes whose pools did not come.
    pub(crate) missing: Vec<String>,
    /// How long threads have waited for the launcher, added up.
    pub(crate) waited: Duration,
}

impl Launcher {
    pub(crate) fn new(pool_size: Option<u64>) -> Result<Self> {
        Ok(Self {
            inbox: Inbox::new(pool_size)?,
            programs: IndexMap::new(),
            program_count: 0,
            has_had_events: false,
            waited: Duration::ZERO,
        })
    }

    /// Makes the command, and all that it starts, record for this launcher.
    pub(crate) fn prepare(&self, command: &mut Command) {
        self.inbox.prepare(command);
    }

    /// Whether some process is still recording.
    pub(crate) fn has_open_pools(&self) -> bool {
        !self.programs.is_empty()
    }

    /// Reads what is new. Also returns how long the next call may wait.
    ///
    /// The first call that gives any event gives the earliest of all, from which `--from` counts.
    pub(crate) fn drain(&mut self) -> (Vec<News>, Duration) {
        let (mut news, is_filling) = self.sweep(false);
        if !self.has_had_events && news.iter().any(News::has_events) {
            self.has_had_events = true;
            // The second reads the pools that the first has accepted.
            (0..2).for_each(|_| news.extend(self.sweep(true).0));
        }
        let pause = if is_filling {
            Duration::ZERO
        } else {
            self.inbox.pause()
        };
        (news, pause)
    }

    pub(crate) fn finish(mut self) -> Recorded {
        let (mut last_news, mut still_running) = (Vec::new(), Vec::new());
        loop {
            let had_programs = self.program_count;
            self.accept();
            last_news.extend(self.sweep(true).0);
            let has_made_room = self.has_open_pools() || self.program_count > had_programs;
            for (_, mut program) in mem::take(&mut self.programs) {
                let mut news = program.look_again();
                if program.status != Status::Ended {
                    still_running.push(Process::of_pool(&news.process).label());
                    news.end = Some(program.end(Some("its events after the command ended")));
                }
                last_news.push(news);
                self.waited += program.waited();
            }
            // Pools that had no descriptor get those that the others have given up.
            if !(self.inbox.lacks_descriptors() && has_made_room) {
                break;
            }
        }
        Recorded {
            last_news,
            has_met_library: self.program_count > 0,
            still_running,
            missing: self.inbox.finish(),
            waited: self.waited,
        }
    }

    /// Reads a round of the programs that are due, or of all. Also returns whether any is filling a pool.
    fn sweep(&mut self, reads_all: bool) -> (Vec<News>, bool) {
        (self.programs.values_mut()).for_each(|program| program.look(reads_all));
        // A pool that has come by now may have records from before those that we have just seen.
        self.accept();
        let (mut news, mut is_filling) = (Vec::new(), false);
        self.programs.retain(|_, program| {
            is_filling |= program.status == Status::Due { is_filling: true };
            let own = (program.status != Status::Quiet).then(|| program.look_again());
            let goes_on = own.as_ref().is_none_or(|it| it.end.is_none());
            news.extend(own);
            if !goes_on {
                self.waited += program.waited();
            }
            goes_on
        });
        (news, is_filling)
    }

    fn accept(&mut self) {
        for (received, collector) in self.inbox.accept() {
            let key = (
                key_of(&collector.header().process),
                collector.header().program,
            );
            let program = self.programs.entry(key).or_insert_with(|| {
                self.program_count += 1;
                Program {
                    number: self.program_count,
                    pools: Vec::new(),
                    status: Status::Quiet,
                    error: None,
                }
            });
            program.pools.push((received, collector));
            if program.status == Status::Ended {
                // It ends in the next sweep, which has a first look at this pool too.
                program.status = Status::Due { is_filling: true };
            }
        }
    }
}

impl Program {
    /// The copies' records are played in turn, so their pools are read together.
    fn look(&mut self, is_wanted: bool) {
        let statuses = Vec::from_iter(self.pools.iter_mut().map(|(pool, _)| pool.status()));
        let is_filling = statuses.contains(&Status::Due { is_filling: true });
        self.status = match &statuses[..] {
            all if all.iter().all(|&it| it == Status::Ended) => Status::Ended,
            all if all.iter().all(|&it| it == Status::Quiet) && !is_wanted => Status::Quiet,
            _ => Status::Due { is_filling },
        };
        if self.status != Status::Quiet {
            let mut pools = self.pools.iter_mut();
            self.error = (pools.try_for_each(|(pool, collector)| collector.look(&pool.file))).err();
        }
    }

    fn look_again(&mut self) -> News {
        let goes_on = self.status != Status::Ended;
        let read = |(pool, collector): &mut (ReceivedPool, Collector)| {
            let round = collector.look_again(&pool.file)?;
            if goes_on {
                pool.free_blocks(collector)?;
            }
            Ok(round)
        };
        let rounds =
            (self.error.take()).map_or_else(|| self.pools.iter_mut().map(read).collect(), Err);
        let (rounds, end) = match rounds {
            Ok(rounds) => (rounds, (!goes_on).then(|| self.end(None))),
            Err(error) => {
                let what = format!("its events after a read that failed ({error})");
                (
                    Vec::new(),
                    Some(End {
                        time: 0,
                        ..self.end(Some(&what))
                    }),
                )
            }
        };
        News {
            program: self.number,
            process: self.pools[0].1.header().process.clone(),
            rounds,
            end,
        }
    }

    fn waited(&self) -> Duration {
        self.pools.iter().map(|(pool, _)| pool.waited()).sum()
    }

    fn end(&self, left_out: Option<&str>) -> End {
        let seen = self.pools.iter().map(|(pool, _)| pool.seen_in_use);
        End {
            time: seen.max().unwrap_or(0),
            left_out: left_out.map(|what| [what, LeftOut::LAST_WORDS].concat()),
        }
    }
}

impl News {
    pub(super) fn has_events(&self) -> bool {
        self.rounds.iter().any(|round| round.events() > 0)
    }

    /// Whether its rounds tell nothing.
    pub(super) fn is_empty(&self) -> bool {
        self.rounds.iter().all(Round::is_empty)
    }
}
