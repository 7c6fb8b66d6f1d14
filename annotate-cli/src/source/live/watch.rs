//! Follows a running process: by its flight recorders where it has them, and else by attaching.

use std::sync::Arc;

use annotate_trace::format::LeftOut;
use annotate_trace::model::{DomainId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::pool::attach::Word;
use annotate_trace::pool::{Losses, PoolReader};
use anyhow::{Context, Result, anyhow};

use super::attachment::{Answer, Attachment};
use super::host::{Access, Host};
use crate::source::pools::{EventLog, PoolLog, ProcessLog, Spool, Window};

/// How far a [`Watch`] has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    /// No copy of the library has answered.
    Waiting,
    Recording,
    /// No more events will come.
    Over,
}

/// Each copy's events also go to an `Observer` of its own, as they come. Dropping it detaches.
pub(crate) struct Watch<Observer> {
    host: Arc<Host>,
    pid: u32,
    spool: Spool,
    /// It is cloned for each copy.
    observer: Observer,
    /// The requests that have no answer yet.
    asking: Vec<Attachment>,
    followed: Vec<Followed<Observer>>,
    began: u64,
    /// When the last two polls began, the earlier first.
    polls: [u64; 2],
}

struct Followed<Observer> {
    address: u64,
    reader: PoolReader,
    sink: Both<Observer>,
    /// What a flight recorder had overwritten before we came.
    earlier_losses: Losses,
    /// When it was last read.
    read_at: u64,
    is_closed: bool,
    /// `None` for a flight recorder.
    attachment: Option<Attachment>,
}

