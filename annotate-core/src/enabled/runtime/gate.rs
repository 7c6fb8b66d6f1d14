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

    /// Makes every site ask again. Call it after the change.
    pub(crate) fn reset_all() {
        static RESETS: AtomicUsize = AtomicUsize::new(0);

        let stale = GateState::after_reset(RESETS.fetch_add(1, Ordering::Relaxed));
        // Pairs with the fence in `begin_update`.
        fence(Ordering::SeqCst);
        for gate in std::iter::successors(LISTED.get(), |gate| gate.next.get()) {
            gate.state.store(stale.0, Ordering::Relaxed);
        }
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
            if let Some(newest) = newest {
                self.next.replace(self.next.get(), newest);
            }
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
