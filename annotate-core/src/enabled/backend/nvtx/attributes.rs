//! What NVTX is told about one range or mark.

use std::ffi::{c_char, c_void};
use std::ptr;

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
    /// How many extended payloads there are.
    payload_count: i32,
    payload: u64,
    message_type: i32,
    message: usize,
}

/// `nvtxPayloadData_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct ExtendedPayload {
    pub(super) schema: u64,
    pub(super) size: usize,
    pub(super) data: *const c_void,
}

impl ExtendedPayload {
    pub(super) const NONE: Self = Self {
        schema: 0,
        size: 0,
        data: ptr::null(),
    };
}

const PAYLOAD_IS_EXTENDED: i32 = 0xDFBD_0009_u32.cast_signed();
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
            payload_count: 0,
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

    /// They take the place of the plain payload, and must last as long as the attributes are used.
    pub(super) fn with_extended_payloads(self, payloads: &[ExtendedPayload]) -> Self {
        Self {
            payload_type: PAYLOAD_IS_EXTENDED,
            payload_count: payloads.len() as i32,
            payload: payloads.as_ptr().expose_provenance() as u64,
            ..self
        }
    }
}
