//! The handshake that each of NVTX's extensions has for itself.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering;

use super::injection::{NVTX_VERSION, Slot};
use crate::enabled::backend::support::library::Library;

/// Where a tool puts the functions of one extension.
pub(super) type Slots = [Slot; 63];

/// `nvtxExtModuleInfo_t`.
#[repr(C)]
struct ModuleInfo {
    nvtx_version: u16,
    size: u16,
    module: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *mut Segment,
    export_function: *const c_void,
    details: *const c_void,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *const Slot,
}

/// Lets the tool fill the slots. If it refuses, they are all empty. `details` is null, or what the
/// extension's header has the tool told, and lasts for good.
pub(super) fn handshake(
    tool: &Library,
    module: u16,
    compatibility: u16,
    slots: &'static Slots,
    details: *const c_void,
) {
    type Initialize = extern "system" fn(&mut ModuleInfo) -> c_int;
    // SAFETY: this is the entry point's type.
    let initialize = unsafe { tool.function::<Initialize>(c"InitializeInjectionNvtxExtension") };
    let mut segment = Segment {
        id: 0,
        slot_count: slots.len(),
        slots: slots.as_ptr(),
    };
    let mut info = ModuleInfo {
        nvtx_version: NVTX_VERSION,
        size: size_of::<ModuleInfo>() as u16,
        module,
        compatibility,
        segment_count: 1,
        segments: &raw mut segment,
        export_function: ptr::null(),
        details,
    };
    let accepted = initialize.is_ok_and(|initialize| initialize(&mut info) != 0);
    for slot in slots {
        // In an extension's slots, 1 is another way to say "empty".
        if !accepted || slot.load(Ordering::Relaxed).addr() == 1 {
            slot.store(ptr::null_mut(), Ordering::Relaxed);
        }
    }
}
