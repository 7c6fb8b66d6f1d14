//! NVTX's payload extension, and the schemas by which a tool reads a field's name and type.
//!
//! Each field has a schema of its own. nsys reads nothing of a schema past its first text, and one
//! for each list of fields would be needed again for every choice of absent ones.

use std::ffi::{c_char, c_int, c_long, c_longlong, c_short, c_void};
use std::ptr;

use super::extension::{self, Slots};
use super::injection::{empty_slots, functions};
use super::tool::DomainHandle;
use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::library::Library;
use crate::enabled::catalog::{Cached, DomainInfo};
use crate::enabled::sys::report;
use crate::types::intern::InternTable;
use annotate_trace::model::{DomainId, FieldValue, Number};
use annotate_trace::text::stable_hash;

/// A tool never frees a schema.
const MAX_SCHEMAS: usize = 4096;

/// Types that NVTX defines. Each also serves as the schema of one value with no name.
pub(super) const SIGNED: u64 = 17;
pub(super) const UNSIGNED: u64 = 18;
pub(super) const FLOAT: u64 = 20;
pub(super) const TEXT: u64 = 76;
/// Stands for the type that [`register_bool`] gets.
const BOOL: u64 = 0;

static SLOTS: Slots = empty_slots();

functions! { SLOTS:
    REGISTER_SCHEMA = 0: extern "system" fn(DomainHandle, &SchemaAttributes<'_>) -> u64;
    REGISTER_ENUM = 1: extern "system" fn(DomainHandle, &EnumAttributes<'_>) -> u64;
}

/// Lets the tool fill the slots, and returns whether it takes fields.
pub(super) fn handshake(tool: &Library) -> bool {
    let (module, compatibility, details) = (2, 0x0104, TYPE_LAYOUTS.as_ptr().cast());
    extension::handshake(tool, module, compatibility, &SLOTS, details);
    are_taken()
}

pub(super) fn are_taken() -> bool {
    REGISTER_SCHEMA.get().is_some()
}

/// The size and alignment of NVTX's types 1 to 27, after the length of the list and of an entry.
#[rustfmt::skip]
static TYPE_LAYOUTS: [[u16; 2]; 28] = {
    const fn of<T>() -> [u16; 2] {
        [size_of::<T>() as u16, align_of::<T>() as u16]
    }
    // The header's way to say that the language lacks a type.
    let long_double = [0, 0];
    let wide_char = if cfg!(windows) { of::<u16>() } else { of::<u32>() };
    [
        [28, 4],
        of::<c_char>(), of::<c_char>(), of::<c_short>(), of::<c_short>(), of::<c_int>(), of::<c_int>(),
        of::<c_long>(), of::<c_long>(), of::<c_longlong>(), of::<c_longlong>(),
        of::<i8>(), of::<u8>(), of::<i16>(), of::<u16>(), of::<i32>(), of::<u32>(), of::<i64>(), of::<u64>(),
        of::<f32>(), of::<f64>(), long_double, of::<usize>(), of::<*const c_void>(),
        wide_char, of::<u8>(), of::<u16>(), of::<u32>(),
    ]
};

struct Schema {
    domain: DomainId,
    name: Box<str>,
    field_type: u64,
    /// 0 if the tool refused it.
    id: Cached<u64>,
}

/// The id of the field's schema. `None` if there are too many, or the tool refuses it.
pub(super) fn id_of(
    domain: &DomainInfo,
    handle: DomainHandle,
    name: &str,
    value: FieldValue<'_>,
) -> Option<u64> {
    static SCHEMAS: InternTable<Schema, MAX_SCHEMAS> = InternTable::new();
    static FULL: report::Once = report::Once::new();

    let field_type = match value {
        FieldValue::Number(Number::Unsigned(_)) => UNSIGNED,
        FieldValue::Number(Number::Signed(_)) => SIGNED,
        FieldValue::Number(Number::Float(_)) => FLOAT,
        FieldValue::Bool(_) => BOOL,
        FieldValue::Text(_) => TEXT,
    };
    let found = SCHEMAS.intern(
        (stable_hash(name) as usize).wrapping_add(domain.id.index() * 61),
        |known| (known.domain, known.field_type) == (domain.id, field_type) && *known.name == *name,
        |_| Schema {
            domain: domain.id,
            name: name.into(),
            field_type,
            id: Cached::new(),
        },
    );
    let Some(schema) = found else {
        FULL.warn(format_args!(
            "nvtx: more than {MAX_SCHEMAS} different fields: an event with a further one gives all of its own as one text"
        ));
        return None;
    };
    let id = schema.id.get_or_ask_tool(|| register(handle, schema));
    id.filter(|&id| id != 0)
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct Entry {
    flags: u64,
    entry_type: u64,
    name: *const c_char,
    description: *const c_char,
    length: u64,
    offset: u64,
    semantics: *const c_void,
    reserved: *const c_void,
}

/// `nvtxPayloadSchemaAttr_t`.
#[repr(C)]
struct SchemaAttributes<'a> {
    valid_members: u64,
    name: *const c_char,
    schema_type: u64,
    flags: u64,
    entries: &'a Entry,
    entry_count: usize,
    static_size: usize,
    packing: usize,
    id: u64,
    extension: *const c_void,
}

fn register(domain: DomainHandle, schema: &Schema) -> Option<u64> {
    const TYPE_ENTRIES_AND_COUNT: u64 = 1 << 2 | 1 << 4 | 1 << 5;
    const STATIC_SIZE: u64 = 1 << 6;
    const ZERO_TERMINATED: u64 = 2 << 4;
    const STATIC: u64 = 1;
    const DYNAMIC: u64 = 2;

    let register = REGISTER_SCHEMA.get()?;
    let entry_type = match schema.field_type {
        BOOL => register_bool(domain).unwrap_or(UNSIGNED),
        defined => defined,
    };
    let (flags, schema_type, size_member, static_size) = match schema.field_type {
        TEXT => (ZERO_TERMINATED, DYNAMIC, 0, 0),
        _ => (0, STATIC, STATIC_SIZE, size_of::<u64>()),
    };
    with_c_text(&[&schema.name], |name| {
        let entry = Entry {
            flags,
            entry_type,
            name,
            description: ptr::null(),
            length: 0,
            offset: 0,
            semantics: ptr::null(),
            reserved: ptr::null(),
        };
        let attributes = SchemaAttributes {
            valid_members: TYPE_ENTRIES_AND_COUNT | size_member,
            name: ptr::null(),
            schema_type,
            flags: 0,
            entries: &entry,
            entry_count: 1,
            static_size,
            packing: 0,
            id: 0,
            extension: ptr::null(),
        };
        Some(register(domain, &attributes))
    })
}

/// `nvtxPayloadEnum_t`.
#[repr(C)]
struct Variant {
    name: *const c_char,
    value: u64,
    is_flag: i8,
}

/// `nvtxPayloadEnumAttr_t`.
#[repr(C)]
struct EnumAttributes<'a> {
    valid_members: u64,
    name: *const c_char,
    variants: &'a [Variant; 2],
    variant_count: usize,
    size: usize,
    id: u64,
    extension: *const c_void,
}

/// NVTX has no `bool`, so it is an enumeration, if the tool takes those.
fn register_bool(domain: DomainHandle) -> Option<u64> {
    const NAME_VARIANTS_COUNT_AND_SIZE: u64 = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4;

    let variants = [(c"false", 0), (c"true", 1)].map(|(name, value)| Variant {
        name: name.as_ptr(),
        value,
        is_flag: 0,
    });
    let attributes = EnumAttributes {
        valid_members: NAME_VARIANTS_COUNT_AND_SIZE,
        name: c"bool".as_ptr(),
        variants: &variants,
        variant_count: variants.len(),
        size: size_of::<u64>(),
        id: 0,
        extension: ptr::null(),
    };
    Some(REGISTER_ENUM.get()?(domain, &attributes)).filter(|&id| id != 0)
}
