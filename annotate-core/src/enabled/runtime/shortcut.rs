//! Quicker ways to open and close a range, for the commonest states of a gate. One that gives up
//! has done nothing. `docs/performance.md` says what those for more than a static name save.

use std::thread::panicking;

use annotate_trace::model::Number;
use annotate_trace::record::RecordKind;

use super::call::Call;
use super::keys::Keys;
use super::layout::{GateState, GuardToken};
use super::lent_keys::with_keys;
use super::range_id;
use super::reentry::ReentryGuard;
use super::start_end::StartEndRange;
use super::thread;
use super::{open, streams};
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::records::{RecordBuffer, record_of};
use crate::enabled::backend::{BackendId, BackendSet, Record};
use crate::enabled::catalog::Label;

/// For a site that is paused or filtered out. No `ReentryGuard`: this calls nothing, and where a
/// signal handler may have ranges the gate is wary.
#[inline(always)]
pub(crate) fn enter_unheard(state: GateState) -> GuardToken {
    let token = thread::current().stack.try_push_guard(state);
    token.unwrap_or_else(|| open::enter_unheard(state))
}

#[inline(always)]
pub(crate) fn try_exit_unheard(token: GuardToken) -> bool {
    thread::current().stack.pop_guard(token).is_some()
}

/// For a static name that only `B` hears.
#[inline(always)]
pub(crate) fn try_enter<B: RecordBuffer>(
    label: &'static Label,
    state: GateState,
) -> Option<GuardToken> {
    if panicking() {
        return None;
    }
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    let own = thread.buffer::<B>()?;
    let token = thread.stack.try_push_guard(state)?;
    if !B::try_push(own, label, Record::new(RecordKind::Push, 0)) {
        thread.stack.pop();
        return None;
    }
    Some(token)
}

/// For a range that only `B` has heard.
#[inline(always)]
pub(crate) fn try_exit<B: RecordBuffer>(token: GuardToken) -> bool {
    if panicking() {
        return false;
    }
    let thread = thread::current();
    let close = || thread.stack.pop_guard(token).is_some();
    (thread.buffer::<B>()).is_some_and(|own| B::try_pop(own, token.domain(), close))
}

/// For a static name that one other backend hears.
#[inline(always)]
pub(crate) fn try_enter_one_backend(label: &'static Label, state: GateState) -> Option<GuardToken> {
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    let backend = BackendSet::backend_with_bits(state.hearer_bits())?;
    thread
        .is_heard_by(BackendSet::from_bits(state.hearer_bits()))
        .then_some(())?;
    let token = thread.stack.try_push_guard(state)?;
    if !backend.push_without_keys(label) {
        thread.stack.make_last_unheard();
    }
    Some(token)
}

/// For a range with keys that only `B` hears. The keys are evaluated unless it returns `None`.
#[inline(always)]
pub(crate) fn try_enter_with_keys<B: RecordBuffer>(
    label: &'static Label,
    state: GateState,
    fill: &mut dyn FnMut(&mut Keys),
) -> Option<GuardToken> {
    #[inline(never)]
    fn push_slowly(label: &'static Label, keys: &Keys, id: BackendId) -> GateState {
        let range = keys.event(label);
        let heard_by = streams::with_timer(&range, BackendSet::EMPTY.with(id).push(&range));
        GateState::settled(label.domain.id, heard_by)
    }

    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    let own = thread.buffer::<B>().filter(|_| thread.stack.has_room())?;
    let state = with_keys(
        &thread,
        fill,
        #[inline(always)]
        |keys| {
            let record = record_of(RecordKind::Push, &keys.event(label));
            match keys.stream.is_none() && !panicking() && B::try_push(own, label, record) {
                true => state,
                false => push_slowly(label, keys, B::ID),
            }
        },
    )?;
    Some(thread.stack.push_guard(state, false))
}

/// In place of `push`, if only the pools hear it. `name` is empty unless the label has none.
#[inline(always)]
pub(crate) fn try_push_pooled(call: &Call, name: &str, payload: Option<Number>) -> Option<usize> {
    let (thread, label) = (thread::current(), call.label);
    let own = thread
        .buffer::<Pools>()
        .filter(|_| thread.stack.has_room())?;
    let mut record = Record::new(RecordKind::Push, 0);
    (record.text, record.payload) = (name, payload);
    let is_plain = call.backends == BackendSet::POOLS && call.window_end.is_none();
    (is_plain && !panicking() && Pools::try_push(own, label, record)).then_some(())?;
    (thread.stack).push_by_hand(label.domain.id, BackendSet::POOLS, false)
}

/// For a start/end range with no keys that only the pools hear, as most `async fn`s are.
#[inline(always)]
pub(crate) fn try_start_pooled(label: &'static Label) -> Option<StartEndRange> {
    let (_reentry, thread) = (ReentryGuard::from_outside()?, thread::current());
    let own = thread.buffer::<Pools>().filter(|_| !panicking())?;
    let (id, parent) = (range_id::new_id(&thread), range_id::newest_heard(&thread));
    Pools::try_start(own, label, id, parent).then(|| StartEndRange::pooled(label, id))
}
