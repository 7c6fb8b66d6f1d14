//! Completing the outputs at exit, and saying which settings had no effect.

use std::sync::atomic::{AtomicBool, Ordering};

use annotate_trace::steps::Steps;

use crate::enabled::backend::{copies, pools};
use crate::enabled::catalog::DomainInfo;
use crate::enabled::runtime::{self, Gate, ReentryGuard};
use crate::enabled::sys::{fork, os, report};
use crate::enabled::{config, recorder};

/// Whether the program, or whoever started it, has attached a backend. A watcher does not count.
static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

/// The last destructor of our module. It runs after the exit handlers and the destructors of C++
/// globals, whose ranges are recorded too.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static LAST_DESTRUCTOR: extern "C" fn() = {
    extern "C" fn finish_everything() {
        finish();
        let _reentry = ReentryGuard::enter();
        super::pools::finish();
    }
    finish_everything
};

/// Has the outputs completed at exit. It shares a module with the destructor, so that a linker that
/// keeps one keeps both.
#[inline(never)]
pub(super) fn register() {
    /// Saves what there is, in case a later handler crashes, calls `_exit` or closes stderr.
    extern "C" fn save() {
        let _reentry = ReentryGuard::enter();
        recorder::save_before_exit();
    }

    IS_REGISTERED.store(true, Ordering::Relaxed);
    os::at_exit(if cfg!(target_os = "linux") {
        save
    } else {
        finish
    });
}

extern "C" fn finish() {
    // Once the system has ended the other threads, the writer is gone and their locks stay held.
    if !IS_REGISTERED.load(Ordering::Relaxed) || os::has_ended_other_threads() {
        return;
    }
    let _reentry = ReentryGuard::enter();
    recorder::finish_at_exit();
    runtime::leave_window_board();
    // A leader speaks for all copies, and a launcher's first process for its workers.
    if !fork::is_forked_child() && copies::leader().is_none() && !pools::is_later_in_launch() {
        report_what_never_matched(config::get());
    }
}

fn report_what_never_matched(config: &config::Config) {
    let mut used: Vec<_> = DomainInfo::all().map(|domain| domain.name).collect();
    for follower in copies::followers() {
        for name in (0..).map_while(|number| (follower.domain_name)(number).get()) {
            if !used.contains(&name) {
                used.push(name);
            }
        }
    }
    for line in config.domains.complaints("ANNOTATE_DOMAINS", &used) {
        report::warn(format_args!("{line}"));
    }
    if let Some(Steps { name, first, .. }) = &config.window {
        match runtime::calls_of_window_range() {
            0 if runtime::has_job_called_window_range() => {}
            0 => report::warn(format_args!(
                "ANNOTATE_CAPTURE names {name:?}, but no range of that name ran in this process, or the name is not static"
            )),
            calls if calls <= *first => report::warn(format_args!(
                "ANNOTATE_CAPTURE begins at call {first} of {name:?}, counted from 0, but it ran {calls} times"
            )),
            _ => {}
        }
    }
    if !Gate::any_is_listed() && used.is_empty() {
        report::log(format_args!("no annotated code ran"));
    }
    for domain in DomainInfo::all().filter(|domain| !domain.is_enabled()) {
        let name = domain.name;
        report::log(format_args!("at exit the domain {name:?} was disabled"));
    }
    if runtime::is_paused() {
        report::log(format_args!("at exit ranges were paused"));
    }
}
