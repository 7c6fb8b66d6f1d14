//! Who hears what: the attached backends, pause, capture and the domains' switches.
//!
//! Each change is followed by `Gate::reset_all`, whose fence orders it for the sites.
//!
//! A copy of the library that follows another hands each change to its leader, which then calls the
//! `switch` functions of every copy.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering, fence};
use std::sync::{Mutex, MutexGuard};

use super::gate::Gate;
use super::reentry::ReentryGuard;
use super::status::Status;
use crate::enabled::backend::BackendSet;
use crate::enabled::backend::copies::interface::{CaptureToken, Follower, FollowerId, Text};
use crate::enabled::backend::copies::{self, followers};
use crate::enabled::catalog::DomainInfo;
use crate::enabled::sys::fork::{self, PerProcess};

static ATTACHED: AtomicU8 = AtomicU8::new(0);
/// [`PAUSED`] and [`FOLLOWS_WINDOW`], in one word so that an event that has no gate tests both at once.
static SWITCHES: AtomicU8 = AtomicU8::new(0);
const PAUSED: u8 = 1;
/// Another process's capture window decides whether this one is paused.
const FOLLOWS_WINDOW: u8 = 2;
static HAS_STARTED_PAUSED: AtomicBool = AtomicBool::new(false);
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

/// Who hears a range that begins now in `domain`, on a thread that is not paused. If the process
/// follows a window, `follow` first brings it up to date.
#[inline]
pub(super) fn backends_for(domain: &DomainInfo, follow: impl FnOnce()) -> BackendSet {
    let is_paused = match SWITCHES.load(Ordering::Relaxed) {
        0 => false,
        PAUSED => true,
        _ => {
            follow();
            is_paused()
        }
    };
    if is_paused || !domain.is_enabled() {
        BackendSet::EMPTY
    } else {
        attached()
    }
}

#[inline]
pub(crate) fn is_paused() -> bool {
    SWITCHES.load(Ordering::Relaxed) & PAUSED != 0
}

/// While it does, no gate may be settled.
pub(super) fn follows_window() -> bool {
    SWITCHES.load(Ordering::Relaxed) & FOLLOWS_WINDOW != 0
}

pub(super) fn set_follows_window(follows: bool) {
    if set_switch(FOLLOWS_WINDOW, follows) && follows {
        reset_gates_unless_idle();
    }
}

/// Returns whether that was a change.
fn set_switch(switch: u8, is_on: bool) -> bool {
    let before = match is_on {
        true => SWITCHES.fetch_or(switch, Ordering::Relaxed),
        false => SWITCHES.fetch_and(!switch, Ordering::Relaxed),
    };
    (before & switch != 0) != is_on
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
    HAS_STARTED_PAUSED.store(true, Ordering::Relaxed);
    set_switch(PAUSED, true);
}

pub(crate) extern "C" fn set_paused(paused: bool) {
    let _reentry = ReentryGuard::enter();
    match copies::leader() {
        Some(leader) => (leader.set_paused)(paused),
        None => ControlLock::lock().switch(paused, Reach::RangesAndVendors),
    }
}

pub(crate) extern "C" fn open_capture() -> CaptureToken {
    let _reentry = ReentryGuard::enter();
    match copies::leader() {
        Some(leader) => (leader.open_capture)(),
        None => ControlLock::lock().open_capture(Reach::RangesAndVendors),
    }
}

pub(crate) extern "C" fn close_capture(capture: CaptureToken) {
    let _reentry = ReentryGuard::enter();
    match copies::leader() {
        Some(leader) => (leader.close_capture)(capture),
        None => ControlLock::lock().close_capture(capture, Reach::RangesAndVendors),
    }
}

pub(crate) fn set_domain_enabled(domain: &DomainInfo, enabled: bool) {
    let name = Text::new(domain.name);
    if let Some(leader) = copies::leader() {
        return (leader.set_domain_enabled)(name, enabled);
    }
    let _lock = copies::is_leader().then(ControlLock::lock_unprepared);
    switch_domain(domain, enabled);
    followers().for_each(|follower| (follower.switch_domain)(name, enabled));
}

