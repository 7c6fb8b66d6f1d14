//! The handshake in which a tool writes its functions into our slots.

use std::ffi::{c_int, c_uint, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use crate::enabled::backend::support::library::Library;
use crate::enabled::sys::os;

pub(super) const NVTX_VERSION: u16 = 3;

/// Where a tool puts one function. Null until it does.
pub(super) type Slot = AtomicPtr<c_void>;

/// A module numbers its functions from 1, to 15 at most.
const MODULE_SIZE: usize = 16;

pub(super) static CORE: [Slot; MODULE_SIZE] = empty_slots();
pub(super) static DOMAINS: [Slot; MODULE_SIZE] = empty_slots();

/// Stands for each module that names CUDA, OpenCL or lock objects. We never call those functions,
/// but CUPTI refuses a client that has no slots for them.
static UNUSED: [Slot; MODULE_SIZE] = empty_slots();

pub(super) const fn empty_slots<const N: usize>() -> [Slot; N] {
    [const { Slot::new(ptr::null_mut()) }; N]
}

/// A slot, and the type of the function that belongs in it.
pub(super) struct Function<F>(&'static Slot, PhantomData<F>);

impl<F: Copy> Function<F> {
    /// # Safety
    ///
    /// `F` must be the function pointer type that NVTX gives this slot.
    pub(super) const unsafe fn new(slot: &'static Slot) -> Self {
        assert!(size_of::<F>() == size_of::<Slot>());
        Self(slot, PhantomData)
    }

    /// Read anew for each call, as NVIDIA's headers do: the tool keeps the slot's address.
    #[inline]
    pub(super) fn get(&self) -> Option<F> {
        let address = self.0.load(Ordering::Relaxed);
        // SAFETY: the tool has put a function there, of the type that `new` was promised.
        (!address.is_null()).then(|| unsafe { mem::transmute_copy(&address) })
    }
}

/// Declares the functions in one array of slots, each by its index and signature.
macro_rules! functions {
    ($slots:path: $($name:ident = $index:literal: $signature:ty;)*) => {$(
        static $name: $crate::enabled::backend::nvtx::injection::Function<$signature> =
            // SAFETY: each index and signature is the one in NVIDIA's headers.
            unsafe { $crate::enabled::backend::nvtx::injection::Function::new(&$slots[$index]) };
    )*};
}

pub(super) use functions;

type Initialize = extern "system" fn(extern "system" fn(u32) -> *const c_void) -> c_int;

fn entry_point(tool: &Library) -> Result<Initialize, &'static str> {
    // SAFETY: this is the entry point's type.
    unsafe { tool.function(c"InitializeInjectionNvtx2") }
        .map_err(|_| "it is not an NVTX 3 tool: it has no InitializeInjectionNvtx2")
}

/// Whether this copy of the library is part of the tool, which would get its own ranges back.
#[cfg(target_os = "linux")]
pub(super) fn is_inside(tool: &Library) -> bool {
    entry_point(tool).is_ok_and(|entry| os::is_in_own_module(entry as *const c_void))
}

/// Lets the tool fill [`CORE`] and [`DOMAINS`], or returns why it did not.
pub(super) fn handshake(tool: &Library) -> Result<(), &'static str> {
    let initialize = entry_point(tool)?;
    // Even a tool that refuses may keep the addresses that it was shown.
    os::pin_module();
    match initialize(export_table) {
        0 => Err("the tool refused to attach"),
        _ => Ok(()),
    }
}

/// The address of each of a module's slots, with a null at either end.
type SlotTable = [Option<&'static Slot>; MODULE_SIZE + 1];

const fn table(slots: &'static [Slot; MODULE_SIZE]) -> SlotTable {
    let mut table = [None; MODULE_SIZE + 1];
    let mut index = 1;
    while index < MODULE_SIZE {
        table[index] = Some(&slots[index]);
        index += 1;
    }
    table
}

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "system" fn(c_uint, *mut &'static SlotTable, *mut c_uint) -> c_int,
}

#[repr(C)]
struct Version {
    size: usize,
    version: u32,
    reserved: u32,
    set_tool_version: extern "system" fn(u32),
}

extern "system" fn export_table(id: u32) -> *const c_void {
    extern "system" fn ignore(_version: u32) {}

    static CALLBACKS: Callbacks = Callbacks {
        size: size_of::<Callbacks>(),
        module_table,
    };
    static VERSION: Version = Version {
        size: size_of::<Version>(),
        version: NVTX_VERSION as u32,
        reserved: 0,
        set_tool_version: ignore,
    };
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSION).cast(),
        _ => ptr::null(),
    }
}

/// Returns 0 for a module that NVTX does not define.
unsafe extern "system" fn module_table(
    module: c_uint,
    table_out: *mut &'static SlotTable,
    count_out: *mut c_uint,
) -> c_int {
    static CORE_TABLE: SlotTable = table(&CORE);
    static DOMAINS_TABLE: SlotTable = table(&DOMAINS);
    static UNUSED_TABLE: SlotTable = table(&UNUSED);

    let table = match module {
        1 => &CORE_TABLE,
        5 => &DOMAINS_TABLE,
        2 | 3 | 4 | 6 => &UNUSED_TABLE,
        _ => return 0,
    };
    if !table_out.is_null() {
        // SAFETY: the tool passes null or a place for the answer.
        unsafe { table_out.write(table) };
    }
    if !count_out.is_null() {
        // SAFETY: as above.
        unsafe { count_out.write(MODULE_SIZE as c_uint) };
    }
    1
}
