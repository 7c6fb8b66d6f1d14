//! What a caller says about one range or mark.

use core::fmt;

/// The name of a range or mark, with an optional colour, category, payload and stream.
///
/// A `&str`, a `&String` or `format_args!` converts into one. The name is formatted only if the
/// event is heard.
///
/// ```
/// use annotate::{Domain, Event};
///
/// static MODEL: Domain = Domain::new("model");
///
/// for layer in 0..3 {
///     let _range = MODEL.scope(
///         Event::new(format_args!("layer {layer}"))
///             .color(0x76B900)
///             .category("forward")
///             .payload(layer),
///     );
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Event<'a> {
    pub(crate) name: EventName<'a>,
    pub(crate) color: Option<u32>,
    pub(crate) category: Option<&'static str>,
    pub(crate) payload: Option<PayloadValue>,
    pub(crate) stream: Option<Stream>,
}

impl<'a> Event<'a> {
    /// An event with this name.
    #[inline]
    pub fn new(name: impl Into<Self>) -> Self {
        name.into()
    }

    /// Sets the colour, as `0xRRGGBB`. By default it is picked from the name.
    #[inline]
    pub fn color(mut self, rgb: u32) -> Self {
        self.color = Some(rgb);
        self
    }

    /// Puts the event in a named group inside its domain.
    #[inline]
    pub fn category(mut self, category: &'static str) -> Self {
        self.category = Some(category);
        self
    }

    /// Attaches a number.
    #[inline]
    pub fn payload(mut self, payload: impl Payload) -> Self {
        self.payload = payload.number();
        self
    }

    /// Also times the event on a device stream.
    #[inline]
    pub fn stream(mut self, stream: Stream) -> Self {
        self.stream = Some(stream);
        self
    }

    #[inline]
    fn named(name: EventName<'a>) -> Self {
        Self {
            name,
            color: None,
            category: None,
            payload: None,
            stream: None,
        }
    }
}

impl<'a> From<&'a str> for Event<'a> {
    #[inline]
    fn from(name: &'a str) -> Self {
        Self::named(EventName::Text(name))
    }
}

#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
impl<'a> From<&'a String> for Event<'a> {
    #[inline]
    fn from(name: &'a String) -> Self {
        Self::named(EventName::Text(name))
    }
}

impl<'a> From<fmt::Arguments<'a>> for Event<'a> {
    #[inline]
    fn from(name: fmt::Arguments<'a>) -> Self {
        Self::named(EventName::Format(name))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum EventName<'a> {
    Text(&'a str),
    Format(fmt::Arguments<'a>),
}

/// A device stream on which a range is timed as well as on the host.
///
/// Profilers of other vendors ignore it.
#[derive(Clone, Copy, Debug)]
pub struct Stream(pub(crate) RawStream);

/// A stream's address, by vendor.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RawStream {
    Ascend(usize),
    Cuda(usize),
}

/// A number that a range, mark or counter can carry.
///
/// It is an integer of up to 64 bits, a float, a `bool` (as 0 or 1), or an `Option` of or a
/// reference to one. `None` carries nothing. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a payload",
    label = "expected an integer of up to 64 bits, a float, a `bool`, or an `Option` of one"
)]
#[expect(private_bounds, reason = "users must not see the method of `Sealed`")]
pub trait Payload: Sealed {}

/// Private, not just unnameable: otherwise every `T: Payload` would bring `number` into scope.
pub(crate) trait Sealed {
    fn number(&self) -> Option<PayloadValue>;
}

/// The traces have a type of their own for this, since a disabled build lacks their crate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PayloadValue {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
}

macro_rules! payloads {
    ($variant:ident($wide:ty): $($narrow:ty)*) => {$(
        impl Payload for $narrow {}

        impl Sealed for $narrow {
            #[inline]
            fn number(&self) -> Option<PayloadValue> {
                Some(PayloadValue::$variant(*self as $wide))
            }
        }
    )*};
}

payloads!(Bool(bool): bool);
payloads!(Unsigned(u64): u8 u16 u32 u64 usize);
payloads!(Signed(i64): i8 i16 i32 i64 isize);
payloads!(Float(f64): f32 f64);

impl<T: Payload> Payload for Option<T> {}

impl<T: Payload> Sealed for Option<T> {
    #[inline]
    fn number(&self) -> Option<PayloadValue> {
        self.as_ref()?.number()
    }
}

impl<T: Payload + ?Sized> Payload for &T {}

impl<T: Payload + ?Sized> Sealed for &T {
    #[inline]
    fn number(&self) -> Option<PayloadValue> {
        T::number(self)
    }
}
