//! One event on its way to the backends.

use super::control;
use super::gate::Gate;
use super::keys::{KeyFn, Keys};
use super::layout::GateState;
use super::lent_keys::{self, with_keys};
use super::reentry::ReentryGuard;
use super::status::Status;
use super::thread::{self, ThreadState};
use super::window::{self, WindowEnd};
use crate::enabled::backend::{BackendEvent, BackendSet};
use crate::enabled::catalog::Label;
use crate::enabled::sys::own_memory::OwnBox;

/// An event whose label and backends are known, and whose keys have yet to be evaluated.
pub(crate) struct Call {
    pub(super) label: &'static Label,
    /// Who hears it, unless the thread is paused.
    pub(super) backends: BackendSet,
    /// Set on the last call of the capture window, whose range takes it over.
    pub(super) window_end: Option<WindowEnd>,
    _reentry: ReentryGuard,
}

impl Call {
    /// A call that has no gate.
    #[inline]
    pub(crate) fn new(reentry: ReentryGuard, label: &'static Label) -> Self {
        Self::to(
            control::backends_for(label.domain, window::follow),
            reentry,
            label,
        )
    }

    /// A range that has no gate, and yet counts towards the capture window, by `name`.
    #[inline]
    pub(crate) fn counted(reentry: ReentryGuard, label: &'static Label, name: &str) -> Self {
        let window_end = window::awaiting(name).and_then(window::count_call);
        let mut call = Self::new(reentry, label);
        call.window_end = window_end;
        call
    }

    /// Works out who hears the site that owns `gate`, and stores that in the gate. `None` until a
    /// backend is attached. Only a range counts towards the capture window.
    pub(crate) fn updating(
        gate: &'static Gate,
        reentry: ReentryGuard,
        is_range: bool,
        label: impl FnOnce() -> &'static Label,
    ) -> Option<Self> {
        let store = gate.begin_update();
        match Status::get() {
            Status::Attached => {}
            Status::NotStarted | Status::Starting => return None,
            Status::Idle => {
                store(GateState::IDLE);
                return None;
            }
        }
        let label = label();
        let window = label.name.and_then(window::awaiting);
        let window_end = window.filter(|_| is_range).and_then(window::count_call);
        let mut call = Self::new(reentry, label);
        call.window_end = window_end;
        // While a site's calls are being counted, or another process's are followed, its gate stays stale.
        if window.is_none() && !control::follows_window() {
            store(match control::attached() {
                BackendSet::EMPTY => GateState::IDLE,
                // A watcher can attach to any program, and then the pools are its only backend.
                BackendSet::POOLS if call.backends.is_empty() => GateState::wary(label.domain.id),
                _ => GateState::settled(label.domain.id, call.backends),
            });
        }
        Some(call)
    }

    /// A call of a site whose gate is settled.
    #[inline(always)]
    pub(crate) fn to(backends: BackendSet, reentry: ReentryGuard, label: &'static Label) -> Self {
        Self {
            label,
            backends,
            window_end: None,
            _reentry: reentry,
        }
    }

    /// Whether the event is heard. If so, its backends know the thread.
    #[inline(always)]
    pub(super) fn is_heard(&self, thread: &ThreadState) -> bool {
        !self.backends.is_empty()
            && (thread.is_heard_by(self.backends)
                || !thread.is_paused() && thread.register_with(self.backends))
    }

    /// If the event is heard, evaluates its keys and calls `send`.
    #[inline(always)]
    pub(super) fn if_heard<R>(
        &self,
        thread: &ThreadState,
        keys: KeyFn<'_>,
        send: impl FnOnce(&BackendEvent<'_>) -> R,
    ) -> Option<R> {
        if !self.is_heard(thread) {
            return None;
        }
        match keys {
            None => Some(send(&BackendEvent::without_keys(self.label))),
            Some(fill) => with_keys(thread, fill, |keys| send(&keys.event(self.label))),
        }
    }
}

/// Evaluates the keys of a range that begins later, if it is heard now or may open the capture window.
pub(crate) fn save_keys(call: Call, fill: &mut dyn FnMut(&mut Keys)) -> Option<OwnBox<Keys>> {
    let thread = thread::current();
    if !call.is_heard(&thread) && call.label.name.and_then(window::awaiting).is_none() {
        return None;
    }
    let mut keys = lent_keys::new_keys()?;
    lent_keys::evaluate(&thread, fill, &mut keys);
    Some(keys)
}

pub(crate) fn mark(call: Call, keys: KeyFn<'_>) {
    call.if_heard(&thread::current(), keys, |mark| {
        for (_, backend) in call.backends.iter() {
            backend.mark(mark);
        }
    });
}

/// Sends the payload as a sample of the counter that the label names.
pub(crate) fn sample(call: Call, keys: KeyFn<'_>) {
    call.if_heard(&thread::current(), keys, |sample| {
        if let Some(value) = sample.payload
            && let Some(counter) = call.label.as_counter()
        {
            for (_, backend) in call.backends.iter() {
                backend.counter(counter, value);
            }
        }
    });
}
