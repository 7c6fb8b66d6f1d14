//! Closing a push/pop range, by its guard or by `pop`.

use std::marker::PhantomData;

use annotate_trace::model::{DomainId, RangeId};

use super::layout::{GuardToken, StackEntry};
use super::range_id;
use super::thread::{self, ThreadState, end_range};
use crate::enabled::backend::BackendSet;
use crate::enabled::backend::pools::Pools;
use crate::enabled::backend::recorder::Recorder;
use crate::enabled::catalog::DomainInfo;
use crate::enabled::sys::cold_path;
use crate::enabled::sys::reentry::ReentryGuard;

/// Closes a push/pop range when it is dropped.
///
/// `GuardToken` must have no niche. With the flag in a word of its own, the compiler sees that an
/// idle entry leads to an idle exit, and in a short body leaves out the second test.
#[derive(Debug)]
pub struct Guard(Option<GuardToken>, PhantomData<*const ()>);

impl Guard {
    pub(crate) const IDLE: Self = Self(None, PhantomData);

    #[inline]
    pub(crate) fn new(token: GuardToken) -> Self {
        Self(Some(token), PhantomData)
    }

    #[inline]
    pub(crate) fn id(&self) -> RangeId {
        self.0
            .map_or(RangeId::NONE, |token| range_id::of_guard(token))
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        if let Some(token) = self.0 {
            exit(token);
        }
    }
}

/// Closes the domain's newest push, and returns its depth if it was heard.
#[inline(always)]
pub(crate) fn pop(_: &ReentryGuard, domain: &DomainInfo) -> Option<usize> {
    let thread = thread::current();
    if let Some(last) = thread.stack.last()
        && last.is_push(domain.id, BackendSet::POOLS)
        && !thread.stack.has_overflowed()
        && thread.observer.get().is_none()
        && Pools::try_pop_newest(domain.id, || _ = thread.stack.pop())
    {
        return last.depth();
    }
    pop_slowly(&thread, domain)
}

#[inline(never)]
fn pop_slowly(thread: &ThreadState, domain: &DomainInfo) -> Option<usize> {
    if !thread.forwarded.is_empty() {
        close_forwarded_above_push(thread, domain.id);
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
fn close_forwarded_above_push(thread: &ThreadState, domain: DomainId) {
    let is_own =
        |entry: &&StackEntry| entry.domain() == domain && !thread.forwarded.has(entry.token());
    let own = thread.stack.read(|all| all.iter().rfind(is_own).copied());
    if own.is_some_and(|entry| !entry.is_guard()) {
        while thread.stack.newest(domain) != own
            && let Some(forwarded) = thread.stack.remove_newest(domain)
        {
            end_range(forwarded);
        }
    }
}

/// A chain of cases, cheapest first, for the reasons that `Site::enter` gives.
#[cold]
#[inline(never)]
extern "C" fn exit(token: GuardToken) {
    // A signal handler that has interrupted the library has this token, and must not read the stack.
    if token == GuardToken::NOTHING {
        return;
    }
    let stack = &thread::current().stack;
    let Some(last) = stack.last() else {
        return exit_out_of_order(token);
    };
    if last.is_of(token, BackendSet::EMPTY) {
        stack.pop();
        return;
    }
    cold_path();
    if last.is_of(token, BackendSet::RECORDER) {
        stack.pop();
        if !Recorder::try_pop(token.domain()) {
            end_slowly(last);
        }
    } else if last.is_of(token, BackendSet::POOLS) {
        if !Pools::try_pop_newest(token.domain(), || _ = stack.pop()) {
            exit_last();
        }
    } else if last.token() == token {
        exit_last();
    } else {
        exit_out_of_order(token);
    }
}

#[inline(never)]
extern "C" fn exit_last() {
    let _reentry = ReentryGuard::enter();
    if let Some(entry) = thread::current().stack.pop() {
        end_range(entry);
    }
}

#[inline(never)]
extern "C" fn end_slowly(entry: StackEntry) {
    let _reentry = ReentryGuard::enter();
    end_range(entry);
}

#[cold]
#[inline(never)]
extern "C" fn exit_out_of_order(token: GuardToken) {
    let (_reentry, thread) = (ReentryGuard::enter(), thread::current());
    match thread.observer.get() {
        Some(observer) => observer.close_guard_out_of_order(token),
        None => thread.close_through(token, end_range),
    }
}
