//! Quicker ways to do what `enter`, `push` and `start` would, for the commonest states of a gate.
//!
//! A tool can attach to a program whose signal handlers have ranges. So while only the pools are
//! attached, every short cut holds a [`ReentryGuard`], which keeps a handler off a stack that is half
//! changed.

use annotate_trace::model::Number;

use super::call::Call;
use super::control;
use super::keys::{Keys, to_number};
use super::layout::{GateState, GuardToken};
use super::lent_keys::with_keys;
use super::range_id;
use super::start_end::StartEndRange;
use super::streams;
use super::thread::{self, ThreadState};
use crate::enabled::backend::BackendSet;
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::recorder::Recorder;
use crate::enabled::catalog::Label;
use crate::enabled::sys::reentry::ReentryGuard;

/// For a site that is paused or filtered out.
#[inline(always)]
pub(crate) fn enter_unheard(state: GateState) -> GuardToken {
    if control::attached().without(BackendSet::POOLS).is_empty() {
        return enter_unheard_slowly(state);
    }
    let token = thread::current().stack.push_unheard_guard(state);
    token.unwrap_or_else(|| enter_unheard_slowly(state))
}

#[inline(never)]
extern "C" fn enter_unheard_slowly(state: GateState) -> GuardToken {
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

/// The same for the pools. A thread that has room in one is registered with them.
#[inline(always)]
pub(crate) fn try_enter_pooled(label: &'static Label, state: GateState) -> Option<GuardToken> {
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    if !is_ready(&thread) || !Pools::try_push(label) {
        return None;
    }
    Some(thread.stack.push_guard(state, false))
}

/// For a range with keys that only the pools hear. The keys are evaluated unless it returns `None`.
#[inline(always)]
pub(crate) fn try_enter_pooled_with_keys(
    label: &'static Label,
    fill: &mut dyn FnMut(&mut Keys),
) -> Option<GuardToken> {
    #[inline(never)]
    fn push_slowly(label: &'static Label, keys: &Keys) -> BackendSet {
        let call = Call::to(BackendSet::POOLS, ReentryGuard::enter(), label);
        let range = call.event(keys);
        streams::with_timer(&range, call.backends.push(&range))
    }

    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    if !is_ready(&thread) || !thread.is_registered_with(BackendSet::POOLS) {
        return None;
    }
    let heard_by = with_keys(
        &thread,
        fill,
        #[inline(always)]
        |keys| {
            let is_simple = keys.details.get().is_none() && keys.stream.is_none();
            if is_simple && Pools::try_push_named(label, &keys.name, keys.payload.map(to_number)) {
                BackendSet::POOLS
            } else {
                push_slowly(label, keys)
            }
        },
    )?;
    let state = GateState::settled(label.domain.id, heard_by);
    Some(thread.stack.push_guard(state, false))
}

/// In place of `push`, if only the pools hear it. `name` is empty unless the label has none.
#[inline(always)]
pub(crate) fn try_push_pooled(call: &Call, name: &str, payload: Option<Number>) -> Option<usize> {
    let (thread, label) = (thread::current(), call.label);
    let is_plain = call.backends == BackendSet::POOLS && call.window_end.is_none();
    if !is_plain || !is_ready(&thread) || !Pools::try_push_named(label, name, payload) {
        return None;
    }
    let domain = label.domain.id;
    thread.stack.push_by_hand(domain, BackendSet::POOLS, false)
}

/// For a start/end range with no keys that only the pools hear, as most `async fn`s are.
#[inline(always)]
pub(crate) fn try_start_pooled(label: &'static Label) -> Option<StartEndRange> {
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    if thread.is_paused() || !thread.is_registered_with(BackendSet::POOLS) {
        return None;
    }
    let (id, parent) = (range_id::new_id(&thread), range_id::newest_heard(&thread));
    Pools::try_start(label, id, parent).then(|| StartEndRange::pooled(label, id))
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
