//! The handshake that each of NVTX's extensions has for itself.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering;

use super::injection::{NVTX_VERSION, Slot};
use crate::enabled::backend::support::library::Library;

/// Where a tool puts the functions of one extension.
pub(super) type Slots = [Slot; 63];

pub(super) struct Extension {
    pub(super) module: u16,
    pub(super) compatibility: u16,
    pub(super) slots: &'static Slots,
    /// Null, or what the extension's header has the tool told. It lasts for good.
    pub(super) details: *const c_void,
}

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

impl Extension {
    /// Lets the tool fill the slots. If it refuses, they are all empty.
    pub(super) fn handshake(self, tool: &Library) {
        type Initialize = extern "system" fn(&mut ModuleInfo) -> c_int;
        // SAFETY: this is the entry point's type.
        let initialize =
            unsafe { tool.function::<Initialize>(c"InitializeInjectionNvtxExtension") };
        let mut segment = Segment {
            id: 0,
            slot_count: self.slots.len(),
            slots: self.slots.as_ptr(),
        };
        let mut info = ModuleInfo {
            nvtx_version: NVTX_VERSION,
            size: size_of::<ModuleInfo>() as u16,
            module: self.module,
            compatibility: self.compatibility,
            segment_count: 1,
            segments: &raw mut segment,
            export_function: ptr::null(),
            details: self.details,
        };
        let accepted = initialize.is_ok_and(|initialize| initialize(&mut info) != 0);
        for slot in self.slots {
            // In an extension's slots, 1 is another way to say "empty".
            if !accepted || slot.load(Ordering::Relaxed).addr() == 1 {
                slot.store(ptr::null_mut(), Ordering::Relaxed);
            }
        }
    }
}