/// Takes on a copy that has just loaded, and brings it to the state of the others.
pub(crate) extern "C" fn admit(follower: &'static Follower, starts_paused: bool) -> FollowerId {
    let lock = ControlLock::lock_unprepared();
    // The program may have set the variables only before it loaded this copy.
    if starts_paused
        && !HAS_STARTED_PAUSED.swap(true, Ordering::Relaxed)
        && OPEN_CAPTURES.load(Ordering::Relaxed) == 0
    {
        lock.switch_all_ranges(true);
    }
    (follower.switch_ranges)(is_paused());
    for domain in DomainInfo::all().filter(|domain| !domain.is_enabled()) {
        (follower.switch_domain)(Text::new(domain.name), false);
    }
    copies::add_follower(follower);
    followers().count() as FollowerId
}

pub(crate) extern "C" fn prepare_to_pause() {
    let _reentry = ReentryGuard::enter();
    for (_, backend) in attached().iter() {
        backend.prepare_to_pause();
    }
}

pub(crate) extern "C" fn switch_backends(paused: bool) {
    let _reentry = ReentryGuard::enter();
    for (_, backend) in attached().iter() {
        backend.set_paused(paused);
    }
}

pub(crate) extern "C" fn switch_ranges(paused: bool) {
    if set_switch(PAUSED, paused) {
        reset_gates_unless_idle();
    }
}

pub(crate) fn switch_domain(domain: &DomainInfo, enabled: bool) {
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

/// What a capture resumes and pauses.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Ranges,
    RangesAndVendors,
}

/// Held while pausing or resuming, so that vendors hear of changes in their true order.
///
/// A library's constructor may pause or resume while it holds the loader's lock. So nothing may call
/// the loader under this one.
pub(super) struct ControlLock {
    _held: MutexGuard<'static, ()>,
    _reentry: ReentryGuard,
}

impl ControlLock {
    pub(super) fn lock() -> Self {
        prepare_to_pause();
        followers().for_each(|follower| (follower.prepare_to_pause)());
        Self::lock_unprepared()
    }

    /// For a change of which no backend is told.
    pub(super) fn lock_unprepared() -> Self {
        static LOCK: PerProcess<Mutex<()>> = PerProcess::new();
        let reentry = ReentryGuard::enter();
        Self {
            _held: LOCK.lock(),
            _reentry: reentry,
        }
    }

    /// A vendor is running whenever any copy's ranges are: it resumes first, and pauses last.
    fn switch(&self, paused: bool, reach: Reach) {
        if let Reach::Ranges = reach {
            return self.switch_all_ranges(paused);
        }
        let switch_followers = || followers().for_each(|it| (it.switch_backends)(paused));
        if paused {
            self.switch_all_ranges(paused);
            switch_followers();
            switch_backends(paused);
        } else {
            switch_backends(paused);
            switch_followers();
            self.switch_all_ranges(paused);
        }
    }

    fn switch_all_ranges(&self, paused: bool) {
        switch_ranges(paused);
        followers().for_each(|follower| (follower.switch_ranges)(paused));
    }

    pub(super) fn open_capture(&self, reach: Reach) -> CaptureToken {
        if OPEN_CAPTURES.fetch_add(1, Ordering::Relaxed) == 0 {
            self.switch(false, reach);
        }
        OPENED_HERE.set(OPENED_HERE.get() + 1);
        CaptureToken {
            fork_generation: fork::generation(),
            opened_by: this_thread(),
        }
    }

    pub(super) fn close_capture(&self, capture: CaptureToken, reach: Reach) {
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
            self.switch(true, reach);
        }
    }
}

/// A forked child keeps the captures of the thread that forked. The threads that would close the
/// others are gone.
pub(super) fn forget_captures_of_other_threads() {
    FORKED_BY.store(this_thread(), Ordering::Relaxed);
    OPEN_CAPTURES.fetch_min(OPENED_HERE.get(), Ordering::Relaxed);
}
