//! Completing the outputs at exit, and saying which settings had no effect.

use crate::enabled::backend::{BackendSet, recorder};
use crate::enabled::catalog::DomainInfo;
use crate::enabled::config;
use crate::enabled::runtime::{self, Gate};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::sys::{fork, os, report};

pub(super) extern "C" fn at_exit() {
    // The writer's thread is gone then, and a lock that another thread held stays held.
    if os::has_ended_other_threads() {
        return;
    }
    let _reentry = ReentryGuard::enter();
    runtime::detach(BackendSet::RECORDER);
    recorder::finish_all();
    if !fork::is_forked_child() {
        report_what_never_matched(config::get());
    }
}

fn report_what_never_matched(config: &config::Config) {
    let used: Vec<_> = DomainInfo::all().map(|domain| domain.name).collect();
    for line in config.domains.complaints(&used) {
        report::warn(format_args!("{line}"));
    }
    if let Some(config::Window { name, first, .. }) = &config.window {
        match runtime::calls_of_window_range() {
            0 => report::warn(format_args!(
                "ANNOTATE_CAPTURE names {name:?}, but no range with that static name ran"
            )),
            calls if calls <= *first => report::warn(format_args!(
                "ANNOTATE_CAPTURE begins at call {first} of {name:?}, counted from 0, but it ran {calls} times"
            )),
            _ => {}
        }
    }
    if !Gate::any_is_listed() && DomainInfo::all().next().is_none() {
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
