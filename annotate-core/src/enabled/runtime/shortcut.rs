//! Quicker ways to do what `enter` would, for the commonest states of a site's gate.

use super::layout::{GateState, GuardToken};
use super::thread::{self, ThreadState};
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::recorder::Recorder;
use crate::enabled::catalog::Label;
use crate::enabled::sys::reentry::ReentryGuard;

/// For a site that is paused or filtered out.
#[inline(always)]
pub(crate) fn enter_unheard(state: GateState) -> GuardToken {
    let token = thread::current().stack.push_unheard_guard(state);
    token.unwrap_or_else(|| grow_and_enter_unheard(state))
}

#[cold]
#[inline(never)]
extern "C" fn grow_and_enter_unheard(state: GateState) -> GuardToken {
    let Some(_reentry) = ReentryGuard::from_outside() else {
        return GuardToken::NOTHING;
    };
    let thread = thread::current();
    thread.make_room();
    thread.stack.push_guard(state, false)
}

/// For a static name that only the recorder hears, while its buffer has room. It calls nothing, so
/// nothing can re-enter.
#[inline(always)]
pub(crate) fn try_enter_recorded(label: &Label, state: GateState) -> Option<GuardToken> {
    let thread = thread::current();
    if ReentryGuard::is_entered() || !is_ready(&thread) || !Recorder::try_push(label) {
        return None;
    }
    Some(thread.stack.push_guard(state, false))
}

/// The same for the pools. A tool can attach to a program whose signal handlers have ranges, and
/// the guard keeps those off a stack that is half changed.
#[inline(always)]
pub(crate) fn try_enter_pooled(label: &'static Label, state: GateState) -> Option<GuardToken> {
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    if !is_ready(&thread) || !Pools::try_push(label) {
        return None;
    }
    Some(thread.stack.push_guard(state, false))
}

/// For a static name that any one backend hears.
#[inline(always)]
pub(crate) fn try_enter_one_backend(label: &'static Label, state: GateState) -> Option<GuardToken> {
    let (thread, backends) = (thread::current(), state.backends()?);
    let backend = backends.only_backend()?;
    if !is_ready(&thread) || !thread.is_registered_with(backends) {
        return None;
    }
    let _reentry = ReentryGuard::from_outside()?;
    let is_accepted = backend.push_without_keys(label);
    let state = if is_accepted { state } else { state.unheard() };
    Some(thread.stack.push_guard(state, false))
}

/// Whether a range would be heard, and go on the stack as it is.
#[inline(always)]
fn is_ready(thread: &ThreadState) -> bool {
    !thread.is_paused() && thread.stack.has_room()
}
