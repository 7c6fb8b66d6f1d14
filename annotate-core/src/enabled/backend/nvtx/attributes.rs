//! What NVTX is told about one range or mark.

use std::ffi::c_char;

use super::injection::NVTX_VERSION;
use annotate_trace::model::Number;

pub(super) enum EventText {
    /// A C string, which must last as long as the attributes are used.
    Text(*const c_char),
    Registered(usize),
}

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: usize,
}

const COLOR_IS_ARGB: i32 = 1;
const OPAQUE: u32 = 0xFF00_0000;

impl Attributes {
    pub(super) fn new(message: EventText, rgb: u32, category: u32) -> Self {
        let (message_type, message) = match message {
            EventText::Text(text) => (1, text.expose_provenance()),
            EventText::Registered(handle) => (3, handle),
        };
        Self {
            version: NVTX_VERSION,
            size: size_of::<Self>() as u16,
            category,
            color_type: COLOR_IS_ARGB,
            color: OPAQUE | rgb,
            payload_type: 0,
            reserved: 0,
            payload: 0,
            message_type,
            message,
        }
    }

    #[inline]
    pub(super) fn with_payload(self, payload: Option<Number>) -> Self {
        let Some(payload) = payload else { return self };
        let (payload_type, payload) = match payload {
            Number::Unsigned(value) => (1, value),
            Number::Signed(value) => (2, value.cast_unsigned()),
            Number::Float(value) => (3, value.to_bits()),
        };
        Self {
            payload_type,
            payload,
            ..self
        }
    }
}
