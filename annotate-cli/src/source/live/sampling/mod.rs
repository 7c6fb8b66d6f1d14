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
mod frame_pointer;
mod module;
mod perf;
mod raw_stacks;
mod records;
mod ring;
mod sampled;
mod snapshot;
mod symbols;
mod system_calls;
mod task;
mod timeline;
mod truncation;
mod unwind_table;

use std::num::NonZeroU64;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::time::ClockId;

use self::family::{Family, Means};
use self::perf::Perf;
use self::records::Record;
use super::clock::{self, machine_time};
use super::{descendants, threads};
use crate::source::lock::lock;
use crate::source::pools::Spool;

pub(crate) use sampled::Sampled;
pub(crate) use snapshot::blocked_threads;

/// The smallest ring that perf is given holds the samples of a little more than this and the slack.
const TICK: Duration = Duration::from_micros(4500);
/// In nanoseconds. Our pauses may then end at one of perf's interrupts, and cost the program none of their own.
const TIMER_SLACK: u64 = perf::PERIOD + perf::PERIOD / 10;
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
            Vec::from_iter(descendants::family_of(pid).flat_map(threads::listed))
        }))
    }

    /// The line to give the user, if perf is refused.
    pub(crate) fn refusal(&self) -> Option<String> {
        let why = self.0.as_ref().err()?;
        Some(format!("only blocked threads are sampled, since {why}"))
    }

    /// The calling thread must start no program afterwards, which would inherit its timer slack.
    pub(crate) fn start(self, pid: u32, spool: Spool) -> Sampler {
        let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(TIMER_SLACK));
        let perf = self.0.ok();
        let means = match perf.as_ref().map(Perf::is_from_exec) {
            Some(true) => Means::PerfFromExec,
            Some(false) => Means::PerfFromNow,
            None => Means::ProcAlone,
        };
        // With many threads this takes longer than a ring lasts.
        let mut family = Family::new(pid, means, spool);
        if let Some(perf) = perf.as_ref().filter(|_| means == Means::PerfFromNow) {
            perf.enable();
            // Nothing is known of the time before.
            family.take(Record::loss(0, machine_time()));
        }
        let family = Arc::new(Mutex::new(family));
        let (stop, stopped) = mpsc::channel();
        let shared = Arc::clone(&family);
        let builder = thread::Builder::new().name("sampler".to_owned());
        let thread = builder.spawn(move || follow(perf, &shared, &stopped));
        let thread = thread.expect("a thread can be started");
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
        lock(&self.family).forget_before(machine_time().saturating_sub(nanos));
    }

    pub(crate) fn finish(self) -> Sampled {
        drop(self.stop);
        self.thread.join().expect("sampling does not panic");
        lock(&self.family).sampled()
    }
}

fn follow(mut perf: Option<Perf>, family: &Mutex<Family>, stopped: &mpsc::Receiver<()>) {
    let mut catch_up = |family: &mut Family| {
        let time = machine_time();
        if let Some(perf) = &mut perf {
            perf.drain(time, |record| family.take(record));
        }
        family.advance_to(time);
        time
    };
    let mut next_look = 0;
    while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        let mut family = lock(family);
        let time = catch_up(&mut family);
        if time >= next_look {
            let before = clock::read(ClockId::ThreadCPUTime);
            family.look_at_threads(LONGEST_LOOK);
            next_look = time + LOOKING_SHARE * (clock::read(ClockId::ThreadCPUTime) - before);
        }
    }
    // The stacks that there was no time for. Perf must still tell which threads wake meanwhile.
    let mut family = lock(family);
    let end = catch_up(&mut family);
    family.end_at(end);
    while !family.look_at_threads(LONGEST_LOOK) {
        catch_up(&mut family);
    }
    catch_up(&mut family);
}
