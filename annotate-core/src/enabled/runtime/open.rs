//! Opening a push/pop range: on the stack, and in the backends.

use annotate_trace::model::{DomainId, RangeId};

use super::call::Call;
use super::keys::{KeyFn, Keys};
use super::layout::{GateState, GuardToken};
use super::reentry::ReentryGuard;
use super::streams;
use super::thread::{self, ThreadState};
use super::window::WindowEnd;
use crate::enabled::backend::BackendSet;

/// Opens a guard's range.
#[inline(always)]
pub(crate) fn enter(mut call: Call, keys: KeyFn<'_>) -> GuardToken {
    let thread = thread::current();
    let Some(heard_by) = tell_backends(&thread, &call, keys) else {
        return GuardToken::NOTHING;
    };
    let ends_window = move_window_end_to_stack(&mut call);
    let state = GateState::settled(call.label.domain.id, heard_by);
    thread.stack.push_guard(state, ends_window)
}

/// For a site that is plainly unheard, when the stack must grow.
#[inline(never)]
pub(super) extern "C" fn enter_unheard(state: GateState) -> GuardToken {
    let Some(_reentry) = ReentryGuard::from_outside() else {
        return GuardToken::NOTHING;
    };
    let thread = thread::current();
    thread.make_room();
    thread.stack.push_guard(state, false)
}

/// Opens a *guest*: a range of another copy of the library, which `push` gives to `backends`. It is a
/// guard's range, so that a `pop` too many in this copy cannot close it.
pub(crate) fn enter_guest(
    domain: DomainId,
    backends: BackendSet,
    push: impl FnOnce() -> bool,
) -> Option<GuardToken> {
    let thread = thread::current();
    (thread.make_room() && push()).then_some(())?;
    (thread.stack).push_guest(GateState::settled(domain, backends))
}

/// Opens the range of one poll, with the keys that its future was given. The future is its parent,
/// and stands for it when the program asks for an id.
pub(crate) fn enter_poll(mut call: Call, saved: Option<&Keys>, future: RangeId) -> GuardToken {
    call.label = call.label.as_poll();
    if saved.is_none() && call.label.name.is_none() {
        call.backends = BackendSet::EMPTY;
    }
    let mut copy = |keys: &mut Keys| {
        if let Some(saved) = saved {
            keys.repeat(saved);
        }
        keys.details.parent = future.get();
    };
    let token = enter(call, Some(&mut copy));
    if token != GuardToken::NOTHING && future != RangeId::NONE {
        let (_reentry, stack) = (ReentryGuard::enter(), &thread::current().stack);
        stack.set_id_at(stack.read(<[_]>::len) - 1, token, future);
    }
    token
}

/// Opens a range for `pop` to close, and returns its depth if it is heard.
pub(crate) fn push(mut call: Call, keys: KeyFn<'_>) -> Option<usize> {
    let (thread, domain) = (thread::current(), call.label.domain.id);
    let Some(heard_by) = tell_backends(&thread, &call, keys) else {
        thread.stack.count_overflow(domain);
        return None;
    };
    let ends_window = move_window_end_to_stack(&mut call);
    thread.stack.push_by_hand(domain, heard_by, ends_window)
}

/// Returns whether the range's entry is to end the capture window.
#[inline(always)]
fn move_window_end_to_stack(call: &mut Call) -> bool {
    let end = call.window_end.take();
    end.map(WindowEnd::move_to_stack).is_some()
}

/// Returns the backends that accepted the range. `None` if the stack is full.
#[inline(always)]
fn tell_backends(thread: &ThreadState, call: &Call, keys: KeyFn<'_>) -> Option<BackendSet> {
    if !thread.make_room() {
        return None;
    }
    let accepted = call.if_heard(thread, keys, |range| {
        streams::with_timer(range, call.backends.push(range))
    });
    Some(accepted.unwrap_or(BackendSet::EMPTY))
}
