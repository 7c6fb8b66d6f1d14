//! One event on its way to the backends.

use super::keys::{Keys, Source};
use super::thread::{self, Thread};
use super::window::WindowEnd;
use crate::backend::{Audience, Occurrence};
use crate::catalog::Label;
use crate::local::Inside;

pub(super) struct Call {
    pub(super) label: &'static Label,
    /// Who hears it, unless the thread is paused.
    pub(super) audience: Audience,
    /// Set on the last call of the capture window, whose range takes it over.
    pub(super) window_end: Option<WindowEnd>,
    _inside: Inside,
}

impl Call {
    #[inline(always)]
    pub(super) fn new(inside: Inside, label: &'static Label, audience: Audience) -> Self {
        Self {
            label,
            audience,
            window_end: None,
            _inside: inside,
        }
    }

    /// If the event is heard, evaluates its keys and calls `send`.
    #[inline(always)]
    pub(super) fn if_heard<R>(
        &self,
        thread: &Thread,
        keys: Source<'_>,
        send: impl FnOnce(&Occurrence<'_>) -> R,
    ) -> Option<R> {
        if self.audience.is_empty() || thread.is_paused() || !thread.introduce(self.audience) {
            return None;
        }
        let label = self.label;
        let Some(fill) = keys else {
            return Some(send(&Occurrence::without_keys(label)));
        };
        let mut keys = Keys {
            name: thread.name_buffer.take(),
            ..Keys::default()
        };
        fill(&mut keys);
        let sent = send(&Occurrence {
            label,
            name: label.name.unwrap_or(&keys.name),
            color: keys.color.or(label.color),
            payload: keys.payload,
            stream: keys.stream,
        });
        keys.name.clear();
        thread.name_buffer.replace(keys.name);
        Some(sent)
    }

    pub(super) fn mark(self, keys: Source<'_>) {
        let thread = thread::current();
        self.if_heard(&thread, keys, |mark| {
            for (_, backend) in self.audience.backends() {
                backend.mark(mark);
            }
        });
    }

    /// Sends the payload as a sample of the counter that the label names.
    pub(super) fn sample(self, keys: Source<'_>) {
        let thread = thread::current();
        self.if_heard(&thread, keys, |sample| {
            let (value, counter) = (sample.payload?, self.label.as_counter()?);
            for (_, backend) in self.audience.backends() {
                backend.counter(counter, value);
            }
            Some(())
        });
    }
}
