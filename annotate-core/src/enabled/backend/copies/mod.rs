//! The copies of the library in one process, where they act as one: under `annotate run`, and beside
//! our own NVTX tool.
//!
//! The first to load is the *leader*, and the others are its *followers*. The leader keeps the one
//! state of pause, captures and domain switches, and the one recorder that the environment asks
//! for. Each copy keeps its own pools, and calls the vendors itself.

pub(crate) mod interface;

use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, ptr};

use self::interface::{Follower, Leader};
use crate::enabled::sys::os;
use crate::types::intern::AtomicRef;

static IS_LEADER: AtomicBool = AtomicBool::new(false);
static LEADER: AtomicRef<Leader> = AtomicRef::new();
static NEWEST_FOLLOWER: AtomicRef<Follower> = AtomicRef::new();

/// The copy that this one follows.
#[inline]
pub(crate) fn leader() -> Option<&'static Leader> {
    LEADER.get()
}

pub(crate) fn is_leader() -> bool {
    IS_LEADER.load(Ordering::Relaxed)
}

/// The copies that follow this one.
pub(crate) fn followers() -> impl Iterator<Item = &'static Follower> {
    iter::successors(NEWEST_FOLLOWER.get(), |follower| follower.next.get())
}

/// Has the other copies make their pools for the launcher, if those are due.
pub(crate) fn have_others_join_launcher() {
    if let Some(leader) = leader() {
        (leader.join_launcher)();
    }
    for follower in followers() {
        (follower.join_launcher)();
    }
}

/// One thread at a time may call it.
pub(crate) fn add_follower(follower: &'static Follower) {
    let before = NEWEST_FOLLOWER.get();
    follower.next.replace(None, before);
    NEWEST_FOLLOWER.replace(before, follower);
}

/// Finds the leader, or makes this copy that, with `own` as its table. The module must be pinned.
#[cfg(target_os = "linux")]
pub(crate) fn find_leader(own: &'static Leader) -> std::io::Result<()> {
    let own = ptr::from_ref(own).expose_provenance();
    let first = os::first_offered(interface::MEETING_POINT, own)?;
    if first == own {
        IS_LEADER.store(true, Ordering::Relaxed);
    } else {
        // SAFETY: only this function offers an address under that name, in a pinned module.
        let leader: &Leader = unsafe { &*ptr::with_exposed_provenance(first) };
        LEADER.replace(None, leader);
    }
    Ok(())
}
