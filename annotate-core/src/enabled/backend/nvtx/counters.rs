//! NVTX's counters extension, which has a handshake of its own.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use super::injection::{NVTX_VERSION, Slot, empty_slots, functions};
use super::tool::DomainHandle;
use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::library::Library;
use annotate_trace::model::Number;

const MODULE: u16 = 4;
const COMPATIBILITY: u16 = 0x0102;

static SLOTS: [Slot; 63] = empty_slots();

functions! { SLOTS:
    REGISTER = 0: extern "system" fn(DomainHandle, &Counter) -> u64;
    SAMPLE_INTEGER = 1: extern "system" fn(DomainHandle, u64, i64);
    SAMPLE_FLOAT = 2: extern "system" fn(DomainHandle, u64, f64);
}

/// `nvtxExtModuleInfo_t`.
#[repr(C)]
struct Extension {
    nvtx_version: u16,
    size: u16,
    module: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *mut Segment,
    export_function: *const c_void,
    private: *const c_void,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *const Slot,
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
    fn new(name: *const c_char, schema: Schema) -> Self {
        Self {
            size: size_of::<Self>(),
            schema: schema as u64,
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
    type Initialize = extern "system" fn(&mut Extension) -> c_int;
    // SAFETY: this is the entry point's type.
    let initialize = unsafe { tool.function::<Initialize>(c"InitializeInjectionNvtxExtension") };
    let mut segment = Segment {
        id: 0,
        slot_count: SLOTS.len(),
        slots: SLOTS.as_ptr(),
    };
    let mut extension = Extension {
        nvtx_version: NVTX_VERSION,
        size: size_of::<Extension>() as u16,
        module: MODULE,
        compatibility: COMPATIBILITY,
        segment_count: 1,
        segments: &raw mut segment,
        export_function: ptr::null(),
        private: ptr::null(),
    };
    let accepted = initialize.is_ok_and(|initialize| initialize(&mut extension) != 0);
    for slot in &SLOTS {
        // In an extension's slots, 1 is another way to say "empty".
        if !accepted || slot.load(Ordering::Relaxed).addr() == 1 {
            slot.store(ptr::null_mut(), Ordering::Relaxed);
        }
    }
    REGISTER.get().is_some()
}

/// The types of sample, by their numbers as NVTX schemas.
#[derive(Clone, Copy)]
enum Schema {
    Signed = 17,
    Unsigned = 18,
    Float = 20,
}

/// One of our counters, as the tool knows it.
///
/// An NVTX counter has one type, and nsys reads each sample's bits as that type. So that integers
/// and floats make one curve, both go as floats. An integer that is too large for that stays exact
/// in a second counter of the same name.
#[derive(Default)]
pub(super) struct Series {
    floats: OnceLock<u64>,
    signed: OnceLock<u64>,
    unsigned: OnceLock<u64>,
}

impl Series {
    /// `None` if the tool takes no such sample.
    pub(super) fn sample(&self, domain: DomainHandle, name: &str, value: Number) -> Option<()> {
        const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

        let register = REGISTER.get()?;
        let id = |id: &OnceLock<u64>, schema| {
            *id.get_or_init(|| {
                with_c_text(&[name], |name| {
                    register(domain, &Counter::new(name, schema))
                })
            })
        };
        let float = |value| {
            let send = SAMPLE_FLOAT.get()?;
            send(domain, id(&self.floats, Schema::Float), value);
            Some(())
        };
        let integer = |series, schema, bits| {
            let send = SAMPLE_INTEGER.get()?;
            send(domain, id(series, schema), bits);
            Some(())
        };
        match value {
            Number::Float(value) => float(value),
            Number::Signed(value) if value.unsigned_abs() <= EXACT => float(value as f64),
            Number::Unsigned(value) if value <= EXACT => float(value as f64),
            Number::Signed(value) => integer(&self.signed, Schema::Signed, value),
            Number::Unsigned(value) => {
                integer(&self.unsigned, Schema::Unsigned, value.cast_signed())
            }
        }
    }
}
