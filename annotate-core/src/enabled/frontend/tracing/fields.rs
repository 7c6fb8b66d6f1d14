//! Reads what we need from a span's or an event's fields.

use std::fmt::{self, Debug, Display};

use annotate_trace::fields::{MAX_NAME_BYTES, is_reserved};
use tracing_core::Event;
use tracing_core::field::{Field, Visit};

use crate::enabled::runtime::Keys;
use crate::enabled::sys::report;
use crate::types::event::PayloadValue;
use crate::types::field::FieldValue;
use crate::types::text;

pub(super) const PAYLOAD: &str = "payload";
pub(super) const LOG_TARGET: &str = "log.target";
const MESSAGE: &str = "message";
/// So many of the longest texts still fit in a thread's buffer.
const MAX_FIELDS: usize = 32;

/// Finds the field `payload`, if it is a number or a `bool`. It formats nothing.
pub(super) struct PayloadFinder(pub(super) Option<PayloadValue>);

macro_rules! record_numbers {
    ($($method:ident: $number:ty => $variant:ident),*) => {$(
        fn $method(&mut self, field: &Field, value: $number) {
            if field.name() == PAYLOAD {
                self.0 = Some(PayloadValue::$variant(value.into()));
            }
        }
    )*};
}

impl Visit for PayloadFinder {
    record_numbers!(record_u64: u64 => Unsigned, record_i64: i64 => Signed, record_f64: f64 => Float, record_bool: bool => Unsigned);

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

/// Adds the fields that it visits to `keys`.
pub(super) struct Copier<'a> {
    pub(super) keys: &'a mut Keys,
    /// Whether the field `message` is left out, because it is the event's name.
    pub(super) skips_message: bool,
}

impl<'a> Copier<'a> {
    /// One that leaves nothing out.
    #[inline]
    pub(super) fn new(keys: &'a mut Keys) -> Self {
        Self {
            keys,
            skips_message: false,
        }
    }

    fn add<Marker>(&mut self, field: &Field, value: &(impl FieldValue<Marker> + ?Sized)) {
        static TOO_MANY: report::Once = report::Once::new();
        let name = text::cut(field.name(), MAX_NAME_BYTES - "_".len());
        if field.index() >= MAX_FIELDS {
            TOO_MANY.warn(format_args!(
                "a span or an event has more than {MAX_FIELDS} fields: further ones are left out"
            ));
        } else if is_reserved(name) {
            self.keys.field(&format!("{name}_"), value);
        } else if !(self.skips_message && name == MESSAGE) {
            self.keys.field(name, value);
        }
    }
}

macro_rules! copy_values {
    ($($method:ident: $value:ty),*) => {$(
        fn $method(&mut self, field: &Field, value: $value) {
            self.add(field, &value);
        }
    )*};
}

impl Visit for Copier<'_> {
    copy_values!(record_u64: u64, record_i64: i64, record_f64: f64, record_bool: bool, record_str: &str);

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, &format_args!("{value:?}"));
    }
}

/// Lends the target of the `log` record that the event carries.
pub(super) fn with_log_target(event: &Event<'_>, call: impl FnMut(&str)) {
    struct Finder<F>(F);

    impl<F: FnMut(&str)> Visit for Finder<F> {
        fn record_str(&mut self, field: &Field, value: &str) {
            if field.name() == LOG_TARGET {
                self.0(value);
            }
        }

        fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
    }

    event.record(&mut Finder(call));
}

/// An event's message, or `a=1 b=2` if it has none.
pub(super) struct Text<'a>(pub(super) &'a Event<'a>);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.record(&mut TextWriter {
            has_message: self.0.fields().any(|field| field.name() == MESSAGE),
            separator: "",
            out,
        });
        Ok(())
    }
}

struct TextWriter<'a, 'b> {
    has_message: bool,
    separator: &'static str,
    out: &'a mut fmt::Formatter<'b>,
}

impl Visit for TextWriter<'_, '_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // If the user's `Debug` fails, what it wrote stays.
        let _ = match field.name() {
            MESSAGE => write!(self.out, "{value:?}"),
            _ if self.has_message => Ok(()),
            name => write!(self.out, "{}{name}={value:?}", self.separator),
        };
        self.separator = " ";
    }
}
