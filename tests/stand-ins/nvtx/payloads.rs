//! The payload extension, as far as one named value for each payload goes.

use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use annotate_stand_ins::in_mode;

use crate::{TOOL, domain_name, registered};

pub(crate) const EXTENDED: i32 = 0xDFBD_0009_u32.cast_signed();

const SIGNED: u64 = 17;
const UNSIGNED: u64 = 18;
const FLOAT: u64 = 20;
const TEXT: u64 = 76;
/// The ids that a tool picks begin here.
const FIRST_ID: u64 = 1 << 32;

static IS_ACCEPTED: AtomicBool = AtomicBool::new(false);

#[repr(C)]
struct Entry {
    flags: u64,
    entry_type: u64,
    name: *const c_char,
}

#[repr(C)]
struct Schema {
    valid_members: u64,
    name: *const c_char,
    schema_type: u64,
    flags: u64,
    entry: &'static Entry,
    entry_count: usize,
    static_size: usize,
}

#[repr(C)]
struct Variant {
    name: *const c_char,
    value: u64,
    is_flag: i8,
}

#[repr(C)]
struct Enumeration {
    valid_members: u64,
    name: *const c_char,
    variants: &'static [Variant; 2],
    variant_count: usize,
    size: usize,
}

#[repr(C)]
struct Payload {
    schema: u64,
    size: usize,
    data: *const u8,
}

/// The extension's first slots, if the tool takes it. `layouts` lists the sizes of the client's types.
pub(crate) fn accept(layouts: Option<&[[u16; 2]; 28]>) -> Option<[*const (); 3]> {
    let is_right =
        |layouts: &[[u16; 2]; 28]| layouts[0] == [28, 4] && layouts[17..=18] == [[8, 8]; 2];
    if !layouts.is_some_and(is_right) {
        TOOL.fault("no list of the sizes of types");
    }
    IS_ACCEPTED.store(!in_mode("nvtx-no-payloads"), Relaxed);
    let slots = [register_schema as _, register_enum as _, std::ptr::null()];
    IS_ACCEPTED.load(Relaxed).then_some(slots)
}

/// An id for a description, which is good in its own domain and process only.
fn register(domain: usize, description: &str) -> u64 {
    let name = format!("{}\0{description}", domain_name(domain));
    FIRST_ID + TOOL.handle(&name, |known| known == name) as u64
}

fn description(domain: &str, id: u64) -> String {
    registered(domain, id.saturating_sub(FIRST_ID) as usize)
}

extern "C" fn register_schema(domain: usize, schema: &Schema) -> u64 {
    let Entry {
        flags,
        entry_type,
        name,
    } = *schema.entry;
    let has = |member: u32| schema.valid_members & 1 << member != 0;
    let is_laid_out = match entry_type {
        TEXT => (schema.schema_type, flags) == (2, 2 << 4),
        _ => (schema.schema_type, flags, schema.static_size) == (1, 0, 8) && has(6),
    };
    if !(is_laid_out && [2, 4, 5].into_iter().all(has) && schema.entry_count == 1) {
        TOOL.fault("a schema that is not of one text or one value of 8 bytes");
    }
    if in_mode("nvtx-refuse-schemas") {
        return 0;
    }
    // SAFETY: an entry's name is a C string.
    let name = unsafe { TOOL.text(name) };
    register(domain, &format!("{entry_type} {name}"))
}

extern "C" fn register_enum(domain: usize, enumeration: &Enumeration) -> u64 {
    if (
        enumeration.valid_members & 0b11100,
        enumeration.variant_count,
        enumeration.size,
    ) != (0b11100, 2, 8)
        || enumeration
            .variants
            .each_ref()
            .map(|it| (it.value, it.is_flag))
            != [(0, 0), (1, 0)]
    {
        TOOL.fault("an enumeration that is not of 0 and 1, in 8 bytes");
        return 0;
    }
    // SAFETY: a variant's name is a C string.
    let names = enumeration
        .variants
        .each_ref()
        .map(|it| unsafe { TOOL.text(it.name) });
    register(domain, &names.join(" "))
}

/// The name and the spelled value of each of an event's payloads.
///
/// # Safety
/// `address` is that of `count` payloads.
pub(crate) unsafe fn read(domain: &str, address: u64, count: i32) -> Vec<(String, String)> {
    if !IS_ACCEPTED.load(Relaxed) || count < 1 {
        TOOL.fault("extended payloads without the extension, or none of them");
        return Vec::new();
    }
    let first = std::ptr::with_exposed_provenance::<Payload>(address as usize);
    // SAFETY: the caller's promise.
    let payloads = unsafe { slice::from_raw_parts(first, count as usize) };
    let before_last = payloads.iter().rev().skip(1).map(|payload| payload.size);
    if 8 + 24 * payloads.len() + before_last.sum::<usize>() > u16::MAX.into() {
        TOOL.fault("a payload that begins beyond 64 KiB, for which nsys drops the event");
    }
    let field = |payload: &Payload| {
        // SAFETY: a payload has the size that it states.
        let bytes = unsafe { slice::from_raw_parts(payload.data, payload.size) };
        if payload.schema == TEXT {
            return (String::new(), spell(domain, TEXT, bytes)?).into();
        }
        let schema = description(domain, payload.schema);
        let (entry_type, name) = schema.split_once(' ')?;
        Some((
            name.to_owned(),
            spell(domain, entry_type.parse().ok()?, bytes)?,
        ))
    };
    let fields: Option<Vec<_>> = payloads.iter().map(field).collect();
    fields.unwrap_or_else(|| {
        TOOL.fault("a payload that does not fit its schema");
        Vec::new()
    })
}

/// A text is put in quotes, and is not escaped.
fn spell(domain: &str, entry_type: u64, bytes: &[u8]) -> Option<String> {
    if entry_type == TEXT {
        let text = CStr::from_bytes_with_nul(bytes).ok()?.to_str().ok()?;
        return Some(format!("\"{text}\""));
    }
    let bits = u64::from_ne_bytes(bytes.try_into().ok()?);
    Some(match entry_type {
        SIGNED => bits.cast_signed().to_string(),
        UNSIGNED => bits.to_string(),
        FLOAT => format!("{:?}", f64::from_bits(bits)),
        enumeration => description(domain, enumeration)
            .split(' ')
            .nth(bits as usize)?
            .to_owned(),
    })
}
