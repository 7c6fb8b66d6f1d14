//! What a client says about one range or mark, in each of the forms that NVTX has for it.

use std::mem;

use annotate::__private::foreign::{Annotation, Domain, Label, Number};

use crate::strings::StringHandle;
use crate::text::{Narrow, Text, UNNAMED, Wide};
use crate::{categories, labels};

/// The argument that describes an event.
pub(crate) trait Description {
    fn lend<R>(self, domain: Domain, send: impl FnOnce(Annotation<'_>) -> R) -> R;
}

impl<T: Text> Description for T {
    #[inline(always)]
    fn lend<R>(self, domain: Domain, send: impl FnOnce(Annotation<'_>) -> R) -> R {
        send(from_text(domain, StringHandle::NONE, &self.read()))
    }
}

/// An array of `nvtxPayloadData_t`, which is not read.
#[repr(transparent)]
pub(crate) struct Payloads(*const ());

impl Description for Payloads {
    fn lend<R>(self, domain: Domain, send: impl FnOnce(Annotation<'_>) -> R) -> R {
        send(from_text(domain, StringHandle::NONE, ""))
    }
}

/// For the functions whose names end in `Ex`. Only a client makes one, and NVTX has it promise that
/// the pointer is null or leads to attributes that last for the call.
#[repr(transparent)]
pub(crate) struct AttributesPointer(*const Attributes);

/// They are read in place, at any address. A copy would stall on the stores that have just made them.
#[repr(C, packed)]
struct Attributes(Layout);

/// `nvtxEventAttributes_t`. Every version of NVTX has this layout, and a later one can only add to it.
#[repr(C)]
struct Layout {
    _version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    _reserved: i32,
    payload: [u8; 8],
    message_type: i32,
    message: Message,
}

#[derive(Clone, Copy)]
#[repr(C)]
union Message {
    narrow: Narrow,
    wide: Wide,
    registered: StringHandle,
}

impl AttributesPointer {
    /// `None` for null, and if they say that they are too short. A size of 0 was merely left unset.
    #[inline]
    fn get(&self) -> Option<&Attributes> {
        if self.0.is_null() {
            return None;
        }
        let size = self.0.wrapping_byte_add(mem::offset_of!(Layout, size));
        // SAFETY: attributes of any size begin with their version and their size.
        let size = usize::from(unsafe { size.cast::<u16>().read_unaligned() });
        // SAFETY: they are long enough, need no alignment, and any bits are valid.
        (size == 0 || size >= size_of::<Attributes>()).then(|| unsafe { &*self.0 })
    }
}

impl Description for AttributesPointer {
    #[inline(always)]
    fn lend<R>(self, domain: Domain, send: impl FnOnce(Annotation<'_>) -> R) -> R {
        let attributes = self.get().unwrap_or(&Attributes::NONE);
        let category = categories::name(domain, attributes.0.category);
        let message = attributes.0.message;
        let text = match attributes.0.message_type {
            // SAFETY: the type says which field the client has set.
            1 => unsafe { &message.narrow }.read(),
            // SAFETY: as above.
            2 => unsafe { &message.wide }.read(),
            3 => {
                // SAFETY: as above.
                let name = unsafe { message.registered };
                let Some(label) = labels::find(domain, name, category) else {
                    return send(attributes.with_keys(from_handle(domain, category, name)));
                };
                // In a call of its own, this commonest case leaves out the code for a name's text.
                return send(attributes.with_keys(without_keys(label, "")));
            }
            _ => "".into(),
        };
        send(attributes.with_keys(from_text(domain, category, &text)))
    }
}

impl Attributes {
    // SAFETY: any bits are valid, and zeroes say that nothing is set.
    const NONE: Self = unsafe { mem::zeroed() };

    #[inline(always)]
    fn with_keys<'a>(&self, named: Annotation<'a>) -> Annotation<'a> {
        Annotation {
            color: self.color(),
            payload: self.payload(),
            ..named
        }
    }

    #[inline]
    fn color(&self) -> Option<u32> {
        const ARGB: i32 = 1;
        (self.0.color_type == ARGB).then_some(self.0.color & 0xFF_FFFF)
    }

    #[inline]
    fn payload(&self) -> Option<Number> {
        let long @ [a, b, c, d, ..] = self.0.payload;
        let short = [a, b, c, d];
        Some(match self.0.payload_type {
            1 => Number::Unsigned(u64::from_ne_bytes(long)),
            2 => Number::Signed(i64::from_ne_bytes(long)),
            3 => Number::Float(f64::from_ne_bytes(long)),
            4 => Number::Unsigned(u32::from_ne_bytes(short).into()),
            5 => Number::Signed(i32::from_ne_bytes(short).into()),
            6 => Number::Float(f32::from_ne_bytes(short).into()),
            // It has none, or holds a pointer.
            _ => return None,
        })
    }
}

/// For a registered name that has no label.
fn from_handle(domain: Domain, category: StringHandle, name: StringHandle) -> Annotation<'static> {
    let label = domain.unnamed_label(category.text());
    without_keys(label, name.text().unwrap_or(UNNAMED))
}

#[inline(always)]
fn from_text(domain: Domain, category: StringHandle, text: &str) -> Annotation<'_> {
    let (name, numbers) = split_pytorch_name(text).unzip();
    let name = Some(name.unwrap_or(text)).filter(|name| !name.is_empty());
    let label = domain.unnamed_label(category.text());
    Annotation {
        field: numbers.map(|numbers| ("torch", numbers)),
        ..without_keys(label, name.unwrap_or(UNNAMED))
    }
}

#[inline(always)]
fn without_keys(label: Label, name: &str) -> Annotation<'_> {
    Annotation {
        label,
        name,
        color: None,
        payload: None,
        field: None,
    }
}

/// PyTorch's `emit_nvtx` numbers every call, as in `aten::mm, seq = 3, op_id = 26`. Left in the name,
/// the numbers would give each call a row of its own in the summary.
fn split_pytorch_name(text: &str) -> Option<(&str, &str)> {
    text.match_indices(',').find_map(|(at, _)| {
        let numbers = text[at..].strip_prefix(", ")?;
        let number = ["seq = ", "op_id = "]
            .iter()
            .find_map(|key| numbers.strip_prefix(key))?;
        number
            .starts_with(|first: char| first.is_ascii_digit())
            .then_some((&text[..at], numbers))
    })
}
