//! The functions of NVTX's counters extension.

use std::iter;

use annotate::__private::foreign::{self, Label, Warning};

use crate::domains::DomainHandle;
use crate::level::{Level, Value};
use crate::scopes::{self, Current, FIRST_TOOL_ID, NO_ID, read_sized};
use crate::table::{Table, hash_of};
use crate::text::{Narrow, Text, UNNAMED};
use crate::threads;

const MAX_COUNTERS: usize = 4096;
/// `NVTX_PAYLOAD_ENTRY_TYPE_UINT64`.
const UNSIGNED: u64 = 18;

/// `nvtxCounterAttr_t`.
#[repr(C)]
pub(crate) struct CounterAttributes {
    _size: usize,
    schema: u64,
    name: Narrow,
    _description: Narrow,
    scope: u64,
    semantics: *const SemanticsHeader,
    id: u64,
}

/// `nvtxSemanticsHeader_t`.
#[repr(C)]
struct SemanticsHeader {
    size: u32,
    id: u16,
    _version: u16,
    next: *const Self,
}

/// The ids of a domain and of a counter, and which thread or CPU it is for if it has a [`Current`] scope.
type Key = (u16, u64, Option<i64>);

struct Counter {
    key: Key,
    kind: Kind,
    curve: Curve,
}

/// What a counter's samples mean.
#[derive(Clone, Copy, Hash)]
struct Kind {
    /// Whether the bits of an integer sample are to be read as unsigned.
    is_unsigned: bool,
    /// Whether each is the change since the one before.
    is_delta: bool,
}

enum Curve {
    Own(Label, Level),
    /// Each thread or CPU gets a counter of its own, whose name begins with this one.
    ForEach(Current, String),
}

impl Curve {
    fn named(domain: DomainHandle, name: &str) -> Option<Self> {
        Some(Self::Own(
            domain.domain().counter_label(name)?,
            Level::default(),
        ))
    }
}

/// # Safety
///
/// `attributes` must be null, or as long as their first word says. So must their semantics.
pub(crate) unsafe extern "C" fn register(
    domain: DomainHandle,
    attributes: *const CounterAttributes,
) -> u64 {
    // SAFETY: the caller's promise.
    let Some(attributes) = (unsafe { read_sized(attributes) }) else {
        return NO_ID;
    };
    let kind = Kind {
        is_unsigned: attributes.schema == UNSIGNED,
        // SAFETY: the caller's promise.
        is_delta: unsafe { says_delta(attributes.semantics) },
    };
    let name = attributes.name.read();
    let name = if name.is_empty() { UNNAMED } else { &name };
    let name = match scopes::path(domain, attributes.scope) {
        "" => name.to_owned(),
        scope => format!("{name} ({scope})"),
    };
    let current = Current::with_id(attributes.scope);
    // Registering the same counter again gives the same id, and takes no room.
    let id = match attributes.id {
        NO_ID => FIRST_TOOL_ID | hash_of((&name, kind, current)),
        chosen => chosen,
    };
    add((domain.domain().id(), id, None), kind, || match current {
        Some(current) => Some(Curve::ForEach(current, name.clone())),
        None => Curve::named(domain, &name),
    });
    id
}

/// # Safety
///
/// `first` must be null or begin a list of semantics, each as long as it says.
unsafe fn says_delta(first: *const SemanticsHeader) -> bool {
    const OF_COUNTER: u16 = 5;
    const VALUE_TYPE: u64 = 3 << 4;
    const DELTA: u64 = 2 << 4;
    /// More than NVTX has kinds, so that only a list which runs in a circle is cut.
    const LONGEST_LIST: usize = 32;

    let read = |at: *const SemanticsHeader| {
        // SAFETY: it is not null, and every kind begins with the header.
        (!at.is_null()).then(|| (at, unsafe { at.read_unaligned() }))
    };
    let mut list =
        iter::successors(read(first), |(_, header)| read(header.next)).take(LONGEST_LIST);
    let has_flags = |size| size as usize >= size_of::<SemanticsHeader>() + size_of::<u64>();
    list.find(|(_, header)| header.id == OF_COUNTER && has_flags(header.size))
        // SAFETY: the flags follow the header, within the size.
        .map(|(at, _)| unsafe { at.wrapping_add(1).cast::<u64>().read_unaligned() })
        .is_some_and(|flags| flags & VALUE_TYPE == DELTA)
}

pub(crate) extern "C" fn sample_integer(domain: DomainHandle, id: u64, integer: i64) {
    sample(
        domain,
        id,
        Some(Value {
            integer,
            float: None,
        }),
    );
}

pub(crate) extern "C" fn sample_float(domain: DomainHandle, id: u64, float: f64) {
    sample(
        domain,
        id,
        Some(Value {
            integer: 0,
            float: Some(float),
        }),
    );
}

pub(crate) extern "C" fn sample_without_value(domain: DomainHandle, id: u64, reason: u8) {
    const ZERO: u8 = 0;
    const UNCHANGED: u8 = 1;

    match reason {
        ZERO => sample(domain, id, Some(Value::default())),
        UNCHANGED => sample(domain, id, None),
        // The client could not get a sample, so there is none.
        _ => {}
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

/// `None` repeats the level. That is kept up while nothing records, so that it is right afterwards.
fn sample(domain: DomainHandle, id: u64, value: Option<Value>) {
    threads::take_name();
    let Some(Counter {
        kind,
        curve: Curve::Own(label, level),
        ..
    }) = for_sample(domain, id)
    else {
        return;
    };
    let now = match value {
        Some(delta) if kind.is_delta => {
            level.add(delta);
            level.get()
        }
        Some(value) => {
            level.set(value);
            Some(value)
        }
        None => level.get(),
    };
    match now {
        None => {}
        // Even 0 is not added to a float alone, which may be -0.0.
        Some(Value {
            integer: 0,
            float: Some(float),
        }) => label.sample(float),
        Some(Value {
            integer,
            float: Some(float),
        }) => label.sample(integer as f64 + float),
        Some(Value { integer, .. }) if kind.is_unsigned => label.sample(integer.cast_unsigned()),
        Some(Value { integer, .. }) => label.sample(integer),
    }
}

fn for_sample(domain: DomainHandle, id: u64) -> Option<&'static Counter> {
    let domain_id = domain.domain().id();
    let counter = find_or_add((domain_id, id, None), || None)?;
    let Curve::ForEach(current, name) = &counter.curve else {
        return Some(counter);
    };
    let (noun, number) = (current.noun(), current.number());
    add((domain_id, id, Some(number)), counter.kind, || {
        Curve::named(domain, &format!("{name} ({noun} {number})"))
    })
}

fn add(key: Key, kind: Kind, curve: impl Fn() -> Option<Curve>) -> Option<&'static Counter> {
    static FULL: Warning = Warning::new();

    let found = find_or_add(key, || curve().map(|curve| Counter { key, kind, curve }));
    if found.is_none() {
        FULL.warn(format_args!(
            "more than {MAX_COUNTERS} NVTX counters: further ones are not recorded"
        ));
    }
    found
}

fn find_or_add(key: Key, make: impl Fn() -> Option<Counter>) -> Option<&'static Counter> {
    static COUNTERS: Table<Counter, { 2 * MAX_COUNTERS }> = Table::new();

    let (domain, id, number) = key;
    let hash = id ^ (u64::from(domain) << 48) ^ (number.unwrap_or(0).cast_unsigned() << 24);
    let (_, counter) = COUNTERS.find_or_add(hash, |counter| counter.key == key, make)?;
    Some(counter)
}
