//! NVTX's counters extension.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::extension::{self, Slots};
use super::injection::{empty_slots, functions};
use super::schemas::{FLOAT, SIGNED, UNSIGNED};
use super::tool::DomainHandle;
use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::library::Library;
use crate::enabled::catalog::Cached;
use annotate_trace::model::Number;

static SLOTS: Slots = empty_slots();

functions! { SLOTS:
    REGISTER = 0: extern "system" fn(DomainHandle, &Counter) -> u64;
    SAMPLE_INTEGER = 1: extern "system" fn(DomainHandle, u64, i64);
    SAMPLE_FLOAT = 2: extern "system" fn(DomainHandle, u64, f64);
}

/// `nvtxCounterAttr_t`.
#[repr(C)]
struct Counter {
    size: usize,
    schema: u64,
    name: *const c_char,
    description: *const c_char,
    scope: u64,
    semantics: *const c_void,
    id: u64,
}

impl Counter {
    /// The tool picks the id.
    fn new(name: *const c_char, schema: u64) -> Self {
        Self {
            size: size_of::<Self>(),
            schema,
            name,
            description: ptr::null(),
            scope: 0,
            semantics: ptr::null(),
            id: 0,
        }
    }
}

/// Lets the tool fill the slots, and returns whether it takes counters.
pub(super) fn handshake(tool: &Library) -> bool {
    let (module, compatibility) = (4, 0x0102);
    extension::handshake(tool, module, compatibility, &SLOTS, ptr::null());
    REGISTER.get().is_some()
}

/// One of our counters, as the tool knows it.
///
/// An NVTX counter has one type, and nsys reads each sample's bits as that type. So that integers
/// and floats make one curve, both go as floats. An integer that is too large for that stays exact
/// in a second counter of the same name.
pub(super) struct Series {
    floats: Cached<u64>,
    signed: Cached<u64>,
    unsigned: Cached<u64>,
}

impl Series {
    pub(super) const fn new() -> Self {
        Self {
            floats: Cached::new(),
            signed: Cached::new(),
            unsigned: Cached::new(),
        }
    }

    /// `None` if the tool takes no such sample.
    pub(super) fn sample(&self, domain: DomainHandle, name: &str, value: Number) -> Option<()> {
        const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

        let register = REGISTER.get()?;
        let id = |id: &Cached<u64>, schema| {
            id.get_or_ask_tool(|| {
                with_c_text(&[name], |name| {
                    Some(register(domain, &Counter::new(name, schema)))
                })
            })
        };
        let float = |value| {
            let send = SAMPLE_FLOAT.get()?;
            send(domain, id(&self.floats, FLOAT)?, value);
            Some(())
        };
        let integer = |series, schema, bits| {
            let send = SAMPLE_INTEGER.get()?;
            send(domain, id(series, schema)?, bits);
            Some(())
        };
        match value {
            Number::Float(value) => float(value),
            Number::Signed(value) if value.unsigned_abs() <= EXACT => float(value as f64),
            Number::Unsigned(value) if value <= EXACT => float(value as f64),
            Number::Signed(value) => integer(&self.signed, SIGNED, value),
            Number::Unsigned(value) => integer(&self.unsigned, UNSIGNED, value.cast_signed()),
        }
    }
}
