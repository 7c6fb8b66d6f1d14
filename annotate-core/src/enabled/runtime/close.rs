//! Closing a push/pop range, by its guard or by `pop`.

use annotate_trace::model::DomainId;

use super::layout::{GuardToken, StackEntry};
use super::reentry::ReentryGuard;
use super::thread::{self, ThreadState, end_range};
use crate::enabled::backend::BackendSet;
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::records::RecordBuffer;
use crate::enabled::catalog::DomainInfo;

/// Closes the domain's newest push, and returns its depth if it was heard.
#[inline(always)]
pub(crate) fn pop(_: &ReentryGuard, domain: &DomainInfo) -> Option<usize> {
    let thread = thread::current();
    if let Some(last) = thread.stack.last()
        && last.is_push(domain.id, BackendSet::POOLS)
        && !thread.stack.has_overflowed()
        && thread.observer.get().is_none()
        && !std::thread::panicking()
        && let Some(own) = thread.buffer::<Pools>()
        && Pools::try_pop(own, domain.id, || thread.stack.pop().is_some())
    {
        return last.depth();
    }
    pop_slowly(&thread, domain)
}

#[inline(never)]
fn pop_slowly(thread: &ThreadState, domain: &DomainInfo) -> Option<usize> {
    if (thread.stack.newest(domain.id)).is_some_and(StackEntry::is_guest) {
        close_guests_above_push(thread, domain.id);
    }
    let entry = thread.stack.pop_by_hand(domain.id)?;
    end_range(entry);
    if let Some(observer) = thread.observer.get() {
        observer.after_pop();
    }
    entry.depth()
}

/// Other copies' ranges must not keep a `pop` from this copy's push, which would then never close.
#[cold]
fn close_guests_above_push(thread: &ThreadState, domain: DomainId) {
    let is_own = |entry: &&StackEntry| entry.domain() == domain && !entry.is_guest();
    let own = thread.stack.read(|all| all.iter().rfind(is_own).copied());
    if own.is_some_and(|entry| !entry.is_guard()) {
        while thread.stack.newest(domain) != own
            && let Some(guest) = thread.stack.remove_newest(domain)
        {
            end_range(guest);
        }
    }
}

/// Closes a guard's range, and any that were left open above it.
#[inline(never)]
pub(crate) extern "C" fn exit(token: GuardToken) {
    // A signal handler that has interrupted the library has this token, and must not read the stack.
    if token == GuardToken::NOTHING {
        return;
    }
    let (_reentry, thread) = (ReentryGuard::enter(), thread::current());
    match thread.stack.pop_guard(token) {
        Some(entry) => end_range(entry),
        None => exit_out_of_order(&thread, token),
    }
}

#[cold]
#[inline(never)]
fn exit_out_of_order(thread: &ThreadState, token: GuardToken) {
    match thread.observer.get() {
        Some(observer) => observer.close_guard_out_of_order(token),
        None => thread.close_through(token, end_range),
    }
}
