//! The ids by which a program names a parent, or the range that gets more fields.
//!
//! A start/end range has one from its beginning. A push/pop range gets one only when it is asked
//! for, so that all the others pay nothing.

use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::model::RangeId;

use super::control;
use super::keys::Keys;
use super::layout::{GuardToken, StackEntry};
use super::lent_keys::with_keys;
use super::reentry::ReentryGuard;
use super::thread::{self, ThreadState};
use crate::enabled::backend::copies;
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::{BackendId, BackendSet};

/// A thread takes this many ids at a time.
const IDS_PER_BLOCK: u64 = 256;

/// How many ids the threads have taken: this copy's, and those of its followers.
pub(crate) static IDS_TAKEN: AtomicU64 = AtomicU64::new(0);

/// An id that the process has not given out before.
pub(super) fn new_id(thread: &ThreadState) -> RangeId {
    let mut id = thread.last_id.get() + 1;
    if id % IDS_PER_BLOCK == 1 {
        let taken = copies::leader().map_or(&IDS_TAKEN, |leader| leader.ids_taken);
        id = taken.fetch_add(IDS_PER_BLOCK, Ordering::Relaxed) + 1;
    }
    thread.last_id.set(id);
    RangeId(id)
}

/// The newest heard push/pop range on this thread. A poll stands for its future.
#[cold]
#[inline(never)]
pub(crate) extern "C" fn current() -> RangeId {
    for_program(newest_heard)
}

/// The range of a guard on this thread, if it is heard and still open.
#[cold]
#[inline(never)]
pub(crate) extern "C" fn of_guard(token: GuardToken) -> RangeId {
    for_program(|thread| of_token(thread, token))
}

/// Answers the program, be it in a key's expression. Its allocator gets no answer while the
/// library is calling it.
fn for_program(find: impl FnOnce(&ThreadState) -> RangeId) -> RangeId {
    let thread = thread::current();
    let is_in_key = thread.is_evaluating_keys.get();
    if ReentryGuard::is_entered() && !is_in_key {
        return RangeId::NONE;
    }
    let _reentry = ReentryGuard::enter();
    thread.is_evaluating_keys.set(false);
    let id = find(&thread);
    thread.is_evaluating_keys.set(is_in_key);
    id
}

/// This copy's newest heard range, or failing that a guest.
#[inline]
pub(super) fn newest_heard(thread: &ThreadState) -> RangeId {
    if thread.stack.is_empty() {
        return RangeId::NONE;
    }
    let own = of_newest(thread, &|entry| is_heard(entry) && !entry.is_guest());
    own.get().unwrap_or_else(|| of_newest(thread, &is_heard))
}

/// The range of `token`, or with none the newest of any copy. The caller is inside the library.
pub(crate) fn id_for_guest(token: Option<GuardToken>) -> RangeId {
    of_newest(&thread::current(), &|entry| {
        token.map_or(is_heard(entry), |it| entry.token() == it)
    })
}

#[inline]
fn is_heard(entry: StackEntry) -> bool {
    !entry.heard_by().is_empty()
}

pub(super) fn of_token(thread: &ThreadState, token: GuardToken) -> RangeId {
    of_newest(thread, &|entry| entry.token() == token)
}

/// The id of the newest range that `matches`. If it has none yet, it gets one now.
#[inline(never)]
fn of_newest(thread: &ThreadState, matches: &dyn Fn(StackEntry) -> bool) -> RangeId {
    let found = thread.stack.read(|all| {
        let at = all.iter().rposition(|&entry| matches(entry))?;
        Some((at, all[at]))
    });
    let Some((at, entry)) = found.filter(|&(_, entry)| is_heard(entry)) else {
        return RangeId::NONE;
    };
    let newer = |backend: BackendId| {
        let is_its = |newer: &&StackEntry| newer.heard_by().contains(backend);
        (thread.stack).read(|all| all[at + 1..].iter().filter(is_its).count())
    };
    thread.stack.id_at(at, entry.token()).unwrap_or_else(|| {
        if entry.heard_by().contains(BackendId::POOLS) && Pools::is_writing() {
            return RangeId::NONE;
        }
        let id = identify(thread, entry.heard_by(), newer);
        thread.stack.set_id_at(at, entry.token(), id);
        id
    })
}

/// Gives an id to a range that `heard_by` have open. `newer` counts a backend's ranges after it.
#[inline(always)]
pub(super) fn identify(
    thread: &ThreadState,
    heard_by: BackendSet,
    newer: impl Fn(BackendId) -> usize,
) -> RangeId {
    (heard_by.iter()).fold(new_id(thread), |id, (backend_id, backend)| {
        backend.identify(newer(backend_id), id)
    })
}

/// Gives an open range the fields that `keys` makes. Vendors take none after a range's beginning.
#[cold]
#[inline(never)]
pub(crate) fn add_fields(range_id: RangeId, keys: &mut dyn FnMut(&mut Keys)) {
    let Some(_reentry) = ReentryGuard::from_outside() else {
        return;
    };
    let thread = thread::current();
    let ours = control::attached().ours();
    if !ours.is_empty() && thread.register_with(ours) {
        with_keys(&thread, keys, |keys| {
            keys.details.range_id = range_id;
            for (_, backend) in ours.iter() {
                backend.add_fields(&keys.details);
            }
        });
    }
}
