//! From `tracing`'s spans and events to sites.

mod callsite;
mod fields;

use std::{ptr, thread};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::enabled::runtime::{self, StartEndRange, Status, UnorderedId};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::types::event::PayloadValue;
use callsite::Callsite;

#[derive(Default)]
pub(crate) struct TracingLayer {
    lifetimes: bool,
}

/// Kept with a span, for its ranges to come.
struct SpanPayload(PayloadValue);

/// Kept with a span until it closes.
struct Lifetime {
    _range: StartEndRange,
}

impl TracingLayer {
    pub(crate) fn use_lifetimes(&mut self) {
        self.lifetimes = true;
    }

    /// `None` until a backend attaches.
    #[inline]
    pub(crate) fn unless_idle(&self) -> Option<&Self> {
        (!Status::is_idle()).then_some(self)
    }

    /// What the runtime knows an entered span by. Two subscribers may give out the same id.
    fn unordered_id(&self, id: &Id) -> UnorderedId {
        UnorderedId {
            owner: ptr::from_ref(self).addr(),
            number: id.into_u64(),
        }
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

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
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
            if let Some(call) = callsite.site.call(true) {
                runtime::enter_unordered(call, self.unordered_id(id), payload.flatten());
            }
        }
    }

    #[inline(never)]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if let Some(reentry) = ReentryGuard::from_outside() {
            runtime::exit_unordered(&reentry, self.unordered_id(id));
        }
    }

    /// Ends the range of a lifetime. The registry would drop the range too, but only after it has closed the span's parent.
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
