//! What the runtime keeps for each thread, from its first event to its end.

use std::cell::Cell;
use std::fmt::Display;

use super::stack::Stack;
use super::{control, keys, range, startup};
use crate::backend::Audience;
use crate::local::{Here, Inside, Local, here};
use crate::os;

pub(super) struct Thread {
    pub(super) stack: Stack,
    /// Kept empty between events, so that a dynamic name needs no allocation.
    pub(super) name_buffer: Local<String>,
    is_paused: Cell<bool>,
    /// The backends that know the thread's name.
    introduced_to: Cell<Audience>,
    chosen_name: Local<Option<String>>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            stack: Stack::new(),
            name_buffer: Local::new(String::new()),
            is_paused: Cell::new(false),
            introduced_to: Cell::new(Audience::NOBODY),
            chosen_name: Local::new(None),
        }
    };
}

#[inline(always)]
pub(super) fn current() -> Here<Thread> {
    here(&THREAD)
}

impl Thread {
    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    /// Whether a range would be heard, and go on the stack as it is.
    #[inline(always)]
    pub(super) fn can_push(&self) -> bool {
        !self.is_paused() && self.stack.has_room()
    }

    #[inline(always)]
    pub(super) fn is_known_to(&self, audience: Audience) -> bool {
        audience.without(self.introduced_to.get()).is_empty()
    }

    /// Whether the stack can take another range.
    #[inline]
    pub(super) fn make_room(&self) -> bool {
        self.stack.has_room() || (os::at_thread_exit(ended) && self.stack.grow())
    }

    /// Names the thread to those of `audience` that are new to it. Returns `false` if the thread
    /// is so near its end that it could not be cleaned up after.
    #[inline]
    pub(super) fn introduce(&self, audience: Audience) -> bool {
        self.is_known_to(audience) || self.send_name(audience.without(self.introduced_to.get()))
    }

    #[cold]
    fn send_name(&self, audience: Audience) -> bool {
        if !os::at_thread_exit(ended) {
            return false;
        }
        let chosen = self.chosen_name.with(|name| name.clone());
        let name = chosen.unwrap_or_else(os::thread_name);
        for (_, backend) in audience.backends() {
            backend.name_thread(crate::catalog::within_limit(&name));
        }
        self.introduced_to
            .set(self.introduced_to.get().union(audience));
        true
    }
}

fn ended() {
    let _inside = Inside::enter();
    let thread = current();
    while let Some(entry) = thread.stack.pop_any() {
        range::close(entry);
    }
    for (_, backend) in thread.introduced_to.replace(Audience::NOBODY).backends() {
        backend.thread_ended();
    }
    #[cfg(feature = "tracing")]
    super::tracing::thread_ended();
    thread.stack.free();
    drop((thread.name_buffer.take(), thread.chosen_name.take()));
}

/// To be called in a forked child: the backends there have seen neither the thread nor its ranges.
pub(super) fn forked() {
    let thread = current();
    thread.stack.forget_audiences();
    thread.introduced_to.set(Audience::NOBODY);
    // Also those that this thread never called: other threads may have been inside them.
    for (_, backend) in Audience::EVERYBODY.backends() {
        backend.forked();
    }
}

pub(crate) fn set_thread_paused(paused: bool) {
    current().is_paused.set(paused);
}

pub(crate) fn name_thread(name: &dyn Display) {
    let _inside = Inside::enter();
    startup::status();
    // The name is kept even while idle, for a recording that starts later.
    if !os::at_thread_exit(ended) {
        return;
    }
    let mut text = String::new();
    keys::write_name(&mut text, format_args!("{name}"));
    let thread = current();
    thread.chosen_name.replace(Some(text));
    thread.send_name(control::attached().union(thread.introduced_to.get()));
}
