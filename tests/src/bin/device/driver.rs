//! The program's own calls of CUDA's driver, be it the real one or the stand-in.

use std::ffi::{CStr, c_void};
use std::ptr;

use annotate::Stream;

pub(crate) const NON_BLOCKING: u32 = 1;
const GLOBAL_MODE: i32 = 0;

/// Loads the driver, and finds one of its functions.
pub(crate) fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    let driver = unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) };
    assert!(!driver.is_null(), "there is no CUDA driver");
    // SAFETY: the handle is open, and the name is a C string.
    unsafe { libc::dlsym(driver, name.as_ptr()) }
}

/// Calls a function of the driver, and gives its `CUresult`. Each argument needs its type.
macro_rules! try_cuda {
    ($name:literal $(, $argument:expr => $type:ty)*) => {{
        let address = crate::driver::symbol($name);
        assert!(!address.is_null(), "the driver lacks {:?}", $name);
        // SAFETY: the caller gives the types that the driver declares.
        let function = unsafe {
            std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn($($type),*) -> i32>(address)
        };
        function($($argument),*)
    }};
}

/// The same for a call that must succeed.
macro_rules! cuda {
    ($name:literal $($arguments:tt)*) => {
        assert_eq!(crate::driver::try_cuda!($name $($arguments)*), 0, "{:?}", $name)
    };
}

pub(crate) use {cuda, try_cuda};

/// The key `stream`.
pub(crate) fn on(stream: usize) -> Stream {
    // SAFETY: the scenarios destroy a stream only after its ranges.
    unsafe { Stream::cuda(ptr::without_provenance_mut(stream)) }
}

/// Makes the primary context current, and returns it.
pub(crate) fn use_primary() -> usize {
    let mut context = 0;
    cuda!(c"cuInit", 0 => u32);
    cuda!(c"cuDevicePrimaryCtxRetain", &mut context => &mut usize, 0 => i32);
    set_current(context);
    context
}

pub(crate) fn set_current(context: usize) {
    cuda!(c"cuCtxSetCurrent", context => usize);
}

/// It becomes current.
pub(crate) fn new_context() -> usize {
    let mut context = 0;
    cuda!(c"cuCtxCreate_v2", &mut context => &mut usize, 0 => u32, 0 => i32);
    context
}

pub(crate) fn destroy_context(context: usize) {
    cuda!(c"cuCtxDestroy_v2", context => usize);
}

pub(crate) fn reset() {
    cuda!(c"cuDevicePrimaryCtxReset_v2", 0 => i32);
}

pub(crate) fn new_stream(flags: u32) -> usize {
    let mut stream = 0;
    cuda!(c"cuStreamCreate", &mut stream => &mut usize, flags => u32);
    stream
}

pub(crate) fn begin_capture(stream: usize) {
    cuda!(c"cuStreamBeginCapture_v2", stream => usize, GLOBAL_MODE => i32);
}

/// It fails if the capture was disturbed.
pub(crate) fn end_capture(stream: usize) {
    cuda!(c"cuStreamEndCapture", stream => usize, &mut 0 => &mut usize);
}
