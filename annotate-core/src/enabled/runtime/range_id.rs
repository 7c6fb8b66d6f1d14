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
use super::thread::{self, ThreadState};
use crate::enabled::backend;
use crate::enabled::sys::reentry::ReentryGuard;

/// A thread takes this many ids at a time.
const IDS_PER_BLOCK: u64 = 256;

/// An id that the process has not given out before.
pub(super) fn new_id(thread: &ThreadState) -> RangeId {
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);

    let mut id = thread.last_id.get() + 1;
    if id % IDS_PER_BLOCK == 1 {
        id = NEXT_BLOCK.fetch_add(IDS_PER_BLOCK, Ordering::Relaxed) + 1;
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
pub(super) extern "C" fn of_guard(token: GuardToken) -> RangeId {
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

#[inline]
pub(super) fn newest_heard(thread: &ThreadState) -> RangeId {
    if thread.stack.is_empty() {
        return RangeId::NONE;
    }
    of_newest(thread, |entry| !entry.heard_by().is_empty())
}

pub(super) fn of_token(thread: &ThreadState, token: GuardToken) -> RangeId {
    of_newest(thread, |entry| entry.token() == token)
}

/// The id of the newest range that `matches`. If it has none yet, it gets one now.
#[inline(never)]
fn of_newest(thread: &ThreadState, matches: impl Fn(StackEntry) -> bool) -> RangeId {
    let found = thread.stack.read(|all| {
        let at = all.iter().rposition(|&entry| matches(entry))?;
        Some((at, all[at]))
    });
    let Some((at, entry)) = found.filter(|(_, entry)| !entry.heard_by().is_empty()) else {
        return RangeId::NONE;
    };
    thread.stack.id_at(at, entry.token()).unwrap_or_else(|| {
        let id = new_id(thread);
        thread.stack.set_id_at(at, entry.token(), id);
        for (backend_id, backend) in entry.heard_by().iter() {
            let is_heard = |newer: &&StackEntry| newer.heard_by().contains(backend_id);
            let newer = thread
                .stack
                .read(|all| all[at + 1..].iter().filter(is_heard).count());
            backend.identify(newer, id);
        }
        id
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
    let ours = control::attached().intersection(backend::ours());
    if !ours.is_empty() && thread.register_with(ours) {
        with_keys(&thread, keys, |keys| {
            keys.details.range_id = range_id;
            for (_, backend) in ours.iter() {
                backend.add_fields(&keys.details);
            }
        });
    }
}
