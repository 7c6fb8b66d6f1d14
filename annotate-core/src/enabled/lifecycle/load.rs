//! Starting the library, as it is loaded or at its first use, and again in a forked child.

use annotate_trace::steps::Steps;

use super::attach::stay_until_exit;
use super::pools;
use crate::enabled::config;
use crate::enabled::runtime::{self, Gate, ReentryGuard, Status};
use crate::enabled::sys::{fork, os, report};
use crate::enabled::{backend, recorder};

// The constructor shares a module with `start`, so that a linker that keeps one keeps both.
ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn at_load() {
        ensure_started();
    }
}

/// Front ends call this on their slow paths, since another constructor may run before ours.
/// It also answers a watcher that has rung.
#[inline]
pub(crate) fn ensure_started() {
    if Status::needs_attention() {
        start();
    }
}

#[cold]
#[inline(never)]
fn start() {
    if Status::advance(Status::NotStarted, Status::Starting) {
        let (_reentry, _errno) = (ReentryGuard::enter(), os::KeptErrno::new());
        os::at_fork_in_child(after_fork_in_child);
        os::remember_scheduling();
        look_for_backends();
        Status::advance(Status::Starting, Status::Idle);
        Gate::reset_all();
        pools::let_watchers_find_us();
    } else {
        let _reentry = ReentryGuard::enter();
        pools::answer_doorbell();
    }
}

fn look_for_backends() {
    let config = config::get();
    if config.log {
        report::start_logging();
    }
    if config.starts_paused() {
        runtime::start_paused();
    }
    #[cfg(target_os = "linux")]
    super::copies::meet(config);
    let run_unheard = |work: &dyn Fn()| {
        let _reentry = ReentryGuard::enter();
        work();
    };
    let mut found = backend::attach_vendors(run_unheard).union(recorder::start_from_environment());
    if backend::pools::start_from_environment(config) {
        found = found.union(pools::install());
    }
    if found.is_empty() {
        return report::log(format_args!("no backend is attached, so ranges do nothing"));
    }
    stay_until_exit();
    runtime::attach(found);
    if let Some(Steps { name, first, .. }) = &config.window {
        runtime::begin_following_window();
        report::log(format_args!(
            "ANNOTATE_CAPTURE: ranges are paused until call {first} of {name:?}"
        ));
    } else if config.paused {
        report::log(format_args!(
            "ANNOTATE_PAUSED: ranges are paused until the program resumes or captures"
        ));
    }
}

extern "C" fn after_fork_in_child() {
    os::close_inherited_descriptors();
    fork::begin_generation();
    runtime::after_fork_in_child();
    backend::pools::after_fork_in_child();
    pools::follow_pools();
}
