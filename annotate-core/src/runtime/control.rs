//! Who hears what: the attached backends, pause, capture and the domains' switches.
//!
//! The atomics here are relaxed. A change is followed by `gate::reset_all`, whose fence orders it.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::{gate, startup};
use crate::backend::Audience;
use crate::catalog::DomainInfo;
use crate::local::Inside;
use crate::process::{self, PerProcess};

static ATTACHED: AtomicU8 = AtomicU8::new(0);
static PAUSED: AtomicBool = AtomicBool::new(false);
static OPEN_CAPTURES: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(super) fn attached() -> Audience {
    // Pairs with the release in `attach`, after which the backend's slot is filled.
    Audience::from_low_bits(ATTACHED.load(Ordering::Acquire).into())
}

/// Who hears a range that begins now in `domain`, on a thread that is not paused.
#[inline]
pub(super) fn audience(domain: &DomainInfo) -> Audience {
    if is_paused() || !domain.is_enabled() {
        Audience::NOBODY
    } else {
        attached()
    }
}

#[inline]
pub(super) fn is_paused() -> bool {
    PAUSED.load(Ordering::Relaxed)
}

pub(super) fn attach(backends: Audience) {
    ATTACHED.fetch_or(backends.bits(), Ordering::Release);
    gate::reset_all();
}

pub(super) fn detach(backends: Audience) {
    ATTACHED.fetch_and(!backends.bits(), Ordering::Release);
    gate::reset_all();
}

/// Pauses our ranges before any backend is attached, so that no vendor is told.
pub(super) fn start_paused() {
    PAUSED.store(true, Ordering::Relaxed);
}

pub(super) fn set_domain_enabled(domain: &DomainInfo, enabled: bool) {
    if domain.set_enabled(enabled) {
        startup::reset_gates_unless_idle();
    }
}

/// The right to change the state, so that vendors hear of changes in the order that they happen.
pub(super) struct Switch {
    _turn: MutexGuard<'static, ()>,
    _inside: Inside,
}

impl Switch {
    pub(super) fn lock() -> Self {
        static TURN: PerProcess<Mutex<()>> = PerProcess::new();
        let inside = Inside::enter();
        startup::status();
        Self {
            _turn: process::lock(TURN.get_or_init(|_| Mutex::new(()))),
            _inside: inside,
        }
    }

    /// A vendor is running whenever our ranges are: it resumes first, and pauses last.
    fn set_paused(&self, paused: bool) {
        let tell_vendors = || {
            for (_, backend) in attached().backends() {
                backend.set_paused(paused);
            }
        };
        if !paused {
            tell_vendors();
        }
        if PAUSED.swap(paused, Ordering::Relaxed) != paused {
            startup::reset_gates_unless_idle();
        }
        if paused {
            tell_vendors();
        }
    }

    pub(super) fn open_capture(&self) {
        if OPEN_CAPTURES.fetch_add(1, Ordering::Relaxed) == 0 {
            self.set_paused(false);
        }
    }

    pub(super) fn close_capture(&self) {
        if OPEN_CAPTURES.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.set_paused(true);
        }
    }
}

pub(crate) fn set_paused(paused: bool) {
    Switch::lock().set_paused(paused);
}

/// An open capture.
#[derive(Debug)]
pub struct CaptureGuard {
    /// Like a range, a capture that is reached from inside the library does nothing.
    is_open: bool,
}

pub fn capture() -> CaptureGuard {
    let opened = Inside::from_outside().map(|_inside| Switch::lock().open_capture());
    CaptureGuard {
        is_open: opened.is_some(),
    }
}

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        if self.is_open {
            Switch::lock().close_capture();
        }
    }
}

pub(crate) fn backends() -> Vec<&'static str> {
    let _inside = Inside::enter();
    startup::status();
    attached().names().collect()
}
