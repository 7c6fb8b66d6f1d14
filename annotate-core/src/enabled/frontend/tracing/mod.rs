//! From `tracing`'s spans and events to sites.

mod callsite;
mod fields;

use std::{mem, ptr, thread};

use annotate_trace::model::RangeId;
use tracing_core::field::Visit;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use super::range_id;
use crate::enabled::runtime::{self, Keys, ReentryGuard, StartEndRange, Status, UnorderedId};
use callsite::Callsite;
use fields::Copier;

#[derive(Default)]
pub(crate) struct TracingLayer {
    lifetimes: bool,
    /// Whether ranges and marks carry fields and parents.
    fields: bool,
}

/// Kept with a span, for its ranges to come.
#[derive(Default)]
struct SpanKeys {
    keys: Keys,
    /// Whether the span was given a parent, or none, in place of the span around it.
    has_explicit_parent: bool,
}

/// Kept with a span under `fields`: the id of its latest range.
struct LatestRange(RangeId);

/// Kept with a span until it closes.
struct Lifetime {
    _range: StartEndRange,
}

impl TracingLayer {
    pub(crate) fn use_lifetimes(&mut self) {
        self.lifetimes = true;
    }

    pub(crate) fn use_fields(&mut self) {
        self.fields = true;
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

    /// The payload among a span's `values` and, under `fields`, all of them if the span is heard.
    fn evaluate(&self, callsite: &'static Callsite, values: impl Fn(&mut dyn Visit)) -> Keys {
        let copy = |keys: &mut Keys| values(&mut Copier::new(keys));
        let copied = self.fields.then(|| callsite.site.save_keys(copy)).flatten();
        let mut keys = copied.map_or_else(Keys::default, |mut keys| mem::take(&mut *keys));
        keys.set_payload(callsite.payload(values));
        keys
    }

    fn create<'a>(
        &self,
        attributes: &Attributes<'_>,
        span: &SpanRef<'a, impl LookupSpan<'a>>,
        callsite: &'static Callsite,
    ) {
        if !self.lifetimes {
            let has_explicit_parent = self.fields && !attributes.is_contextual();
            let keys = self.evaluate(callsite, |visitor| attributes.record(visitor));
            return keep(
                span,
                SpanKeys {
                    keys,
                    has_explicit_parent,
                },
            );
        }
        let range = callsite.site.start_with(|keys| {
            keys.set_payload(callsite.payload(|visitor| attributes.record(visitor)));
            if self.fields {
                let parent = latest_range(span.parent());
                keys.details.parent = self.stated(parent, attributes.is_contextual());
                attributes.record(&mut Copier::new(keys));
            }
        });
        if self.fields {
            keep(span, LatestRange(range.id()));
        }
        keep(span, Lifetime { _range: range });
    }

    fn record<'a>(
        &self,
        values: &Record<'_>,
        span: &SpanRef<'a, impl LookupSpan<'a>>,
        callsite: &'static Callsite,
    ) {
        let range = self
            .open_range(&span.id())
            .or_else(|| Some(span.extensions().get::<LatestRange>()?.0));
        let range = range.unwrap_or_default();
        if self.lifetimes {
            return range_id::record(range, |keys| values.record(&mut Copier::new(keys)));
        }
        let newer = self.evaluate(callsite, |visitor| values.record(visitor));
        range_id::record(range, |keys| keys.repeat(&newer));
        let (_reentry, mut extensions) = (ReentryGuard::enter(), span.extensions_mut());
        let mut saved = extensions.remove::<SpanKeys>().unwrap_or_default();
        saved.keys.payload = newer.payload.or(saved.keys.payload);
        saved.keys.details.fields.update(&newer.details.fields);
        extensions.replace(saved);
    }

    fn enter<'a>(&self, span: &SpanRef<'a, impl LookupSpan<'a>>, callsite: &'static Callsite) {
        let has_extensions = self.needs_values(callsite) && !may_be_poisoned();
        let Some(call) = callsite.site.call(true) else {
            return;
        };
        let mut keys = Keys::new();
        if has_extensions && let Some(saved) = span.extensions().get::<SpanKeys>() {
            keys.repeat(&saved.keys);
            keys.details.parent = saved
                .has_explicit_parent
                .then(|| latest_range(span.parent()));
        }
        runtime::enter_unordered(call, self.unordered_id(&span.id()), &keys);
        if has_extensions && let Some(range) = self.open_range(&span.id()) {
            keep(span, LatestRange(range));
        }
    }

    /// Under `lifetimes` the span around it is on no stack, so that parent has to be stated too.
    #[inline]
    fn stated(&self, parent: RangeId, is_contextual: bool) -> Option<RangeId> {
        match (is_contextual, self.lifetimes) {
            (false, _) => Some(parent),
            (true, true) => parent.get(),
            (true, false) => None,
        }
    }

    fn needs_values(&self, callsite: &Callsite) -> bool {
        self.fields || callsite.has_payload
    }

    /// Under `fields`, the span's range on this thread.
    fn open_range(&self, id: &Id) -> Option<RangeId> {
        let reentry = ReentryGuard::from_outside().filter(|_| self.fields)?;
        runtime::id_of_unordered(&reentry, self.unordered_id(id)).get()
    }
}

/// It allocates, which is no allocation of the program's.
fn keep<'a>(span: &SpanRef<'a, impl LookupSpan<'a>>, value: impl Send + Sync + 'static) {
    let _reentry = ReentryGuard::enter();
    span.extensions_mut().replace(value);
}

fn latest_range<'a>(span: Option<SpanRef<'a, impl LookupSpan<'a>>>) -> RangeId {
    let span = span.filter(|_| !may_be_poisoned());
    let latest = span.and_then(|span| Some(span.extensions().get::<LatestRange>()?.0));
    latest.unwrap_or_default()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    #[inline(never)]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(callsite) = Callsite::of(attributes.metadata())
            && (self.lifetimes || self.needs_values(callsite))
            && let Some(span) = context.span(id)
        {
            self.create(attributes, &span, callsite);
        }
    }

    #[inline(never)]
    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(callsite) = Callsite::of(span.metadata())
            && self.needs_values(callsite)
            && !may_be_poisoned()
        {
            self.record(values, &span, callsite);
        }
    }

    #[inline(never)]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !self.lifetimes
            && let Some(span) = context.span(id)
            && let Some(callsite) = Callsite::of(span.metadata())
        {
            self.enter(&span, callsite);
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
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let parent = || {
            let parent = latest_range(context.event_span(event));
            self.stated(parent, event.is_contextual())
        };
        if let Some(callsite) = Callsite::of(event.metadata()) {
            callsite.mark(event, self.fields.then_some(parent));
        }
    }
}

/// A panic in another layer may have poisoned a span's extensions. To touch them while that panic
/// unwinds would abort the process.
fn may_be_poisoned() -> bool {
    thread::panicking()
}
