//! What rocprofv3 preloads: the marks of a tool and of `librocprofiler-sdk.so`.
//!
//! | Mode | The SDK's version |
//! |---|---|
//! | none | 1.0.0, as in ROCm 7.0 |
//! | `rocm-6` | 0.6.0, as in ROCm 6.4 |
//! | `sdk-no-version` | It does not say |

#![cfg(target_os = "linux")]

use std::ffi::c_int;

use annotate_stand_ins::in_mode;

annotate_stand_ins::stand_in!("rocprofiler");

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure() {
    TOOL.fault("a call that only AMD's libraries may make");
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_set_api_table() {
    rocprofiler_configure();
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_version(major: &mut u32, minor: &mut u32, patch: &mut u32) -> c_int {
    if in_mode("sdk-no-version") {
        return 1;
    }
    (*major, *minor, *patch) = if in_mode("rocm-6") {
        (0, 6, 0)
    } else {
        (1, 0, 0)
    };
    0
}
