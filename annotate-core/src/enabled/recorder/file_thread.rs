//! The thread that makes the writer's calls on an output's file, while there are other outputs.
//!
//! A call on a file can block for good, as on a network file system that has lost its server. The
//! writer can give up waiting for this thread, and go on with its other outputs. There is a further
//! thread only while one is blocked. Waking the thread slows every write, so a trace that is the only
//! output goes without.
//!
//! Writing a trace allocates and frees nothing here: glibc would reserve 64 MiB of addresses for the thread.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::watchdog::{self, CHECK_INTERVAL};
use crate::enabled::runtime::ReentryGuard;
use crate::enabled::sys::fork::{PerProcess, lock};
use crate::enabled::sys::os;

static THREADS: PerProcess<FileThreads> = PerProcess::new();

/// Something to be done with a file, which may block.
pub(super) trait FileWork: Send + 'static {
    fn run(&mut self);
}

/// Work that can be begun again and again, and that nobody need wait for without end.
pub(super) struct FileCall<W> {
    /// A call is under way for as long as this is shared.
    work: Arc<Mutex<W>>,
    /// Whether calls go to the file thread. Otherwise one that blocks takes the writer with it.
    pub(super) is_isolated: bool,
}

impl<W: FileWork> FileCall<W> {
    pub(super) fn new(work: W) -> Self {
        Self {
            work: Arc::new(Mutex::new(work)),
            is_isolated: false,
        }
    }

    /// Not for the time of a call, which may never return.
    pub(super) fn lock(&self) -> MutexGuard<'_, W> {
        lock(&self.work)
    }

    pub(super) fn begin(&self) {
        begin(self.work.clone(), self.is_isolated);
    }

    /// Returns `false` if the call is still under way after `timeout`.
    pub(super) fn wait_for(&self, timeout: Duration) -> bool {
        wait_until(&|| Arc::strong_count(&self.work) == 1, timeout)
    }

    /// The same for so many of the watchdog's intervals, during which the writer counts as alive.
    pub(super) fn wait_patiently(&self, checks: u32) -> bool {
        (0..checks).any(|_| {
            watchdog::note_progress();
            self.wait_for(CHECK_INTERVAL)
        })
    }
}

#[derive(Default)]
struct FileThreads {
    state: Mutex<State>,
    has_call: Condvar,
    has_returned: Condvar,
}

#[derive(Default)]
struct State {
    calls: VecDeque<Arc<Mutex<dyn FileWork>>>,
    /// How many threads are in no call.
    free: usize,
    is_stopped: bool,
}

fn threads() -> &'static FileThreads {
    THREADS.get_or_init(|_| FileThreads::default())
}

/// Starts the thread ahead of its first call, by when the program may have forbidden new threads.
pub(super) fn start() {
    let mut state = lock(&threads().state);
    state.is_stopped = false;
    state.find_free_thread();
}

/// Each thread ends once it has nothing to do.
pub(super) fn stop() {
    lock(&threads().state).is_stopped = true;
    threads().has_call.notify_all();
}

/// Where no thread can be had, the caller makes the call itself.
fn begin(call: Arc<Mutex<dyn FileWork>>, is_isolated: bool) {
    let mut state = lock(&threads().state);
    if is_isolated && state.find_free_thread() {
        state.calls.push_back(call);
        drop(state);
        threads().has_call.notify_one();
    } else {
        drop(state);
        lock(&call).run();
    }
}

fn wait_until(is_over: &dyn Fn() -> bool, timeout: Duration) -> bool {
    let state = lock(&threads().state);
    let woken = (threads().has_returned).wait_timeout_while(state, timeout, |_| !is_over());
    !woken.unwrap_or_else(PoisonError::into_inner).1.timed_out()
}

impl State {
    /// Returns whether there is a thread for one more call, after starting one if need be.
    fn find_free_thread(&mut self) -> bool {
        if self.free <= self.calls.len() && os::spawn(serve).is_ok() {
            self.free += 1;
        }
        self.free > self.calls.len()
    }
}

fn serve() {
    // Never left, so that an annotated allocator is unheard here to the very end.
    mem::forget(ReentryGuard::enter());
    let threads = threads();
    loop {
        let has_nothing_to_do = |state: &mut State| state.calls.is_empty() && !state.is_stopped;
        let woken = threads
            .has_call
            .wait_while(lock(&threads.state), has_nothing_to_do);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        state.free -= 1;
        let Some(call) = state.calls.pop_front() else {
            return;
        };
        drop(state);
        lock(&call).run();
        // The thread counts as free before the call is seen to be over, so that the next call starts
        // no other. The last owner of a call closes its file, which must not happen under the lock.
        lock(&threads.state).free += 1;
        drop(call);
        drop(lock(&threads.state));
        threads.has_returned.notify_all();
    }
}
