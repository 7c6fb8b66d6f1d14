//! Modules: the executable and the shared libraries, which `dlclose` may unload.

use std::ffi::{c_int, c_void};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};

unsafe extern "C" {
    /// The linker gives each module one of its own.
    static __dso_handle: u8;
    fn __cxa_atexit(handler: *const c_void, argument: *const c_void, module: *const u8) -> c_int;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Module(*const u8);

// SAFETY: the address only names the module, and is never read through.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    /// In the initializer of a static, the module that holds that static.
    pub(crate) const CURRENT: Self = Self(&raw const __dso_handle);

    /// Whether it can be unloaded while this library stays, as when the library is in a Rust `dylib`.
    #[inline(never)] // Inlined, it could end up in the other module.
    pub(crate) fn is_foreign(self) -> bool {
        self.0 != Self::CURRENT.0
    }

    /// Runs `handler` just before this foreign module is unloaded, or at exit.
    pub(crate) fn at_unload<T: Sync>(
        self,
        handler: extern "C" fn(&'static T),
        argument: &'static T,
    ) {
        // SAFETY: the handler takes this argument. The module depends on ours, so the handler's
        // code outlasts it.
        unsafe {
            __cxa_atexit(
                handler as *const c_void,
                std::ptr::from_ref(argument).cast(),
                self.0,
            )
        };
    }
}

static IS_PINNED: AtomicBool = AtomicBool::new(false);

/// Whether `dlclose` could unload this copy of the library. It takes the loader's lock.
pub(crate) fn can_be_unloaded() -> bool {
    !IS_PINNED.load(Ordering::Relaxed) && own_library().is_some()
}

/// Keeps this copy of the library loaded through `dlclose`: tools and threads point into it.
///
/// Only the first call takes the loader's lock, whose holder may be waiting for a later caller.
pub(crate) fn pin_module() {
    if IS_PINNED.swap(true, Ordering::Relaxed) {
        return;
    }
    let Some(module) = own_library() else { return };
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the name is the loader's own for this module, and nothing is loaded.
    unsafe { libc::dlopen(module.dli_fname, flags) };
}

/// Whether the address is in the module that holds this copy of the library. It takes the loader's
/// lock.
pub(crate) fn is_in_own_module(address: *const c_void) -> bool {
    let base = |address| module_at(address).map(|module| module.dli_fbase);
    base(address).is_some_and(|it| Some(it) == base(pin_module as *const c_void))
}

/// The module that holds this copy of the library, unless that is the main program.
fn own_library() -> Option<libc::Dl_info> {
    module_at(pin_module as *const c_void).filter(|module| !is_main_program(module))
}

/// It takes the loader's lock.
pub(crate) fn module_at(address: *const c_void) -> Option<libc::Dl_info> {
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
