//! Samples the stacks of other processes' threads, and stops none of them.
//!
//! ```text
//! perf ──▶ records ──▶ family ──▶ timeline, for each thread ──▶ sample log ──▶ sampled: names ──▶ trace
//!                       ▲  └──▶ address space: unwinding ──▶ raw stacks ─────────┘
//! /proc ──▶ blocked ────┘
//! ```

mod address_space;
mod blocked;
mod family;
mod folding;
mod module;
mod perf;
mod raw_stacks;
mod records;
mod sampled;
mod snapshot;
mod symbols;
mod system_calls;
mod task;
mod timeline;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use self::family::{Family, Means};
use self::perf::Perf;
use super::descendants;
use crate::source::pools::Spool;

pub(crate) use sampled::Sampled;
pub(crate) use snapshot::blocked_threads;

/// The smallest ring that perf is given holds the samples of a little more than this.
const TICK: Duration = Duration::from_millis(5);
/// Looking at threads through `/proc` takes at most one part in so many of a core.
const LOOKING_SHARE: u64 = 20;
/// In nanoseconds. Perf's rings fill meanwhile.
const LONGEST_LOOK: u64 = 2_000_000;

/// Whether it lives, and we have a debugger's rights over it.
pub(crate) fn can_be_sampled(pid: u32) -> bool {
    super::target::Target::open(pid).is_ok()
}

/// A sampler that has yet to be told its processes.
pub(crate) struct Preparation(Result<Perf, String>);

impl Preparation {
    /// For the command that this thread starts next, from its `exec` on.
    pub(crate) fn for_command() -> Self {
        Self(Perf::for_children())
    }

    /// For a running process and its descendants.
    pub(crate) fn for_process(pid: u32) -> Self {
        Self(Perf::for_threads(|| {
            let family = [pid].into_iter().chain(descendants::of(pid));
            Vec::from_iter(
                family
                    .filter(|&it| it != std::process::id())
                    .flat_map(task::threads_of),
            )
        }))
    }

    /// The line to give the user, if perf is refused.
    pub(crate) fn refusal(&self) -> Option<String> {
        let why = self.0.as_ref().err()?;
        Some(format!("only blocked threads are sampled, since {why}"))
    }

    pub(crate) fn start(self, pid: u32, spool: Spool) -> Sampler {
        let perf = self.0.ok();
        let means = match perf.as_ref().map(Perf::is_from_exec) {
            Some(true) => Means::PerfFromExec,
            Some(false) => Means::PerfFromNow,
            None => Means::ProcAlone,
        };
        let family = Arc::new(Mutex::new(Family::new(pid, means, spool)));
        let (stop, stopped) = mpsc::channel();
        let shared = Arc::clone(&family);
        let thread = thread::spawn(move || follow(perf, &shared, &stopped));
        Sampler {
            family,
            stop,
            thread,
        }
    }
}

pub(crate) struct Sampler {
    family: Arc<Mutex<Family>>,
    stop: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    pub(crate) fn so_far(&self) -> Sampled {
        lock(&self.family).sampled()
    }

    /// Frees about all that is more than so many nanoseconds old.
    pub(crate) fn keep_only_last(&self, nanos: u64) {
        lock(&self.family).forget_before(now().saturating_sub(nanos));
    }

    pub(crate) fn finish(self) -> Sampled {
        drop(self.stop);
        self.thread.join().expect("sampling does not panic");
        lock(&self.family).sampled()
    }
}

fn follow(mut perf: Option<Perf>, family: &Mutex<Family>, stopped: &mpsc::Receiver<()>) {
    let mut next_look = 0;
    loop {
        let is_last = stopped.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
        let mut family = lock(family);
        if is_last {
            family.look_at_threads(u64::MAX);
        }
        let time = now();
        if let Some(perf) = &mut perf {
            perf.drain(time, |record| family.take(record));
        }
        family.advance_to(time);
        if is_last {
            return;
        }
        if time >= next_look {
            let before = clock(ClockId::ThreadCPUTime);
            family.look_at_threads(LONGEST_LOOK);
            next_look = time + LOOKING_SHARE * (clock(ClockId::ThreadCPUTime) - before);
        }
    }
}

fn lock(family: &Mutex<Family>) -> MutexGuard<'_, Family> {
    family.lock().unwrap_or_else(PoisonError::into_inner)
}

fn clock(id: ClockId) -> u64 {
    Duration::try_from(clock_gettime(id)).map_or(0, |it| it.as_nanos() as u64)
}

/// The machine's monotonic clock, which perf gives whatever a time namespace adds.
fn now() -> u64 {
    static OWN_OFFSET: std::sync::LazyLock<i64> =
        std::sync::LazyLock::new(|| super::target::monotonic_offset("self"));
    clock(ClockId::Monotonic).saturating_add_signed(-*OWN_OFFSET)
}
