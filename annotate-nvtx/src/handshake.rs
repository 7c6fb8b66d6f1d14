//! The two entry points, through which each client has its slots filled with our functions.
//!
//! Every module of a process that includes NVTX's headers calls them for itself, on any thread.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{ptr, slice};

use annotate::__private::foreign;

use crate::attributes::{AttributesPointer, Payloads};
use crate::text::{Narrow, Wide};
use crate::{calls, counters, scopes};

/// Where a client keeps one function.
type Slot = AtomicPtr<()>;

/// Functions, each with the number of its slot. One may leave out its slot's last arguments, as
/// C's calling conventions allow.
type Functions = &'static [(usize, *const ())];

macro_rules! functions {
    ($($slot:literal => $function:expr,)*) => {
        &[$(($slot, $function as *const ())),*]
    };
}

const CORE: Functions = functions! {
    1 => calls::core_mark::<AttributesPointer>,
    2 => calls::core_mark::<Narrow>,
    3 => calls::core_mark::<Wide>,
    4 => calls::core_start::<AttributesPointer>,
    5 => calls::core_start::<Narrow>,
    6 => calls::core_start::<Wide>,
    7 => calls::core_end,
    8 => calls::core_push::<AttributesPointer>,
    9 => calls::core_push::<Narrow>,
    10 => calls::core_push::<Wide>,
    11 => calls::core_pop,
    12 => calls::core_name_category::<Narrow>,
    13 => calls::core_name_category::<Wide>,
    14 => calls::name_thread::<Narrow>,
    15 => calls::name_thread::<Wide>,
};

/// The slots that stay empty are for resources, and for destroying a domain.
const DOMAINS: Functions = functions! {
    1 => calls::mark::<AttributesPointer>,
    2 => calls::start::<AttributesPointer>,
    3 => calls::end,
    4 => calls::push::<AttributesPointer>,
    5 => calls::pop,
    8 => calls::name_category::<Narrow>,
    9 => calls::name_category::<Wide>,
    10 => calls::register_string::<Narrow>,
    11 => calls::register_string::<Wide>,
    12 => calls::create_domain::<Narrow>,
    13 => calls::create_domain::<Wide>,
};

/// NCCL closes ordinary ranges through slot 4. Slot 7 asks whether a domain is enabled, and means
/// yes while it is empty: Python keeps the answer, so one no would silence a domain for good.
const PAYLOADS: Functions = functions! {
    2 => calls::mark::<Payloads>,
    3 => calls::push::<Payloads>,
    4 => calls::pop,
    5 => calls::start::<Payloads>,
    6 => calls::end,
    12 => scopes::register,
};

const COUNTERS: Functions = functions! {
    0 => counters::register,
    1 => counters::sample_integer,
    2 => counters::sample_float,
    3 => counters::leave_out,
    4 => counters::sample_without_value,
    5 => counters::leave_out,
};

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    /// Gives the address of each of a module's slots, and their number.
    module_table: Option<extern "C" fn(c_uint, &mut *const Option<&Slot>, &mut c_uint) -> c_int>,
}

/// `nvtxExtModuleInfo_t`, as far as it is read.
#[repr(C)]
struct Extension {
    _nvtx_version: u16,
    size: u16,
    module: u16,
    version: u16,
    segment_count: usize,
    first_segment: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    _id: usize,
    slot_count: usize,
    slots: *const Slot,
}

/// Returns 1 if the client has either module, and otherwise 0.
///
/// # Safety
///
/// `export_table` must be null or NVTX's `NvtxGetExportTableFunc_t`.
#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn attach(export_table: Option<extern "C" fn(u32) -> *const Callbacks>) -> c_int {
    const CALLBACKS: u32 = 1;

    let callbacks = export_table.map_or(ptr::null(), |export_table| export_table(CALLBACKS));
    // SAFETY: it is null or the client's table.
    let callbacks = unsafe { callbacks.as_ref() }.filter(|it| it.size >= size_of::<Callbacks>());
    let Some(module_table) = callbacks.and_then(|it| it.module_table) else {
        return 0;
    };
    foreign::overlook_panics();
    let mut is_attached = false;
    for (module, functions) in [(1, CORE), (5, DOMAINS)] {
        let (mut table, mut count) = (ptr::null(), 0);
        if module_table(module, &mut table, &mut count) != 0 && !table.is_null() {
            // SAFETY: the client's table has this many entries.
            let slots = unsafe { slice::from_raw_parts(table, count as usize) };
            fill(functions, |number| *slots.get(number)?);
            is_attached = true;
        }
    }
    is_attached.into()
}

/// Returns 1 for an extension that we take, and otherwise 0.
///
/// # Safety
///
/// `extension` must be null or NVTX's `nvtxExtModuleInfo_t`.
#[unsafe(export_name = "InitializeInjectionNvtxExtension")]
unsafe extern "C" fn attach_extension(extension: Option<&Extension>) -> c_int {
    let Some(extension) = extension.filter(|it| usize::from(it.size) >= size_of::<Extension>())
    else {
        return 0;
    };
    let functions = match (extension.module, extension.version) {
        // Refused this one, Python records nothing. No payload is read, so any version will do.
        (2, _) => PAYLOADS,
        // Other versions have other structs.
        (4, 0x0102) => COUNTERS,
        _ => return 0,
    };
    if extension.segment_count > 0
        // SAFETY: it is null, or the first of that many.
        && let Some(segment) = unsafe { extension.first_segment.as_ref() }
        && !segment.slots.is_null()
    {
        // SAFETY: the segment has this many slots.
        let slots = unsafe { slice::from_raw_parts(segment.slots, segment.slot_count) };
        fill(functions, |number| slots.get(number));
    }
    1
}

/// Leaves out the functions for which the client has no slot.
fn fill<'a>(functions: Functions, slot: impl Fn(usize) -> Option<&'a Slot>) {
    for &(number, function) in functions {
        if let Some(slot) = slot(number) {
            slot.store(function.cast_mut(), Ordering::Release);
        }
    }
}
