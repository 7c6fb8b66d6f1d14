//! Follows a running process: by its flight recorders where it has them, and else by attaching.

use std::sync::Arc;

use annotate_trace::format::LeftOut;
use annotate_trace::pool::attach::Word;
use annotate_trace::pool::{Collector, Round};
use anyhow::{Context, Result, anyhow};

use super::attachment::{Answer, Attachment};
use super::target::Target;
use super::{descendants, launcher_pools, nvtx_clients};
use crate::present::some_of;
use crate::source::pools::{ProcessLog, ProgramLog, Spool};

const UNSEEN_CALLS: &str =
    "calls that began before the attach, which cannot be seen without a flight recorder,";

/// How far a [`Watch`] has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    /// No copy of the library has answered.
    Waiting,
    Recording,
    /// No more events will come.
    Over,
}

/// Dropping it detaches.
pub(crate) struct Watch {
    target: Arc<Target>,
    pid: u32,
    spool: Spool,
    keeps_open: bool,
    /// The requests that have no answer yet.
    asking: Vec<Attachment>,
    followed: Vec<Followed>,
    /// From the first answer on.
    log: Option<ProcessLog>,
    has_unheard_nvtx: bool,
    began: u64,
    complete_until: u64,
}

struct Followed {
    address: u64,
    /// `None` once the pool has closed.
    collector: Option<Collector>,
    /// Whether it is a flight recorder that has yet to give its first round.
    has_history: bool,
    /// `None` for a flight recorder.
    attachment: Option<Attachment>,
}

impl Watch {
    /// For `keeps_open`, see [`Window`](crate::source::window::Window).
    pub(crate) fn begin(pid: u32, pool_size: u64, spool: Spool, keeps_open: bool) -> Result<Self> {
        let begin = || -> Result<Self> {
            let target = Arc::new(Target::open(pid)?);
            let has_unheard_nvtx = nvtx_clients::has_unheard(&target);
            let copies = target.copies().map_err(|error| match annotated_descendants(pid) {
                others if !others.is_empty() => anyhow!(
                    "it only starts programs that have annotate in them; give the id of one: {}",
                    some_of(&others)
                ),
                _ if has_unheard_nvtx => anyhow!("it makes {}", nvtx_clients::UNHEARD),
                _ => error,
            });
            let (copies, began) = (copies?, target.now());
            let mut watch = Self {
                target,
                pid,
                spool,
                keeps_open,
                asking: Vec::new(),
                followed: Vec::new(),
                log: None,
                has_unheard_nvtx,
                began,
                complete_until: began,
            };
            for (address, descriptor) in copies {
                match descriptor.get(Word::FlightPool) {
                    0 => watch
                        .asking
                        .push(Attachment::new(&watch.target, address, pool_size)),
                    pool => watch.follow(pool, None)?,
                }
            }
            watch.ask()?;
            Ok(watch)
        };
        begin().with_context(|| format!("process {pid}"))
    }

    /// The process's monotonic clock, by which all times here go.
    pub(crate) fn now(&self) -> u64 {
        self.target.now()
    }

    /// When the watch began, not counting any wait for the lease of a watcher that has died.
    pub(crate) fn began(&self) -> u64 {
        self.began
    }

    /// All events before this time have been read.
    pub(crate) fn complete_until(&self) -> u64 {
        self.complete_until
    }

    /// Whether any copy of the library has given us a pool.
    pub(crate) fn has_answer(&self) -> bool {
        self.log.is_some()
    }

    /// Reads what is new, and also returns that: a round of each pool. To be called every few milliseconds.
    pub(crate) fn poll(&mut self) -> Result<(Progress, Vec<Round>)> {
        let (now, was_open) = (
            self.now(),
            Vec::from_iter(self.followed.iter().map(Followed::is_open)),
        );
        for followed in &mut self.followed {
            let pool = self.target.pool_at(followed.address);
            followed.collector.take_if(|it| it.look(&pool).is_err());
        }
        // A copy that has answered by now may have records from before those that we have just seen.
        self.ask()
            .with_context(|| format!("process {}", self.pid))?;
        let mut rounds = Vec::new();
        for (at, followed) in self.followed.iter_mut().enumerate() {
            let mut round = followed.look_again(&self.target);
            round.is_closed = !followed.is_open() && was_open.get(at) == Some(&true);
            rounds.push(round);
        }
        let is_over = match self.log {
            None => self.asking.is_empty(),
            Some(_) => self.target.has_ended() || !self.followed.iter().any(Followed::is_open),
        };
        if is_over {
            // Which ranges were open is known only as of the latest whole round.
            self.followed.iter_mut().for_each(|it| it.collector = None);
            return Ok((Progress::Over, Vec::new()));
        }
        let Some(log) = &mut self.log else {
            if self.asking.iter().any(Attachment::awaits_lease) {
                self.began = now;
            }
            self.complete_until = now;
            return Ok((Progress::Waiting, rounds));
        };
        log.programs[0].add(&rounds, self.target.now());
        (log.programs[0].ended_at, self.complete_until) = (now, now);
        Ok((Progress::Recording, rounds))
    }

