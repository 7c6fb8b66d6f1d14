//! Sends the spans and events of the `tracing` crate to every backend.
//!
//! ```
//! use tracing_subscriber::filter::LevelFilter;
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry()
//!     .with(annotate::tracing::layer().with_filter(LevelFilter::DEBUG))
//!     .init();
//! ```
//!
//! | In `tracing` | Here |
//! |---|---|
//! | The target's first segment, by default the crate | The domain |
//! | A span | A push/pop range from each enter to its exit, under the span's name |
//! | An event, or a `log` record | A mark in the category of its level. Its name is the event's `name:`, else its message, else its fields |
//! | A field called `payload` | The payload, if it is a number or a `bool` |
//! | Other fields, and explicit parents | Nothing, unless the layer has [`fields`](Layer::fields) |

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::implementation::TracingLayer;

/// A layer that turns spans into ranges and events into marks.
///
/// It filters nothing for other layers. With no filter of its own or above it, it asks for every
/// level, as any layer does.
pub fn layer() -> Layer {
    Layer::default()
}

/// The layer that [`layer`] returns.
#[derive(Default)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct Layer(TracingLayer);

impl Layer {
    /// Gives each span one start/end range, from its creation to its close, instead.
    ///
    /// For a future that is its whole life, waits included, rather than each poll.
    pub fn lifetimes(mut self) -> Self {
        self.0.use_lifetimes();
        self
    }

    /// Also carries the fields of spans and events, those recorded late too, and their parents.
    ///
    /// A field with a name that traces use themselves, such as `source`, gets a `_` after it.
    pub fn fields(mut self) -> Self {
        self.0.use_fields();
        self
    }
}

super::opaque_debug!(Layer);

/// Defines methods that pass their arguments on once a backend is attached.
macro_rules! unless_idle {
    ($(fn $method:ident($($argument:ident: $type:ty),+);)*) => {$(
        #[inline]
        fn $method(&self, $($argument: $type),+) {
            if let Some(layer) = self.0.unless_idle() {
                layer.$method($($argument),+);
            }
        }
    )*};
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    unless_idle! {
        fn on_new_span(attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>);
        fn on_record(id: &Id, values: &Record<'_>, context: Context<'_, S>);
        fn on_enter(id: &Id, context: Context<'_, S>);
        fn on_exit(id: &Id, context: Context<'_, S>);
        fn on_close(id: Id, context: Context<'_, S>);
        fn on_event(event: &Event<'_>, context: Context<'_, S>);
    }
}
