//! `libcuda.so.1`, as far as a profiler's switch goes.

#![cfg(target_os = "linux")]

use std::ffi::c_int;

use annotate_stand_ins::Kind;

annotate_stand_ins::stand_in!("cuda");

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStart() -> c_int {
    TOOL.log(Kind::Resume, "", "", "");
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStop() -> c_int {
    TOOL.log(Kind::Pause, "", "", "");
    0
}
