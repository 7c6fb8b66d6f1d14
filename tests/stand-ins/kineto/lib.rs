//! ROCm's PyTorch, whose Kineto registers as a tool whether or not anyone profiles, and hears no range.

#![cfg(target_os = "linux")]

annotate_stand_ins::stand_in!("kineto");

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure() {
    TOOL.fault("a call that only AMD's libraries may make");
}
