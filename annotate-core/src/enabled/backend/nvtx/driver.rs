//! NVTX has no pause. NVIDIA's profilers listen to a switch in the CUDA driver instead.

use std::ffi::c_int;

use crate::enabled::backend::cuda::DRIVER;
use crate::enabled::backend::support::library::Library;
use crate::enabled::sys::report;
use crate::types::intern::{AtomicRef, leak};

/// `cuProfilerStart` or `cuProfilerStop`, or why the driver lacks it.
type Switch = Result<extern "system" fn() -> c_int, String>;

/// The two switches, once the program has loaded the driver. We never load it.
static START_AND_STOP: AtomicRef<[Switch; 2]> = AtomicRef::new();

/// Looks for the driver until it is found, since the program may load it late.
pub(super) fn find() {
    if START_AND_STOP.get().is_none()
        && let Some(driver) = Library::already_loaded(DRIVER)
    {
        // SAFETY: both take nothing and return a `CUresult`.
        let switch = |name| unsafe { driver.function(name) };
        START_AND_STOP.get_or_init(|| leak([c"cuProfilerStart", c"cuProfilerStop"].map(switch)));
    }
}

pub(super) fn set_paused(paused: bool) {
    let name = if paused {
        "cuProfilerStop"
    } else {
        "cuProfilerStart"
    };
    let Some([start, stop]) = START_AND_STOP.get() else {
        return report::log(format_args!(
            "nvtx: {DRIVER} is not loaded, so {name} is not called"
        ));
    };
    let switch = if paused { stop } else { start };
    match switch.as_ref().map(|switch| switch()) {
        Ok(0) => report::log(format_args!("nvtx: called {name}")),
        Ok(error) => report::log(format_args!(
            "nvtx: {name} gave CUDA error {error}; it needs a current context on this thread"
        )),
        Err(cause) => report::log(format_args!("nvtx: cannot call {name}: {cause}")),
    }
}
