//! The one word that a site reads before doing anything else.
//!
//! It caches who hears the site, so that an idle call is a load and a branch. Whatever changes the
//! answer calls [`Gate::reset_all`], and each site then asks again at its next call.
//! `tests/suites/gate_model.rs` checks the orderings.

use std::sync::atomic::Ordering;

use super::layout::GateState;
use super::{AtomicUsize, fence};
use crate::types::intern::AtomicRef;

/// The gates of the sites that have run, newest first.
static LISTED: AtomicRef<Gate> = AtomicRef::new();
/// How many threads are walking that list.
static RESETS_RUNNING: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
#[repr(C)] // The state comes first, so that a site's address is also its state's.
pub(crate) struct Gate {
    state: AtomicUsize,
    next: AtomicRef<Gate>,
}

impl Gate {
    pub(crate) const fn new() -> Self {
        Self {
            state: AtomicUsize::new(GateState::UNLISTED.0),
            next: AtomicRef::new(),
        }
    }

    #[inline]
    pub(crate) fn state(&self) -> GateState {
        GateState(self.state.load(Ordering::Relaxed))
    }

    /// Whether any site has run.
    pub(crate) fn any_is_listed() -> bool {
        LISTED.get().is_some()
    }

    /// Where a watcher finds the list. It follows `next`, which is a gate's second word.
    pub(crate) fn list_address() -> usize {
        std::ptr::from_ref(&LISTED).expose_provenance()
    }

    /// Makes every site ask again. Call it after the change.
    pub(crate) fn reset_all() {
        static RESETS: AtomicUsize = AtomicUsize::new(0);

        let stale = GateState::after_reset(RESETS.fetch_add(1, Ordering::Relaxed));
        RESETS_RUNNING.fetch_add(1, Ordering::Relaxed);
        // Pairs with the fences in `begin_update` and `unlist`.
        fence(Ordering::SeqCst);
        for gate in std::iter::successors(LISTED.get(), |gate| gate.next.get()) {
            gate.state.store(stale.0, Ordering::Relaxed);
        }
        RESETS_RUNNING.fetch_sub(1, Ordering::Release);
    }

    /// For a forked child, in which the threads that were resetting are gone.
    pub(super) fn forget_resets() {
        RESETS_RUNNING.store(0, Ordering::Relaxed);
    }

    /// Whether the site has yet to run.
    pub(crate) fn is_new(&self) -> bool {
        self.state() == GateState::UNLISTED
    }

    /// Takes the gate off the list, before its memory goes. It then stays stale, and is never listed
    /// again. One thread at a time may call it.
    pub(crate) fn unlist(&'static self) {
        let is_self =
            |link: &&AtomicRef<Self>| link.get().is_some_and(|gate| std::ptr::eq(gate, self));
        let links = || std::iter::successors(Some(&LISTED), |link| Some(&link.get()?.next));
        // The exchange fails if a new gate has gone in front meanwhile.
        while links()
            .find(is_self)
            .is_some_and(|link| !link.replace(Some(self), self.next.get()))
        {}
        // Pairs with the fence in `reset_all`: we see that it runs, or it does not see this gate.
        fence(Ordering::SeqCst);
        while RESETS_RUNNING.load(Ordering::Acquire) != 0 {
            std::thread::yield_now();
        }
        self.state
            .store(GateState::BEING_LISTED.0, Ordering::Relaxed);
    }

    /// Call it before reading what the state depends on. The result stores the new state, unless a
    /// reset came in between and made that stale too.
    pub(super) fn begin_update(&'static self) -> impl FnOnce(GateState) {
        let mut seen = self.state();
        let mut may_store = seen.backends().is_none();
        if seen == GateState::UNLISTED || seen == GateState::BEING_LISTED {
            // No reset reaches an unlisted gate, so only the thread that lists it may settle it.
            seen = GateState::BEING_LISTED;
            may_store = self.replace(GateState::UNLISTED, seen);
            if may_store {
                self.list();
            }
        }
        // Pairs with the fence in `reset_all`: we see its change, or it sees this gate.
        fence(Ordering::SeqCst);
        move |state| {
            if may_store {
                self.replace(seen, state);
            }
        }
    }

    fn list(&'static self) {
        loop {
            let newest = LISTED.get();
            self.next.replace(self.next.get(), newest);
            if LISTED.replace(newest, self) {
                return;
            }
        }
    }

    fn replace(&self, old: GateState, new: GateState) -> bool {
        self.state
            .compare_exchange(old.0, new.0, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }
}
