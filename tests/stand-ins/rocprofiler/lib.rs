//! What rocprofv3 preloads: the marks of a tool and of `librocprofiler-sdk.so`.

#![cfg(target_os = "linux")]

annotate_stand_ins::stand_in!("rocprofiler");

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure() {
    TOOL.fault("a call that only AMD's libraries may make");
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_set_api_table() {
    rocprofiler_configure();
}
