//! The functions of NVTX's counters extension.

use annotate::__private::foreign::{self, Label, Warning};

use crate::domains::DomainHandle;
use crate::table::{Table, hash_of};
use crate::text::{Narrow, Text, UNNAMED};
use crate::threads;

const MAX_COUNTERS: usize = 4096;
const NO_COUNTER: u64 = 0;
/// Clients choose ids below this, and tools from it on.
const FIRST_TOOL_ID: u64 = 1 << 32;
/// `NVTX_PAYLOAD_ENTRY_TYPE_UINT64`.
const UNSIGNED: u64 = 18;

/// `nvtxCounterAttr_t`.
#[repr(C)]
pub(crate) struct CounterAttributes {
    _size: usize,
    schema: u64,
    name: Narrow,
    _description: Narrow,
    _scope: u64,
    _semantics: *const (),
    id: u64,
}

struct Counter {
    /// The ids of its domain and of itself.
    key: (u16, u64),
    label: Label,
    /// Whether the bits of an integer sample are to be read as unsigned.
    is_unsigned: bool,
}

/// # Safety
///
/// `attributes` must be null, or as long as their first word says.
pub(crate) unsafe extern "C" fn register(
    domain: DomainHandle,
    attributes: *const CounterAttributes,
) -> u64 {
    static FULL: Warning = Warning::new();

    // SAFETY: the size comes first.
    let size = || unsafe { attributes.cast::<usize>().read_unaligned() };
    if attributes.is_null() || (1..size_of::<CounterAttributes>()).contains(&size()) {
        return NO_COUNTER;
    }
    // SAFETY: they are long enough, or their size was left unset.
    let attributes = unsafe { attributes.read_unaligned() };
    let (name, is_unsigned) = (attributes.name.read(), attributes.schema == UNSIGNED);
    let name = if name.is_empty() { UNNAMED } else { &name };
    // Registering the same counter again gives the same id, and takes no room.
    let id = match attributes.id {
        NO_COUNTER => FIRST_TOOL_ID | hash_of((name, is_unsigned)),
        chosen => chosen,
    };
    let make = |key| {
        let label = domain.domain().counter_label(name)?;
        Some(Counter {
            key,
            label,
            is_unsigned,
        })
    };
    if find_or_add(domain, id, make).is_none() {
        FULL.warn(format_args!(
            "more than {MAX_COUNTERS} NVTX counters: further ones are not recorded"
        ));
    }
    id
}

pub(crate) extern "C" fn sample_integer(domain: DomainHandle, id: u64, value: i64) {
    match for_sample(domain, id) {
        Some(counter) if counter.is_unsigned => counter.label.sample(value.cast_unsigned()),
        Some(counter) => counter.label.sample(value),
        None => {}
    }
}

pub(crate) extern "C" fn sample_float(domain: DomainHandle, id: u64, value: f64) {
    if let Some(counter) = for_sample(domain, id) {
        counter.label.sample(value);
    }
}

/// For the samples that come as bytes, which only their schema could explain.
pub(crate) extern "C" fn leave_out() {
    static LEFT_OUT: Warning = Warning::new();
    if !foreign::is_idle() {
        LEFT_OUT.warn(format_args!(
            "an NVTX counter's samples are not recorded unless each comes alone, as a 64-bit integer or float"
        ));
    }
}

fn for_sample(domain: DomainHandle, id: u64) -> Option<&'static Counter> {
    threads::take_name();
    find_or_add(domain, id, |_| None)
}

fn find_or_add(
    domain: DomainHandle,
    id: u64,
    make: impl Fn((u16, u64)) -> Option<Counter>,
) -> Option<&'static Counter> {
    static COUNTERS: Table<Counter, { 2 * MAX_COUNTERS }> = Table::new();

    let key = (domain.domain().id(), id);
    let hash = id ^ (u64::from(key.0) << 48);
    let (_, counter) = COUNTERS.find_or_add(hash, |counter| counter.key == key, || make(key))?;
    Some(counter)
}