impl<Observer: EventSink + Clone> Watch<Observer> {
    /// `observer` is given the process's clock.
    pub(crate) fn begin(
        pid: u32,
        pool_size: u64,
        observer: impl FnOnce(u64) -> Observer,
    ) -> Result<Self> {
        let begin = || -> Result<Self> {
            let host = Arc::new(Host::open(pid, Access::ReadAndWrite)?);
            let (copies, began) = (host.copies()?, host.now());
            let mut watch = Self {
                host,
                pid,
                spool: Spool::default(),
                observer: observer(began),
                asking: Vec::new(),
                followed: Vec::new(),
                began,
                polls: [began; 2],
            };
            for (address, descriptor) in copies {
                match descriptor.get(Word::FlightPool) {
                    0 => watch
                        .asking
                        .push(Attachment::new(&watch.host, address, pool_size)),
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
        self.host.now()
    }

    /// When the watch began.
    pub(crate) fn began(&self) -> u64 {
        self.began
    }

    /// All events before this time have been read.
    pub(crate) fn complete_until(&self) -> u64 {
        self.polls[0]
    }

    /// Whether any copy of the library has given us a pool.
    pub(crate) fn has_answer(&self) -> bool {
        !self.followed.is_empty()
    }

    pub(crate) fn observers(&self) -> impl Iterator<Item = &Observer> {
        self.followed.iter().map(|it| &it.sink.observer)
    }

    /// Reads what is new. To be called every few milliseconds.
    pub(crate) fn poll(&mut self) -> Result<Progress> {
        self.ask()
            .with_context(|| format!("process {}", self.pid))?;
        let now = self.now();
        self.polls = [self.polls[1], now];
        for followed in self.followed.iter_mut().filter(|it| !it.is_closed) {
            let pool = self.host.pool_at(followed.address);
            match followed.reader.follow(&pool, &mut followed.sink) {
                Ok(_) => followed.read_at = now,
                Err(_) => followed.is_closed = true,
            }
        }
        Ok(match (&self.followed[..], &self.asking[..]) {
            ([], [_, ..]) => Progress::Waiting,
            (followed, _) if followed.iter().all(|it| it.is_closed) => Progress::Over,
            _ => Progress::Recording,
        })
    }

    fn ask(&mut self) -> Result<()> {
        for mut attachment in std::mem::take(&mut self.asking) {
            match attachment.ask()? {
                Answer::NotYet => self.asking.push(attachment),
                Answer::Pool(address) => match self.follow(address, Some(attachment)) {
                    Err(_) if self.host.has_ended() => {}
                    result => result?,
                },
                Answer::Gone => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, address: u64, attachment: Option<Attachment>) -> Result<()> {
        let pool = self.host.pool_at(address);
        let mut reader = PoolReader::open(&pool)?;
        let mut sink = Both {
            log: EventLog::new(&self.spool),
            observer: self.observer.clone(),
        };
        if attachment.is_none() {
            reader.follow(&pool, &mut sink)?;
        }
        self.followed.push(Followed {
            address,
            earlier_losses: reader.losses(),
            reader,
            sink,
            read_at: self.host.now(),
            is_closed: false,
            attachment,
        });
        Ok(())
    }

    /// Frees about all that is older than `time`. See [`Window::keeps_open`].
    pub(crate) fn forget_before(&mut self, time: u64, keeps_open: bool) -> Result<()> {
        for followed in &mut self.followed {
            followed.sink.log.forget_before(time, keeps_open)?;
        }
        Ok(())
    }

    /// The last `nanos` of what has been read. `None` if no copy has answered.
    pub(crate) fn latest(&self, nanos: u64) -> Option<ProcessLog> {
        let pools = self.followed.iter().map(|followed| {
            let mut process = followed.reader.process().clone();
            self.host.describe(&mut process);
            PoolLog {
                process,
                events: followed.sink.log.clone(),
                losses: since(followed.earlier_losses, followed.reader.losses()),
                ended_at: u64::MAX,
                gone_by: None,
            }
        });
        let mut log = ProcessLog::new(pools.collect())?;
        log.window = Window {
            from: self.complete_until().saturating_sub(nanos).max(self.began),
            to: self.complete_until(),
            keeps_open: true,
        };
        Some(log)
    }

    /// Why there is nothing to show.
    pub(crate) fn why_silent(&self) -> anyhow::Error {
        let reason = match self.host.has_ended() {
            true => "it ended before it made an annotated call",
            false => {
                "it has made no annotated call, and only such a call can answer; give it work, or wait longer. \
                 To see where it hangs, start it with ANNOTATE_FLIGHT=1 and use `annotate stacks -p`"
            }
        };
        anyhow!("process {}: {reason}", self.pid)
    }

    /// Why [`Progress::Over`] has come.
    pub(crate) fn why_over(&self) -> String {
        let reason = match self.host.has_ended() {
            true => "has ended, or has called exec",
            false => "has ended the recording, as it does if this command is stopped for 2 s",
        };
        format!("process {} {reason}", self.pid)
    }

    /// Detaches, and returns all that was read since the watch began.
    pub(crate) fn finish(mut self) -> Result<(ProcessLog, Vec<Observer>)> {
        if self.has_answer() {
            self.asking.clear();
            self.poll()?;
        }
        let silence = self.why_silent();
        let was_closed = self.followed.iter().any(|it| it.is_closed);
        let (mut pools, mut observers) = (Vec::new(), Vec::new());
        for mut followed in self.followed {
            drop(followed.attachment);
            let mut process = followed.reader.process().clone();
            self.host.describe(&mut process);
            let outcome = followed
                .reader
                .finish(Some(followed.read_at), &mut followed.sink);
            pools.push(PoolLog {
                process,
                events: followed.sink.log,
                losses: since(followed.earlier_losses, outcome.losses),
                ended_at: outcome.ended_at,
                gone_by: None,
            });
            observers.push(followed.sink.observer);
        }
        let mut log = ProcessLog::new(pools).ok_or(silence)?;
        log.window.from = self.began;
        if was_closed {
            let what = "its events between the last read and its own end of the recording";
            log.left_out.push([what, LeftOut::LAST_WORDS].concat());
        }
        Ok((log, observers))
    }
}

fn since(earlier: Losses, mut losses: Losses) -> Losses {
    losses.overwritten = losses.overwritten.saturating_sub(earlier.overwritten);
    losses.dropped = losses.dropped.saturating_sub(earlier.dropped);
    losses
}

/// The log gets every event, and the observer those of ranges.
struct Both<Observer> {
    log: EventLog,
    observer: Observer,
}

impl<Observer: EventSink> EventSink for Both<Observer> {
    #[inline]
    fn next_record_at(&mut self, ticks: u64) {
        self.log.next_record_at(ticks);
    }

    #[inline]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.log.push(thread, range);
        self.observer.push(thread, range);
    }

    #[inline]
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        self.log.pop(thread, domain, end);
        self.observer.pop(thread, domain, end);
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.log.start(thread, range);
        self.observer.start(thread, range);
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.log.end(start, end);
        self.observer.end(start, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.log.mark(thread, mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.log.counter(thread, sample);
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.log.rename_thread(thread);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.log.forget_thread(thread);
    }
}
