//! What may be the value of a field.

use core::fmt::Arguments;

use super::event::{Payload, PayloadValue};

/// A field's value, borrowed from the user.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a>(pub(crate) Option<ValueKind<'a>>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum ValueKind<'a> {
    Number(PayloadValue),
    Text(&'a str),
    Format(Arguments<'a>),
}

/// A type that needs neither `%` nor `?`. `Marker` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a field",
    label = "expected a number of up to 64 bits, a `bool`, text, or an `Option` of one",
    note = "put `%` before the value to use its `Display`, or `?` to use its `Debug`"
)]
pub trait FieldValue<Marker> {
    fn value(&self) -> Value<'_>;
}

#[derive(Debug)]
pub enum AsNumber {}

#[derive(Debug)]
pub enum AsText {}

#[derive(Debug)]
pub enum AsOtherText {}

#[diagnostic::do_not_recommend]
impl<T: Payload + ?Sized> FieldValue<AsNumber> for T {
    #[inline]
    fn value(&self) -> Value<'_> {
        Value(self.number().map(ValueKind::Number))
    }
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str> + ?Sized> FieldValue<AsText> for T {
    #[inline]
    fn value(&self) -> Value<'_> {
        Value(Some(ValueKind::Text(self.as_ref())))
    }
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str>> FieldValue<AsOtherText> for Option<T> {
    #[inline]
    fn value(&self) -> Value<'_> {
        Value(self.as_ref().map(|text| ValueKind::Text(text.as_ref())))
    }
}

#[diagnostic::do_not_recommend]
impl FieldValue<AsOtherText> for Arguments<'_> {
    #[inline]
    fn value(&self) -> Value<'_> {
        Value(Some(ValueKind::Format(*self)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: FieldValue<AsOtherText>> FieldValue<AsOtherText> for &T {
    #[inline]
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}
