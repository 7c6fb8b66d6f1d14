//! Who hears what: the attached backends, pause, capture and the domains' switches.
//!
//! Each change is followed by `Gate::reset_all`, whose fence orders it for the sites.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering, fence};
use std::sync::{Mutex, MutexGuard};

use super::gate::Gate;
use super::status::Status;
use crate::enabled::backend::BackendSet;
use crate::enabled::catalog::DomainInfo;
use crate::enabled::sys::fork::{self, PerProcess};
use crate::enabled::sys::reentry::ReentryGuard;

static ATTACHED: AtomicU8 = AtomicU8::new(0);
static PAUSED: AtomicBool = AtomicBool::new(false);
static OPEN_CAPTURES: AtomicUsize = AtomicUsize::new(0);
/// In a forked child, the thread that called `fork`. Only its captures stay open.
static FORKED_BY: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The captures that this thread has opened, and has not closed itself.
    static OPENED_HERE: Cell<usize> = const { Cell::new(0) };
}

/// A number that no other living thread has, and that the thread keeps in a forked child.
fn this_thread() -> usize {
    OPENED_HERE.with(|count| ptr::from_ref(count).addr())
}

#[inline]
pub(crate) fn attached() -> BackendSet {
    // Pairs with the release in `attach`, before which the backend was installed.
    BackendSet::from_bits(ATTACHED.load(Ordering::Acquire))
}

/// Who hears a range that begins now in `domain`, on a thread that is not paused.
#[inline]
pub(super) fn backends_for(domain: &DomainInfo) -> BackendSet {
    if is_paused() || !domain.is_enabled() {
        BackendSet::EMPTY
    } else {
        attached()
    }
}

#[inline]
pub(crate) fn is_paused() -> bool {
    PAUSED.load(Ordering::Relaxed)
}

pub(crate) fn attach(backends: BackendSet) {
    Status::set(Status::Attached);
    ATTACHED.fetch_or(backends.bits(), Ordering::Release);
    Gate::reset_all();
}

pub(crate) fn detach(backends: BackendSet) {
    ATTACHED.fetch_and(!backends.bits(), Ordering::Release);
    Gate::reset_all();
}

/// Pauses our ranges before any backend is attached, so that no vendor is told.
pub(crate) fn start_paused() {
    PAUSED.store(true, Ordering::Relaxed);
}

pub(crate) fn set_domain_enabled(domain: &DomainInfo, enabled: bool) {
    if domain.set_enabled(enabled) {
        reset_gates_unless_idle();
    }
}

/// For a change that idle gates need not know of.
fn reset_gates_unless_idle() {
    // Pairs with the fences in `Gate`: we see the attachment, or sites then see the change.
    fence(Ordering::SeqCst);
    if !Status::is_idle() {
        Gate::reset_all();
    }
}

/// Held while pausing or resuming, so that vendors hear of changes in their true order.
///
/// A library's constructor may pause or resume while it holds the loader's lock. So nothing may call
/// the loader under this one.
pub(crate) struct ControlLock {
    _held: MutexGuard<'static, ()>,
    _reentry: ReentryGuard,
}

/// One open capture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CaptureToken {
    pub(super) fork_generation: u32,
    pub(super) opened_by: usize,
}

impl ControlLock {
    pub(crate) fn lock() -> Self {
        static LOCK: PerProcess<Mutex<()>> = PerProcess::new();
        let reentry = ReentryGuard::enter();
        for (_, backend) in attached().iter() {
            backend.prepare_to_pause();
        }
        Self {
            _held: fork::lock(LOCK.get_or_init(|_| Mutex::new(()))),
            _reentry: reentry,
        }
    }

    /// A vendor is running whenever our ranges are: it resumes first, and pauses last.
    pub(crate) fn set_paused(&self, paused: bool) {
        let tell_vendors = || {
            for (_, backend) in attached().iter() {
                backend.set_paused(paused);
            }
        };
        if !paused {
            tell_vendors();
        }
        if PAUSED.swap(paused, Ordering::Relaxed) != paused {
            reset_gates_unless_idle();
        }
        if paused {
            tell_vendors();
        }
    }

    pub(crate) fn open_capture(&self) -> CaptureToken {
        if OPEN_CAPTURES.fetch_add(1, Ordering::Relaxed) == 0 {
            self.set_paused(false);
        }
        OPENED_HERE.set(OPENED_HERE.get() + 1);
        CaptureToken {
            fork_generation: fork::generation(),
            opened_by: this_thread(),
        }
    }

    pub(crate) fn close_capture(&self, capture: CaptureToken) {
        if capture.opened_by == this_thread() {
            OPENED_HERE.set(OPENED_HERE.get().saturating_sub(1));
        }
        if capture.fork_generation == fork::generation()
            || capture.opened_by == FORKED_BY.load(Ordering::Relaxed)
        {
            // Only the holder of the lock changes the count.
            let others = OPEN_CAPTURES.load(Ordering::Relaxed).saturating_sub(1);
            OPEN_CAPTURES.store(others, Ordering::Relaxed);
        }
        if OPEN_CAPTURES.load(Ordering::Relaxed) == 0 {
            self.set_paused(true);
        }
    }
}

/// A forked child keeps the captures of the thread that forked. The threads that would close the
/// others are gone.
pub(super) fn forget_captures_of_other_threads() {
    FORKED_BY.store(this_thread(), Ordering::Relaxed);
    OPEN_CAPTURES.fetch_min(OPENED_HERE.get(), Ordering::Relaxed);
}
