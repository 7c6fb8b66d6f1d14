//! The life of the library in a process: load, the first attachment, `fork` and exit.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering, fence};

use super::{control, gate, recording, thread, window};
use crate::catalog::DomainInfo;
use crate::local::Inside;
use crate::{backend, config, os, process, report};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    /// No backend has ever been attached, and range calls do nothing.
    Idle = 0,
    /// Another thread is looking for tools. Waiting for it could deadlock with the loader's lock.
    Starting = 1,
    /// From here to exit the stacks are kept, heard or not.
    Attached = 2,
}

const NOT_STARTED: u8 = 3;

static STATUS: AtomicU8 = AtomicU8::new(NOT_STARTED);

// It shares a module with `STATUS` so that a linker that keeps one keeps both.
ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn at_load() {
        status();
    }
}

#[inline]
pub(super) fn is_idle() -> bool {
    STATUS.load(Ordering::Relaxed) == Status::Idle as u8
}

/// Starts the library, if a range has come before its constructor.
#[inline]
pub(super) fn status() -> Status {
    // Pairs with the releases in `start` and `attach`.
    match STATUS.load(Ordering::Acquire) {
        0 => Status::Idle,
        1 => Status::Starting,
        2 => Status::Attached,
        _ => start(),
    }
}

#[cold]
fn start() -> Status {
    if advance(NOT_STARTED, Status::Starting) {
        let _inside = Inside::enter();
        os::at_fork_in_child(forked);
        look_for_backends();
        advance(Status::Starting as u8, Status::Idle);
        gate::reset_all();
    }
    status()
}

fn advance(from: u8, to: Status) -> bool {
    STATUS
        .compare_exchange(from, to as u8, Ordering::AcqRel, Ordering::Acquire)
        .is_ok()
}

fn look_for_backends() {
    let config = config::get();
    if config.log {
        report::start_logging();
    }
    if config.paused || config.window.is_some() {
        control::start_paused();
    }
    let found = backend::attach_vendors().union(recording::start_from_environment(config));
    if found.is_empty() {
        return report::log(format_args!("no backend is attached, so ranges do nothing"));
    }
    attach(found);
    if let Some(config::Window { name, first, .. }) = &config.window {
        report::log(format_args!(
            "ANNOTATE_CAPTURE: ranges are paused until call {first} of {name:?}"
        ));
    } else if config.paused {
        report::log(format_args!(
            "ANNOTATE_PAUSED: ranges are paused until the program resumes or captures"
        ));
    }
}

pub(super) fn attach(backends: backend::Audience) {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.swap(true, Ordering::Relaxed) {
        os::pin_module();
        os::at_exit(exiting);
    }
    STATUS.store(Status::Attached as u8, Ordering::Release);
    control::attach(backends);
}

/// For a change that idle gates need not know of.
pub(super) fn reset_gates_unless_idle() {
    // Pairs with the fences in `gate`: we see the attachment, or sites then see the change.
    fence(Ordering::SeqCst);
    if !is_idle() {
        gate::reset_all();
    }
}

extern "C" fn forked() {
    os::close_inherited_descriptors();
    process::forked();
    thread::forked();
}

extern "C" fn exiting() {
    // Then nobody would answer for the writer, or release a lock that a thread held.
    if os::has_ended_other_threads() {
        return;
    }
    let _inside = Inside::enter();
    recording::finish_all();
    if !process::is_forked_child() {
        report_what_never_matched(config::get());
    }
}

fn report_what_never_matched(config: &config::Config) {
    for rule in config.domains.kept() {
        if !DomainInfo::all().any(|domain| rule.matches(domain.name)) {
            let used: Vec<_> = DomainInfo::all().map(|domain| domain.name).collect();
            report::warn(format_args!(
                "ANNOTATE_DOMAINS keeps {rule}, which matched no domain; the program used {used:?}"
            ));
        }
    }
    if let Some(config::Window { name, first, .. }) = &config.window {
        match window::calls() {
            0 => report::warn(format_args!(
                "ANNOTATE_CAPTURE names {name:?}, but no range with that static name ran"
            )),
            calls if calls <= *first => report::warn(format_args!(
                "ANNOTATE_CAPTURE begins at call {first} of {name:?}, counted from 0, but it ran {calls} times"
            )),
            _ => {}
        }
    }
    if !gate::any_asked() && DomainInfo::all().next().is_none() {
        report::log(format_args!("no annotated code ran"));
    }
    for domain in DomainInfo::all().filter(|domain| !domain.is_enabled()) {
        let name = domain.name;
        report::log(format_args!("at exit the domain {name:?} was disabled"));
    }
    if control::is_paused() {
        report::log(format_args!("at exit ranges were paused"));
    }
}
