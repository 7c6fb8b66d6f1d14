//! What the runtime keeps for each thread, from its first event to its end.

use std::cell::Cell;
use std::fmt::Display;

use super::control;
use super::forwarded::Forwarded;
use super::gate::Gate;
use super::keys::Keys;
use super::layout::{GuardToken, StackEntry};
use super::limited_text::write_text;
use super::stack::Stack;
use super::thread_name::ThreadName;
use super::window::{self, WindowEnd};
use crate::enabled::backend::copies::{self, interface::Text};
use crate::enabled::backend::{BackendId, BackendSet};
use crate::enabled::catalog::{DomainInfo, within_limit};
use crate::enabled::sys::local::{Here, Local, here};
use crate::enabled::sys::os;
use crate::enabled::sys::own_memory::OwnBox;
use crate::enabled::sys::own_vec::OwnText;
use crate::enabled::sys::reentry::ReentryGuard;

pub(super) struct ThreadState {
    pub(super) stack: Stack,
    pub(super) forwarded: Forwarded,
    pub(super) observer: Cell<Option<&'static dyn StackObserver>>,
    /// Kept empty between events, so that a dynamic name or a field needs no allocation.
    pub(super) keys: Local<Option<OwnBox<Keys>>>,
    /// Whether the library is running the user's expressions for those keys.
    pub(super) is_evaluating_keys: Cell<bool>,
    /// The last id that the thread gave a range.
    pub(super) last_id: Cell<u64>,
    is_paused: Cell<bool>,
    /// The backends that have been told the thread's name.
    registered_with: Cell<BackendSet>,
    chosen_name: ThreadName,
}

/// Keeps ranges on a thread's stack that others may close, and so must hear of each way they can.
pub(super) trait StackObserver {
    /// Takes the place of [`ThreadState::close_through`], for a guard that is not the last entry.
    fn close_guard_out_of_order(&self, token: GuardToken);

    fn after_pop(&self);

    /// Every range has closed.
    fn after_thread(&self);
}

thread_local! {
    static THREAD: ThreadState = const {
        ThreadState {
            stack: Stack::new(),
            forwarded: Forwarded::new(),
            observer: Cell::new(None),
            keys: Local::new(None),
            is_evaluating_keys: Cell::new(false),
            last_id: Cell::new(0),
            is_paused: Cell::new(false),
            registered_with: Cell::new(BackendSet::EMPTY),
            chosen_name: ThreadName::new(),
        }
    };
}

#[inline(always)]
pub(super) fn current() -> Here<ThreadState> {
    here(&THREAD)
}

impl ThreadState {
    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    #[inline(always)]
    pub(super) fn is_registered_with(&self, backends: BackendSet) -> bool {
        backends.without(self.registered_with.get()).is_empty()
    }

    /// Whether the stack can take another range.
    #[inline]
    pub(super) fn make_room(&self) -> bool {
        self.stack.has_room() || (os::at_thread_exit(at_thread_exit) && self.stack.grow())
    }

    /// Names the thread to those of `backends` that do not know it. Returns `false` if the thread is
    /// so near its end that it could not be cleaned up after.
    #[inline]
    pub(super) fn register_with(&self, backends: BackendSet) -> bool {
        self.is_registered_with(backends)
            || self.send_name(backends.without(self.registered_with.get()))
    }

    #[cold]
    fn send_name(&self, backends: BackendSet) -> bool {
        if !os::at_thread_exit(at_thread_exit) {
            return false;
        }
        if let Some(leader) = copies::leader() {
            // The name may have been chosen before this copy was loaded.
            (leader.lend_thread_name)(keep_thread_name);
        }
        let name = self
            .chosen_name
            .get()
            .unwrap_or_else(|| default_name(backends));
        for (_, backend) in backends.iter() {
            backend.name_thread(within_limit(&name));
        }
        self.registered_with
            .set(self.registered_with.get().union(backends));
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

/// Asking Rust for a name calls the allocator, which a range on its way to a pool never does.
fn default_name(backends: BackendSet) -> OwnText {
    let mut name = OwnText::new();
    if backends == BackendSet::POOLS {
        os::system_thread_name(&mut name);
    } else {
        name.push_str(&os::thread_name());
    }
    name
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
    for (_, backend) in thread.registered_with.replace(BackendSet::EMPTY).iter() {
        backend.thread_ended();
    }
    thread.stack.free();
    thread.forwarded.free();
    thread.chosen_name.free();
    thread.keys.take();
}

/// In a forked child, the backends have seen neither the thread nor its ranges.
pub(crate) fn after_fork_in_child() {
    control::forget_captures_of_other_threads();
    Gate::forget_resets();
    window::after_fork_in_child();
    let thread = current();
    thread.stack.forget_backends();
    thread.forwarded.free();
    thread.registered_with.set(BackendSet::EMPTY);
    // Also the backends that this thread never called: other threads may have been inside them.
    for (_, backend) in BackendSet::ALL.iter() {
        backend.forked();
    }
}

/// Whether a range that began now in `domain`, on this thread, would be heard.
pub(crate) fn is_heard(domain: &DomainInfo) -> bool {
    !control::backends_for(domain, window::follow).is_empty() && !current().is_paused()
}

/// A range that is ending is off the stack by the time that its backends hear of that.
pub(crate) fn is_inside_recorded_range() -> bool {
    let is_recorded = |entry: &StackEntry| entry.heard_by().contains(BackendId::RECORDER);
    current().stack.read(|all| all.iter().any(is_recorded))
}

pub(crate) fn set_thread_paused(paused: bool) {
    current().is_paused.set(paused);
}

/// The name is kept even while idle, for a recording that starts later.
pub(crate) fn name_thread(_: &ReentryGuard, name: &dyn Display) {
    let mut text = OwnText::new();
    write_text(&mut text, format_args!("{name}"));
    match copies::leader() {
        Some(leader) => (leader.name_thread)(Text::new(&text)),
        None => name_thread_in_all(Text::new(&text)),
    }
}

/// In this copy of the library, and in its followers.
pub(crate) extern "C" fn name_thread_in_all(name: Text<'_>) {
    let _reentry = ReentryGuard::enter();
    name_thread_here(name);
    copies::followers().for_each(|follower| (follower.name_thread)(name));
}

pub(crate) extern "C" fn name_thread_here(name: Text<'_>) {
    let (_reentry, thread) = (ReentryGuard::enter(), current());
    keep_thread_name(name);
    let backends = control::attached().union(thread.registered_with.get());
    if !backends.is_empty() {
        thread.send_name(backends);
    }
}

extern "C" fn keep_thread_name(name: Text<'_>) {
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

#[cfg(target_os = "linux")]
pub(crate) extern "C" fn lend_thread_name(receive: extern "C" fn(Text<'_>)) {
    let _reentry = ReentryGuard::enter();
    if let Some(name) = current().chosen_name.get() {
        receive(Text::new(&name));
    }
}
