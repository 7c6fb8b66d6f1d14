//! Where and how urgently the library's own threads run, on Linux.
//!
//! A new thread inherits these from its creator. That may be a real-time thread that is pinned to
//! one core and never yields it, so ours get what the process had at load instead.

use std::ffi::{c_int, c_ulong};
use std::sync::OnceLock;
use std::{mem, process};

/// Room for 8,192 processors, the most that Linux supports. A `cpu_set_t` holds only 1,024.
type Processors = [c_ulong; 8192 / c_ulong::BITS as usize];

const THIS_THREAD: libc::pid_t = 0;

static AT_LOAD: OnceLock<Scheduling> = OnceLock::new();

/// Each part is `None` if the system would not tell it.
struct Scheduling {
    processors: Option<Processors>,
    policy_and_priority: Option<(c_int, c_int)>,
    niceness: Option<c_int>,
}

/// Notes how the main thread is scheduled, whichever thread is loading the library.
pub(crate) fn remember_scheduling() {
    let main_thread = process::id().cast_signed();
    let _ = AT_LOAD.set(Scheduling {
        processors: processors(main_thread),
        policy_and_priority: policy_and_priority(main_thread),
        niceness: niceness(main_thread),
    });
}

/// For the creator of `thread`, which cannot do this itself if it never gets to run.
///
/// Only what differs is set, since a sandbox may forbid these calls. A refusal leaves the thread as
/// it is.
pub(super) fn restore_for(thread: libc::pthread_t) {
    let Some(at_load) = AT_LOAD.get() else { return };
    if let Some(wanted) = &at_load.processors
        && processors(THIS_THREAD) != at_load.processors
    {
        // SAFETY: `spawn` has not detached the thread yet, and the size is that of the set.
        unsafe {
            libc::pthread_setaffinity_np(thread, size_of_val(wanted), wanted.as_ptr().cast())
        };
    }
    if let Some((policy, priority)) = at_load.policy_and_priority
        && policy_and_priority(THIS_THREAD) != at_load.policy_and_priority
    {
        // SAFETY: `spawn` has not detached the thread yet, and the pointer is to a live value.
        unsafe { libc::pthread_setschedparam(thread, policy, &parameters(priority)) };
    }
}

/// For the new thread itself: there is no such call on a `pthread_t`.
pub(super) fn restore_niceness() {
    if let Some(wanted) = AT_LOAD.get().and_then(|at_load| at_load.niceness)
        && niceness(THIS_THREAD) != Some(wanted)
    {
        // SAFETY: it takes only numbers. On Linux it acts on one thread.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, wanted) };
    }
}

fn processors(thread: libc::pid_t) -> Option<Processors> {
    let mut set: Processors = [0; size_of::<Processors>() / size_of::<c_ulong>()];
    // SAFETY: the size is that of the set.
    let result =
        unsafe { libc::sched_getaffinity(thread, size_of_val(&set), set.as_mut_ptr().cast()) };
    (result == 0).then_some(set)
}

fn policy_and_priority(thread: libc::pid_t) -> Option<(c_int, c_int)> {
    // SAFETY: it takes only a number.
    let policy = unsafe { libc::sched_getscheduler(thread) };
    let mut found = parameters(0);
    // SAFETY: the pointer is to a live value.
    let result = unsafe { libc::sched_getparam(thread, &mut found) };
    (policy >= 0 && result == 0).then_some((policy, found.sched_priority))
}

fn niceness(thread: libc::pid_t) -> Option<c_int> {
    // The system call gives 20 minus the niceness. In the wrapper's result, -1 may be either a
    // niceness or a failure.
    // SAFETY: it takes only numbers.
    let result = unsafe { libc::syscall(libc::SYS_getpriority, libc::PRIO_PROCESS, thread) };
    (result > 0).then(|| 20 - result as c_int)
}

fn parameters(priority: c_int) -> libc::sched_param {
    // SAFETY: all zeroes is a `sched_param`.
    let mut parameters: libc::sched_param = unsafe { mem::zeroed() };
    parameters.sched_priority = priority;
    parameters
}
