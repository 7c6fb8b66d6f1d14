//! Start/end ranges, which are on no stack.

use std::fmt;
use std::mem::ManuallyDrop;

use super::call::Call;
use super::keys::Source;
use super::thread;
use super::window::WindowEnd;
use crate::backend::{Audience, SLOTS};
use crate::catalog::Label;
use crate::local::Inside;
use crate::process;

/// Ends a start/end range when it is dropped. It sits in every annotated future, so it is small.
///
/// `end` drops the contents, so that no code for that lands in the user's function.
pub struct Span(Option<ManuallyDrop<Open>>);

struct Open {
    label: &'static Label,
    tickets: Tickets,
    heard_by: Audience,
    generation: u32,
    _window_end: Option<WindowEnd>,
}

/// What each backend returned from `start`. One backend, as is usual, needs no allocation.
#[derive(Default)]
struct Tickets {
    first: u64,
    others: Option<Box<[u64; SLOTS]>>,
}

impl Span {
    pub(super) const UNHEARD: Self = Self(None);

    pub(super) fn begin(mut call: Call, keys: Source<'_>) -> Self {
        let mut tickets = Tickets::default();
        let mut heard_by = Audience::NOBODY;
        let thread = thread::current();
        call.if_heard(&thread, keys, |range| {
            for (slot, backend) in call.audience.backends() {
                let Some(ticket) = backend.start(range) else {
                    continue;
                };
                if heard_by.is_empty() {
                    tickets.first = ticket;
                } else {
                    tickets.others.get_or_insert_with(|| Box::new([0; SLOTS]))[slot.index()] =
                        ticket;
                }
                heard_by = heard_by.with(slot);
            }
        });
        Self(Some(ManuallyDrop::new(Open {
            label: call.label,
            tickets,
            heard_by,
            generation: process::generation(),
            _window_end: call.window_end.take(),
        })))
    }

    /// The C ABI tells the caller that it cannot unwind, which spares it a landing pad.
    #[cold]
    #[inline(never)]
    extern "C" fn end(&mut self) {
        let _inside = Inside::enter();
        let Some(open) = self.0.take().map(ManuallyDrop::into_inner) else {
            return;
        };
        if open.generation != process::generation() {
            return;
        }
        thread::current().introduce(open.heard_by);
        for (nth, (slot, backend)) in open.heard_by.backends().enumerate() {
            let others = open.tickets.others.as_ref().filter(|_| nth > 0);
            let ticket = others.map_or(open.tickets.first, |others| others[slot.index()]);
            backend.end(open.label, ticket);
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            self.end();
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Span").finish_non_exhaustive()
    }
}
