//! A thread's life in the runtime, from its first event to its end.

use super::control;
use super::gate::Gate;
use super::keys::Keys;
use super::layout::{GuardToken, StackEntry};
use super::reentry::ReentryGuard;
use super::thread_name::ThreadName;
pub(super) use super::thread_state::{ThreadState, current};
use super::window::{self, WindowEnd};
use crate::enabled::backend::copies::{self, interface::Text};
use crate::enabled::backend::{BackendId, BackendSet};
use crate::enabled::catalog::{DomainInfo, within_limit};
use crate::enabled::sys::os;
use crate::enabled::sys::own_vec::OwnText;

impl ThreadState {
    /// Whether the stack can take another range.
    #[inline]
    pub(super) fn make_room(&self) -> bool {
        self.stack.has_room() || (os::at_thread_exit(at_thread_exit) && self.stack.grow())
    }

    /// Names the thread to those of `backends` that do not know it. Returns `false` if the thread is
    /// so near its end that it could not be cleaned up after.
    #[inline]
    pub(super) fn register_with(&self, backends: BackendSet) -> bool {
        let others = backends.without(self.registered_with());
        others.is_empty() || self.send_name(others)
    }

    #[cold]
    pub(super) fn send_name(&self, backends: BackendSet) -> bool {
        if !os::at_thread_exit(at_thread_exit) {
            return false;
        }
        if let Some(leader) = copies::leader() {
            // The name may have been chosen before this copy was loaded.
            (leader.lend_thread_name)(keep_thread_name);
        }
        let name = self.chosen_name.get().unwrap_or_else(|| {
            let mut name = OwnText::new();
            os::thread_name(&mut name);
            name.push_str(if name.is_empty() { "thread" } else { "" });
            name
        });
        for (_, backend) in backends.iter() {
            backend.name_thread(within_limit(&name));
        }
        self.set_registered_with(self.registered_with().union(backends));
        true
    }

    /// Closes the guard's range and those left open above it, unless it is closed already.
    /// `end` is [`end_range`], or stands in for it.
    pub(super) fn close_through(&self, token: GuardToken, mut end: impl FnMut(StackEntry)) {
        if !self.stack.holds(token) {
            return;
        }
        while let Some(entry) = self.stack.remove_newest(token.domain()) {
            end(entry);
            if entry.token() == token {
                break;
            }
        }
    }
}

/// Ends a range that has been taken off the stack.
#[inline(always)]
pub(super) fn end_range(entry: StackEntry) {
    if let Some(domain) = DomainInfo::with_id(entry.domain()) {
        entry.heard_by().pop(domain);
    }
    if entry.ends_window() {
        drop(WindowEnd::from_stack());
    }
}

fn at_thread_exit() {
    let _reentry = ReentryGuard::enter();
    let thread = current();
    while let Some(entry) = thread.stack.pop() {
        end_range(entry);
    }
    if let Some(observer) = thread.observer.take() {
        observer.after_thread();
    }
    for (_, backend) in thread.set_registered_with(BackendSet::EMPTY).iter() {
        backend.thread_ended();
    }
    thread.stack.free();
    thread.chosen_name.free();
    if let Ok(mut keys) = thread.keys.try_borrow_mut() {
        **keys = Keys::new();
    }
}

/// In a forked child, the backends have seen neither the thread nor its ranges.
pub(crate) fn after_fork_in_child() {
    control::forget_captures_of_other_threads();
    Gate::forget_resets();
    window::after_fork_in_child();
    let thread = current();
    thread.stack.forget_backends();
    thread.set_registered_with(BackendSet::EMPTY);
    // Also the backends that this thread never called: other threads may have been inside them.
    for (_, backend) in BackendSet::ALL.iter() {
        backend.forked();
    }
}

/// Whether a range that began now in `domain`, on this thread, would be heard.
pub(crate) fn is_heard(domain: &DomainInfo) -> bool {
    !control::backends_for(domain, window::follow).is_empty() && !current().is_paused()
}

/// Whether the backend has a push/pop range open on this thread. One that is ending does not count.
pub(crate) fn has_open_range(backend: BackendId) -> bool {
    let is_its = |entry: &StackEntry| entry.heard_by().contains(backend);
    current().stack.read(|all| all.iter().any(is_its))
}

/// As [`ThreadState::register_with`].
pub(crate) fn register_thread_with(backends: BackendSet) -> bool {
    current().register_with(backends)
}

pub(crate) fn set_thread_paused(paused: bool) {
    current().set_paused(paused);
}

pub(super) extern "C" fn keep_thread_name(name: Text<'_>) {
    let mut text = OwnText::new();
    text.push_str(name.get().unwrap_or_default());
    if ThreadName::needs_freeing(&text) {
        os::pin_module();
        if !os::at_thread_exit(at_thread_exit) {
            return;
        }
    }
    current().chosen_name.set(text);
}
