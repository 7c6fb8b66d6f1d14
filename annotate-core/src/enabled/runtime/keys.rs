//! The parts of an event that are worked out only when it is heard.

use std::fmt::{self, Debug, Display};

use annotate_trace::model::{self, Number, RangeId};

use super::limited_text::write_text;
use crate::enabled::backend::{BackendEvent, Details};
use crate::enabled::catalog::{self, Label};
use crate::enabled::sys::own_memory::{OwnBox, try_box};
use crate::enabled::sys::own_vec::OwnText;
use crate::types::event::{Event, EventName, Payload, PayloadValue, Stream};
use crate::types::field::{FieldValue, Value, ValueKind};

/// The user's code that fills in [`Keys`], if the event has any. It may panic.
pub(crate) type KeyFn<'a> = Option<&'a mut dyn FnMut(&mut Keys)>;

#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub(super) name: OwnText,
    pub(super) color: Option<u32>,
    pub(crate) payload: Option<Number>,
    pub(super) stream: Option<Stream>,
    pub(crate) details: Details,
    /// Holds the text of one field while it is formatted.
    field_text: OwnText,
}

impl Keys {
    pub(crate) const fn new() -> Self {
        Self {
            name: OwnText::new(),
            color: None,
            payload: None,
            stream: None,
            details: Details::new(),
            field_text: OwnText::new(),
        }
    }

    #[inline]
    pub fn name(&mut self, name: &(impl Display + ?Sized)) {
        self.display_name(&name);
    }

    /// Not generic, so that no formatting lands in the user's function.
    #[inline(never)]
    fn display_name(&mut self, name: &dyn Display) {
        self.format_name(format_args!("{name}"));
    }

    #[inline]
    pub fn format_name(&mut self, name: fmt::Arguments<'_>) {
        write_text(&mut self.name, name);
    }

    #[inline]
    pub fn payload(&mut self, payload: impl Payload) {
        self.set_payload(payload.number());
    }

    #[inline]
    pub(crate) fn set_payload(&mut self, payload: Option<PayloadValue>) {
        self.payload = payload.map(to_number);
    }

    #[inline]
    pub fn stream(&mut self, stream: Stream) {
        self.stream = Some(stream);
    }

    #[inline]
    pub(crate) fn set_parent(&mut self, parent: RangeId) {
        self.details.parent = Some(parent);
    }

    #[inline]
    pub fn field<Marker>(&mut self, name: &str, value: &(impl FieldValue<Marker> + ?Sized)) {
        self.add_field(name, value.value());
    }

    #[inline]
    pub fn display_field(&mut self, name: &str, value: &(impl Display + ?Sized)) {
        self.field(name, &format_args!("{value}"));
    }

    #[inline]
    pub fn debug_field(&mut self, name: &str, value: &(impl Debug + ?Sized)) {
        self.field(name, &format_args!("{value:?}"));
    }

    /// It lands in the user's closure, where the name's length and the value's type are constants.
    #[inline(always)]
    fn add_field(&mut self, name: &str, Value(value): Value<'_>) {
        let value = match value {
            None => return,
            Some(ValueKind::Number(PayloadValue::Bool(value))) => model::FieldValue::Bool(value),
            Some(ValueKind::Number(value)) => model::FieldValue::Number(to_number(value)),
            Some(ValueKind::Text(text)) => model::FieldValue::Text(catalog::within_limit(text)),
            Some(ValueKind::Format(text)) => return self.add_formatted_field(name, text),
        };
        self.details.fields.push_inline(name, value);
    }

    fn add_formatted_field(&mut self, name: &str, text: fmt::Arguments<'_>) {
        self.field_text.clear();
        write_text(&mut self.field_text, text);
        (self.details.fields).push(name, model::FieldValue::Text(&self.field_text));
    }

    pub(crate) fn copy_from(&mut self, event: &Event<'_>) {
        match event.name {
            EventName::Text(name) => _ = self.name.push_str(catalog::within_limit(name)),
            EventName::Format(name) => write_text(&mut self.name, name),
        }
        self.color = event.color;
        self.set_payload(event.payload);
        self.stream = event.stream;
    }

    /// Takes over keys that were evaluated earlier.
    pub(crate) fn repeat(&mut self, saved: &Self) {
        self.name.push_str(&saved.name);
        self.payload = saved.payload;
        self.stream = saved.stream;
        self.details.parent = saved.details.parent;
        self.details.fields.update(&saved.details.fields);
    }

    /// A copy, for a range's later polls. `None` if there is no memory.
    #[inline(never)]
    pub(crate) fn saved(&self) -> Option<OwnBox<Self>> {
        let mut saved = try_box(Self::new()).ok()?;
        saved.repeat(self);
        Some(saved)
    }

    #[inline(always)]
    pub(super) fn event(&self, label: &'static Label) -> BackendEvent<'_> {
        BackendEvent {
            label,
            name: label.name.unwrap_or(&self.name),
            color: self.color.or(label.color),
            payload: self.payload,
            stream: self.stream,
            details: &self.details,
        }
    }

    /// Empties the keys, and keeps their memory.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.name.clear();
        (self.color, self.payload, self.stream) = (None, None, None);
        self.details.clear();
    }
}

#[inline]
fn to_number(payload: PayloadValue) -> Number {
    match payload {
        PayloadValue::Unsigned(value) => Number::Unsigned(value),
        PayloadValue::Signed(value) => Number::Signed(value),
        PayloadValue::Float(value) => Number::Float(value),
        PayloadValue::Bool(value) => Number::Unsigned(value.into()),
    }
}
