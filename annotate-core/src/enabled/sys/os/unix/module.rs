//! The executable or shared library that holds this copy of the library.

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};

/// Keeps this copy of the library loaded through `dlclose`: tools and threads point into it.
///
/// Only the first call takes the loader's lock, whose holder may be waiting for a later caller.
pub(crate) fn pin_module() {
    static IS_PINNED: AtomicBool = AtomicBool::new(false);
    if IS_PINNED.swap(true, Ordering::Relaxed) {
        return;
    }
    let Some(module) = module_at(pin_module as *const c_void) else {
        return;
    };
    if is_main_program(&module) {
        return;
    }
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the name is the loader's own for this module, and nothing is loaded.
    unsafe { libc::dlopen(module.dli_fname, flags) };
}

fn module_at(address: *const c_void) -> Option<libc::Dl_info> {
    // SAFETY: all zeroes is a `Dl_info`.
    let mut module = unsafe { mem::zeroed() };
    // SAFETY: the address is only compared, and the other pointer is to a live value.
    (unsafe { libc::dladdr(address, &mut module) } != 0).then_some(module)
}

#[cfg(target_os = "linux")]
fn is_main_program(module: &libc::Dl_info) -> bool {
    // SAFETY: it only reads the auxiliary vector.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    module_at(std::ptr::without_provenance(headers as usize))
        .is_some_and(|main| main.dli_fbase == module.dli_fbase)
}

/// On macOS it does no harm to pin the main program.
#[cfg(target_os = "macos")]
fn is_main_program(_: &libc::Dl_info) -> bool {
    false
}
