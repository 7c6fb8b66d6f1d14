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
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::enabled::runtime::ReentryGuard;
use crate::enabled::sys::fork::{PerProcess, lock};
use crate::enabled::sys::os;

static THREADS: PerProcess<FileThreads> = PerProcess::new();

/// A call that may block. It is under way for as long as its `Arc` is shared.
pub(super) trait FileCall: Send + Sync {
    fn make(&self);
}

#[derive(Default)]
struct FileThreads {
    state: Mutex<State>,
    has_call: Condvar,
    has_returned: Condvar,
}

#[derive(Default)]
struct State {
    calls: VecDeque<Arc<dyn FileCall>>,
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
pub(super) fn begin(call: Arc<dyn FileCall>) {
    let mut state = lock(&threads().state);
    if state.find_free_thread() {
        state.calls.push_back(call);
        drop(state);
        threads().has_call.notify_one();
    } else {
        drop(state);
        call.make();
    }
}

/// Returns `false` if the call is still under way after `timeout`.
pub(super) fn wait_for(call: &Arc<impl FileCall>, timeout: Duration) -> bool {
    let is_under_way = |_: &mut State| Arc::strong_count(call) > 1;
    let state = lock(&threads().state);
    let woken = threads()
        .has_returned
        .wait_timeout_while(state, timeout, is_under_way);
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
        call.make();
        // The thread counts as free before the call is seen to be over, so that the next call starts
        // no other. The last owner of a call closes its file, which must not happen under the lock.
        lock(&threads.state).free += 1;
        drop(call);
        drop(lock(&threads.state));
        threads.has_returned.notify_all();
    }
}