    fn ask(&mut self) -> Result<()> {
        for mut attachment in std::mem::take(&mut self.asking) {
            match attachment.ask()? {
                Answer::NotYet => self.asking.push(attachment),
                Answer::Pool(address) => match self.follow(address, Some(attachment)) {
                    Err(_) if self.target.has_ended() => {}
                    result => result?,
                },
                Answer::Gone => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, address: u64, attachment: Option<Attachment>) -> Result<()> {
        let collector = Collector::open(&self.target.pool_at(address))?;
        self.log.get_or_insert_with(|| {
            let mut process = collector.header().process.clone();
            self.target.describe(&mut process);
            let mut log = ProcessLog::new(&process);
            log.programs.push(ProgramLog::new(&self.spool));
            log.window.keeps_open = self.keeps_open;
            log
        });
        self.followed.push(Followed {
            address,
            collector: Some(collector),
            has_history: attachment.is_none(),
            attachment,
        });
        Ok(())
    }

    /// Frees about all that is older than `time`. It fails once nothing newer can be kept.
    pub(crate) fn forget_before(&mut self, time: u64) -> Result<()> {
        if let Some(note) = self.spool.note() {
            return Err(anyhow!("{note}; free some room there, or set TMPDIR"));
        }
        let forgotten = self.log.as_mut().map(|log| log.forget_before(time));
        Ok(forgotten.unwrap_or(Ok(()))?)
    }

    /// What has been read of the time from `from` to `to`. `None` if no copy has answered.
    pub(crate) fn between(&self, from: u64, to: u64) -> Option<ProcessLog> {
        let mut log = self.log.clone()?;
        log.window.from = from.max(self.began);
        log.window.to = to.min(self.complete_until);
        log.left_out.extend(self.spool.note());
        if !self.followed.iter().all(Followed::is_open) {
            let what = "its events between the last read and its own end of the recording";
            log.left_out.push([what, LeftOut::LAST_WORDS].concat());
        }
        log.left_out.extend(self.note_on_unseen_calls());
        if self.has_unheard_nvtx {
            let what = format!("its {},", nvtx_clients::UNHEARD);
            log.left_out.push(what + LeftOut::LAST_WORDS);
        }
        Some(log)
    }

    /// The note for a recording that has found nothing, if that may be why.
    pub(crate) fn note_on_unseen_calls(&self) -> Option<String> {
        // A copy of the library that has no flight recorder knew nothing before we asked.
        let has_attached = self.followed.iter().any(|it| it.attachment.is_some());
        has_attached.then(|| [UNSEEN_CALLS, LeftOut::LAST_WORDS].concat())
    }

    /// Why there is nothing to show.
    pub(crate) fn why_silent(&self) -> anyhow::Error {
        let pid = self.pid;
        if self.target.has_ended() {
            return anyhow!(
                "process {pid}: it ended or called exec before it made another annotated call"
            );
        }
        let way = match launcher_pools::of(&self.target).is_empty() {
            true if self.has_unheard_nvtx => {
                "start it with `annotate run --`, which also hears its NVTX ranges, and "
            }
            true => "start it with ANNOTATE_FLIGHT=1 and ",
            false => "",
        };
        anyhow!(
            "process {pid}: it has made no annotated call since we asked, and only such a call can answer: it is \
             idle, or hangs. To see where, {way}use `annotate stacks -p {pid}`"
        )
    }

    /// Whether the process lives on as another program, over which we still have rights.
    pub(crate) fn has_called_exec(&self) -> bool {
        self.target.has_ended() && Target::open(self.pid).is_ok_and(|it| !it.has_ended())
    }

    /// Why [`Progress::Over`] has come.
    pub(crate) fn why_over(&self) -> String {
        let reason = match self.target.has_ended() {
            true => "has ended, or has called exec",
            false => "has ended the recording, as it does if this command is stopped for 2 s",
        };
        format!("process {} {reason}", self.pid)
    }

    /// Detaches, and returns what [`between`](Self::between) does.
    pub(crate) fn finish(self, from: u64, to: u64) -> Result<ProcessLog> {
        self.between(from, to).ok_or_else(|| self.why_silent())
    }
}

/// Their names and ids.
fn annotated_descendants(pid: u32) -> Vec<String> {
    let targets = descendants::of(pid).into_iter().flat_map(Target::open);
    let annotated = targets.filter(|target| target.started_copies().is_ok_and(|it| !it.is_empty()));
    annotated.map(|target| target.label()).collect()
}

impl Followed {
    fn is_open(&self) -> bool {
        self.collector.is_some()
    }

    fn look_again(&mut self, target: &Target) -> Round {
        let pool = target.pool_at(self.address);
        let Some(Ok(mut round)) = self.collector.as_mut().map(|it| it.look_again(&pool)) else {
            self.collector = None;
            return Round::default();
        };
        round.is_history = std::mem::take(&mut self.has_history);
        round
    }
}
