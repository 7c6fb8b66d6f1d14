//! What the runtime keeps for each thread.
//!
//! It is one thread-local, and it points to the buffers' own: to the compiler each is a call, round
//! which it saves registers.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr;

use super::keys::Keys;
use super::layout::GuardToken;
use super::stack::Stack;
use super::thread_name::ThreadName;
use crate::enabled::backend::BackendSet;
use crate::enabled::backend::records::RecordBuffer;
use crate::enabled::sys::local::{Here, here};

pub(super) struct ThreadState {
    pub(super) stack: Stack,
    /// Whether it holds a `ReentryGuard`.
    pub(super) is_inside: Cell<bool>,
    /// By backend: its `thread_buffer`, or null while it does not hear the thread.
    buffers: [Cell<*const ()>; BackendSet::CAPACITY],
    pub(super) observer: Cell<Option<&'static dyn StackObserver>>,
    /// Kept between events, so that a dynamic name or a field needs no allocation.
    pub(super) keys: RefCell<ManuallyDrop<Keys>>,
    /// Whether the library is running the user's expressions for those keys.
    pub(super) is_evaluating_keys: Cell<bool>,
    /// The last id that the thread gave a range.
    pub(super) last_id: Cell<u64>,
    is_paused: Cell<bool>,
    /// The backends that have been told the thread's name.
    registered_with: Cell<BackendSet>,
    /// The others, and all while the thread is paused, so that one test serves for both.
    unready: Cell<BackendSet>,
    pub(super) chosen_name: ThreadName,
}

/// Keeps ranges on a thread's stack that others may close, and so must hear of each way they can.
pub(super) trait StackObserver {
    /// Takes the place of `ThreadState::close_through`, for a guard whose token is not the last entry.
    fn close_guard_out_of_order(&self, token: GuardToken);

    fn after_pop(&self);

    /// Every range has closed.
    fn after_thread(&self);
}

thread_local! {
    static THREAD: ThreadState = const {
        ThreadState {
            stack: Stack::new(),
            is_inside: Cell::new(false),
            buffers: [const { Cell::new(ptr::null()) }; BackendSet::CAPACITY],
            observer: Cell::new(None),
            keys: RefCell::new(ManuallyDrop::new(Keys::new())),
            is_evaluating_keys: Cell::new(false),
            last_id: Cell::new(0),
            is_paused: Cell::new(false),
            registered_with: Cell::new(BackendSet::EMPTY),
            unready: Cell::new(BackendSet::ALL),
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

    pub(super) fn set_paused(&self, paused: bool) {
        self.is_paused.set(paused);
        self.set_registered_with(self.registered_with());
    }

    pub(super) fn registered_with(&self) -> BackendSet {
        self.registered_with.get()
    }

    /// Returns the backends that knew the thread before.
    pub(super) fn set_registered_with(&self, backends: BackendSet) -> BackendSet {
        let ready = if self.is_paused() {
            BackendSet::EMPTY
        } else {
            backends
        };
        self.unready.set(BackendSet::ALL.without(ready));
        self.buffers.iter().for_each(|it| it.set(ptr::null()));
        for (id, backend) in ready.iter() {
            self.buffers[id.index()].set(backend.thread_buffer());
        }
        self.registered_with.replace(backends)
    }

    /// Whether it is not paused, and they all know it.
    #[inline(always)]
    pub(super) fn is_heard_by(&self, backends: BackendSet) -> bool {
        backends.intersection(self.unready.get()).is_empty()
    }

    /// The thread's own part of `B`, if it is heard by that.
    #[inline(always)]
    pub(super) fn buffer<B: RecordBuffer>(&self) -> Option<&B::OfThread> {
        // SAFETY: it came from the backend with this id, which is `B`, and lives as long as the thread.
        unsafe {
            self.buffers[B::ID.index()]
                .get()
                .cast::<B::OfThread>()
                .as_ref()
        }
    }
}
