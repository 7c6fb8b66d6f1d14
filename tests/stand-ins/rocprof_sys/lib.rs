//! `librocprof-sys-dl.so`, which rocprof-sys preloads. It leaves `librocprofiler-sdk.so` to be found.

#![cfg(target_os = "linux")]

annotate_stand_ins::stand_in!("rocprof-sys");

#[unsafe(no_mangle)]
extern "C" fn rocprofsys_push_trace() {
    TOOL.fault("a call that is no part of ROCTx");
}

#[unsafe(export_name = "rocprofiler_configure")]
extern "C" fn configure() {
    rocprofsys_push_trace();
}
