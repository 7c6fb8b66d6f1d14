//! The tracer that rocprof preloads, as an observer of AMD's real `libroctx64.so.4`.
//!
//! Like the real one it looks once, when HSA starts, for a ROCTx library that is already loaded.

#![cfg(target_os = "linux")]

use std::ffi::{c_char, c_int, c_void};

use annotate_stand_ins::Kind;

annotate_stand_ins::stand_in!("roctx-legacy");

#[repr(C)]
struct Data {
    message: *const c_char,
    id: u64,
}

type Callback = unsafe extern "C" fn(domain: c_int, operation: u32, data: &Data) -> c_int;

unsafe extern "C" fn observe(_domain: c_int, operation: u32, data: &Data) -> c_int {
    // SAFETY: the operations that read the message pass a C string.
    let text = || unsafe { TOOL.text(data.message) };
    match operation {
        0 => TOOL.log(Kind::Mark, "", &text(), ""),
        1 => TOOL.push("", "", &text(), ""),
        2 => TOOL.pop("", ""),
        3 => TOOL.start(data.id, "", &text(), ""),
        4 => TOOL.end(data.id, ""),
        _ => TOOL.fault("an unknown operation"),
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() {
    // SAFETY: this loads nothing.
    let roctx = unsafe {
        libc::dlopen(
            c"libroctx64.so.4".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        )
    };
    if roctx.is_null() {
        return TOOL.fault("libroctx64.so.4 was not loaded by the time HSA started");
    }
    // SAFETY: the handle is open, and the name is a C string.
    let register = unsafe { libc::dlsym(roctx, c"roctxRegisterTracerCallback".as_ptr()) };
    // SAFETY: that is the symbol's type.
    match unsafe { std::mem::transmute::<*mut c_void, Option<extern "C" fn(Callback)>>(register) } {
        Some(register) => register(observe),
        None => TOOL.fault("libroctx64.so.4 is not AMD's"),
    }
}
