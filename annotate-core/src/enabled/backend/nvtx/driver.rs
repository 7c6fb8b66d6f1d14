//! NVTX has no pause. NVIDIA's profilers listen to a switch in the CUDA driver instead.

use std::ffi::c_int;

use crate::enabled::backend::support::library::Library;
use crate::enabled::sys::report;

const DRIVER: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// The driver is looked for each time, since the program may load it late. We never load it.
pub(super) fn set_paused(paused: bool) {
    let symbol = if paused {
        c"cuProfilerStop"
    } else {
        c"cuProfilerStart"
    };
    let name = symbol.to_string_lossy();
    let Some(driver) = Library::already_loaded(DRIVER) else {
        return report::log(format_args!(
            "nvtx: {DRIVER} is not loaded, so {name} is not called"
        ));
    };
    // SAFETY: both take nothing and return a `CUresult`.
    let switch = unsafe { driver.function::<extern "system" fn() -> c_int>(symbol) };
    match switch.map(|switch| switch()) {
        Ok(0) => report::log(format_args!("nvtx: called {name}")),
        Ok(error) => report::log(format_args!(
            "nvtx: {name} gave CUDA error {error}; it needs a current context on this thread"
        )),
        Err(cause) => report::log(format_args!("nvtx: cannot call {name}: {cause}")),
    }
}
