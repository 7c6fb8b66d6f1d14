//! What a client says about one range or mark, in each of the forms that NVTX has for it.

use annotate::__private::foreign::{Annotation, Domain};
use annotate::Event;

use crate::strings::StringHandle;
use crate::text::{Narrow, Text, UNNAMED, Wide};
use crate::{categories, labels};

/// The argument that describes an event.
pub(crate) trait Description {
    fn lend<R>(self, domain: Domain, send: impl FnOnce(&Annotation<'_>) -> R) -> R;
}

impl<T: Text> Description for T {
    fn lend<R>(self, domain: Domain, send: impl FnOnce(&Annotation<'_>) -> R) -> R {
        send(&from_text(domain, StringHandle::NONE, &self.read()))
    }
}

/// An array of `nvtxPayloadData_t`, which is not read.
#[repr(transparent)]
pub(crate) struct Payloads(*const ());

impl Description for Payloads {
    fn lend<R>(self, domain: Domain, send: impl FnOnce(&Annotation<'_>) -> R) -> R {
        send(&from_text(domain, StringHandle::NONE, ""))
    }
}

/// For the functions whose names end in `Ex`. Only a client makes one, and NVTX has it promise that
/// the pointer is null or leads to attributes that last for the call.
#[repr(transparent)]
pub(crate) struct AttributesPointer(*const Attributes);

/// `nvtxEventAttributes_t`. Every version of NVTX has this layout, and a later one can only add to it.
#[repr(C)]
struct Attributes {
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

#[repr(C)]
union Message {
    narrow: Narrow,
    wide: Wide,
    registered: StringHandle,
}

impl AttributesPointer {
    /// `None` for null, and if they say that they are too short. A size of 0 was merely left unset.
    #[inline]
    fn read(&self) -> Option<Attributes> {
        if self.0.is_null() {
            return None;
        }
        let size = self
            .0
            .wrapping_byte_add(std::mem::offset_of!(Attributes, size));
        // SAFETY: attributes of any size begin with their version and their size.
        let size = usize::from(unsafe { size.cast::<u16>().read_unaligned() });
        // SAFETY: they are long enough, and any bits are valid.
        (size == 0 || size >= size_of::<Attributes>()).then(|| unsafe { self.0.read_unaligned() })
    }
}

impl Description for AttributesPointer {
    #[inline(always)]
    fn lend<R>(self, domain: Domain, send: impl FnOnce(&Annotation<'_>) -> R) -> R {
        let Some(attributes) = self.read() else {
            return send(&from_text(domain, StringHandle::NONE, ""));
        };
        let category = categories::name(domain, attributes.category);
        let text;
        let mut annotation = match attributes.message_type {
            // SAFETY: the type says which field the client has set.
            3 => from_handle(domain, category, unsafe { attributes.message.registered }),
            other => {
                text = match other {
                    // SAFETY: as above.
                    1 => unsafe { &attributes.message.narrow }.read(),
                    // SAFETY: as above.
                    2 => unsafe { &attributes.message.wide }.read(),
                    _ => "".into(),
                };
                from_text(domain, category, &text)
            }
        };
        annotation.event = attributes.add_keys(annotation.event);
        send(&annotation)
    }
}

impl Attributes {
    #[inline]
    fn add_keys<'a>(&self, event: Event<'a>) -> Event<'a> {
        const COLOR_IS_ARGB: i32 = 1;

        let (long, [a, b, c, d, ..]) = (self.payload, self.payload);
        let short = [a, b, c, d];
        let event = match self.payload_type {
            1 => event.payload(u64::from_ne_bytes(long)),
            2 => event.payload(i64::from_ne_bytes(long)),
            3 => event.payload(f64::from_ne_bytes(long)),
            4 => event.payload(u32::from_ne_bytes(short)),
            5 => event.payload(i32::from_ne_bytes(short)),
            6 => event.payload(f32::from_ne_bytes(short)),
            // Any other type holds a pointer.
            _ => event,
        };
        match self.color_type {
            COLOR_IS_ARGB => event.color(self.color & 0xFF_FFFF),
            _ => event,
        }
    }
}

#[inline]
fn from_handle(domain: Domain, category: StringHandle, name: StringHandle) -> Annotation<'static> {
    let Some(text) = name.text() else {
        return from_text(domain, category, "");
    };
    let label = labels::find(domain, name, category);
    Annotation {
        label: label.unwrap_or_else(|| domain.unnamed_label(category.text())),
        event: Event::new(text),
        field: None,
    }
}

fn from_text(domain: Domain, category: StringHandle, text: &str) -> Annotation<'_> {
    let (name, numbers) = split_pytorch_name(text).unzip();
    let name = name.unwrap_or(text);
    Annotation {
        label: domain.unnamed_label(category.text()),
        event: Event::new(if name.is_empty() { UNNAMED } else { name }),
        field: numbers.map(|numbers| ("torch", numbers)),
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
