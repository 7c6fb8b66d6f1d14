//! Opening a push/pop range: on the stack, and in the backends.

use super::call::Call;
use super::keys::{KeyFn, Keys};
use super::layout::{GateState, GuardToken};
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
    let ends_window = call
        .window_end
        .take()
        .map(WindowEnd::move_to_stack)
        .is_some();
    let state = GateState::settled(call.label.domain.id, heard_by);
    thread.stack.push_guard(state, ends_window)
}

/// Opens the range of one poll, with the keys that its async range was given.
pub(crate) fn enter_poll(mut call: Call, saved: Option<&Keys>) -> GuardToken {
    call.label = call.label.as_poll();
    if saved.is_none() && call.label.name.is_none() {
        call.backends = BackendSet::EMPTY;
    }
    let mut copy = |keys: &mut Keys| {
        if let Some(saved) = saved {
            keys.name.push_str(&saved.name);
            keys.payload = saved.payload;
            keys.stream = saved.stream;
        }
    };
    enter(call, Some(&mut copy))
}

/// Opens a range for `pop` to close, and returns its depth if it is heard.
pub(crate) fn push(call: Call, keys: KeyFn<'_>) -> Option<usize> {
    let (thread, domain) = (thread::current(), call.label.domain.id);
    let Some(heard_by) = tell_backends(&thread, &call, keys) else {
        thread.stack.count_overflow(domain);
        return None;
    };
    thread.stack.push_by_hand(domain, heard_by)
}

/// Returns the backends that accepted the range. `None` if the stack is full.
#[inline(always)]
fn tell_backends(thread: &ThreadState, call: &Call, keys: KeyFn<'_>) -> Option<BackendSet> {
    if !thread.make_room() {
        return None;
    }
    let accepted = call.if_heard(thread, keys, |range| call.backends.push(range));
    Some(accepted.unwrap_or(BackendSet::EMPTY))
}
