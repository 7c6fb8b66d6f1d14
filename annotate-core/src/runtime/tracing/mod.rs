//! From `tracing`'s spans and events to sites.

mod callsite;
mod entered;
mod fields;

use std::{ptr, thread};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::span::Span;
use super::startup::is_idle;
use crate::event::Number;
use callsite::Callsite;

pub(super) use entered::{after_pop, mend, thread_ended};

pub(crate) struct Bridge {
    lifetimes: bool,
}

/// Kept with a span, for its ranges to come.
struct SpanPayload(Number);

/// Kept with a span until it closes.
struct Lifetime {
    _range: Span,
}

impl Bridge {
    pub(crate) fn new(lifetimes: bool) -> Self {
        Self { lifetimes }
    }

    /// `None` until a backend attaches.
    #[inline]
    pub(crate) fn unless_idle(&self) -> Option<&Self> {
        (!is_idle()).then_some(self)
    }

    /// Two subscribers may give out the same id.
    fn key(&self, id: &Id) -> entered::Key {
        (ptr::from_ref(self).addr(), id.into_u64())
    }

    fn create(
        &self,
        attributes: &Attributes<'_>,
        id: &Id,
        context: &Context<'_, impl Subscriber + for<'a> LookupSpan<'a>>,
    ) -> Option<()> {
        let callsite = Callsite::of(attributes.metadata())?;
        let payload = callsite.payload(|visitor| attributes.record(visitor));
        if self.lifetimes {
            let range = callsite.site.start_with(|keys| keys.payload = payload);
            let lifetime = Lifetime { _range: range };
            context.span(id)?.extensions_mut().replace(lifetime);
        } else {
            let payload = SpanPayload(payload?);
            context.span(id)?.extensions_mut().replace(payload);
        }
        Some(())
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Bridge {
    #[inline(never)]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.create(attributes, id, &context);
    }

    #[inline(never)]
    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if !self.lifetimes
            && let Some(payload) = fields::payload(|visitor| values.record(visitor))
            && let Some(span) = context.span(id)
        {
            span.extensions_mut().replace(SpanPayload(payload));
        }
    }

    #[inline(never)]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !self.lifetimes
            && let Some(span) = context.span(id)
            && let Some(callsite) = Callsite::of(span.metadata())
        {
            let saved = || Some(span.extensions().get::<SpanPayload>()?.0);
            let payload = (callsite.has_payload && !may_be_poisoned()).then(saved);
            entered::enter(self.key(id), &callsite.site, payload.flatten());
        }
    }

    #[inline(never)]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        entered::exit(self.key(id));
    }

    /// Otherwise the registry drops the range, but only after it has closed the span's parent.
    #[inline(never)]
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if self.lifetimes
            && !may_be_poisoned()
            && let Some(span) = context.span(&id)
        {
            span.extensions_mut().remove::<Lifetime>();
        }
    }

    #[inline(never)]
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if let Some(callsite) = Callsite::of(event.metadata()) {
            callsite.mark(event);
        }
    }
}

/// A panic in another layer may have poisoned a span's extensions. To touch them while that panic
/// unwinds would abort the process.
fn may_be_poisoned() -> bool {
    thread::panicking()
}
