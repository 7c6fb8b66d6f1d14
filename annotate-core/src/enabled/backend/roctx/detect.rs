//! Which of AMD's tools is present, and where its library is.
//!
//! `None` means that there is no tool, and an error that there is one which cannot be served.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use annotate_trace::text::{contains, lower_case};

use super::api::Api;
use crate::enabled::backend::support::library::{
    Library, SymbolScope, is_any_global, is_global, is_statically_linked, toolkit_folders,
};
use crate::enabled::config::variable;
use crate::enabled::sys::{os, report};

const SDK_ROCTX: [&str; 3] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so",
];
const SDK_CORE: [&str; 3] = [
    "librocprofiler-sdk.so",
    "librocprofiler-sdk.so.1",
    "librocprofiler-sdk.so.0",
];
const LEGACY_ROCTX: [&str; 2] = ["libroctx64.so.4", "libroctx64.so"];

pub(super) fn sdk(is_listed: bool) -> Option<Result<Api, String>> {
    let registers = switch("ROCPROFILER_REGISTER_ENABLED") != Some(false);
    if !(is_listed || registers && profiler_is_present()) {
        let reason = if !registers {
            "ROCPROFILER_REGISTER_ENABLED switches AMD's tools off"
        } else if report::is_logging() && sdk_tool_is_present() {
            "the process has a client of AMD's SDK, such as PyTorch, but no sign of a profiler; ANNOTATE_BACKEND=roctx attaches"
        } else {
            "no tool: no preloaded profiler, ROCP_TOOL_LIBRARIES or ROCP_TOOL_ATTACH"
        };
        report::log(format_args!("roctx: {reason}"));
        return None;
    }
    if variable("ROCPROFILER_LIBRARY_CTOR").is_some()
        && switch("ROCPROF_MARKER_API_TRACE") != Some(true)
    {
        report::log(format_args!(
            "roctx: rocprofv3 shows no range without --marker-trace"
        ));
    }
    Some(bind_sdk(registers && sdk_tool_is_present()))
}

pub(super) fn legacy(is_listed: bool, beside_sdk: bool) -> Option<Result<Api, String>> {
    let traced = variable("ROCTRACER_DOMAIN")
        .is_some_and(|domains| contains(&domains.to_string_lossy(), "roctx"))
        || switch("ROCPROFILER_ROCTX_TRACE") == Some(true);
    if !is_listed && (beside_sdk || !traced) {
        report::log(format_args!(
            "roctx-legacy: {}",
            if beside_sdk {
                "the SDK's library is in use"
            } else {
                "no tool: no roctx in ROCTRACER_DOMAIN, and no ROCPROFILER_ROCTX_TRACE"
            }
        ));
        return None;
    }
    // rocprofv3 hears legacy calls by interposing these symbols, which a handle would bypass.
    let library = if !beside_sdk && is_global(c"roctxRangePushA") {
        Ok(Library::global())
    } else {
        Library::find(
            &LEGACY_ROCTX.map(Path::new),
            &rocm_folders(),
            SymbolScope::Local,
        )
    };
    Some(library.and_then(|library| Api::of_legacy(&library)))
}

/// Whether a profiler is there or may attach. ROCm's PyTorch passes [`sdk_tool_is_present`] with
/// none: it exports `rocprofiler_configure`, and sets the `ROCPROFILER_REGISTER_` variables.
fn profiler_is_present() -> bool {
    let is_named = variable("ROCP_TOOL_LIBRARIES").is_some()
        && switch("ROCPROFILER_REGISTER_FORCE_LOAD") != Some(false);
    is_named
        || switch("ROCP_TOOL_ATTACH") == Some(true)
        || !os::is_privileged() && (under_rocprof_sys() || tool_is_preloaded())
}

fn tool_is_preloaded() -> bool {
    // Nothing is preloaded into a static program, so it has no symbol to go by.
    if is_statically_linked() {
        return is_in_preload("librocprof-sys-dl.so".as_ref());
    }
    let entry = c"rocprofiler_configure";
    // A search that fails takes thousands of instructions, at every program's start.
    variable("LD_PRELOAD").is_some()
        && is_global(entry)
        && Library::global()
            .file_of(entry)
            .is_some_and(|file| is_in_preload(&file))
}

/// Whether an entry of `LD_PRELOAD` has the same file name.
fn is_in_preload(library: &Path) -> bool {
    let list = variable("LD_PRELOAD").unwrap_or_default();
    let entries = list.as_bytes().split(|byte| b": ".contains(byte));
    entries
        .filter_map(|entry| Path::new(OsStr::from_bytes(entry)).file_name())
        .any(|name| Some(name) == library.file_name())
}

/// rocprof-sys takes itself out of `LD_PRELOAD`, so only its symbols show it. It was once Omnitrace.
pub(super) fn under_rocprof_sys() -> bool {
    is_any_global(&[c"rocprofsys_push_trace", c"omnitrace_push_trace"])
}

pub(super) fn selects_regions() -> bool {
    switch("ROCPROF_SELECTED_REGIONS") == Some(true)
}

/// `rocprofv3 --collection-period` pauses and resumes by itself.
pub(super) fn has_collection_periods() -> bool {
    variable("ROCPROF_COLLECTION_PERIOD").is_some()
}

/// Whether the SDK's library is in the global scope, where it may take the legacy library's calls.
pub(super) fn sdk_roctx_is_global() -> bool {
    is_global(c"roctxProfilerPause")
}

/// 0 for ROCm 6, and 1 from ROCm 7. `None` if the SDK is not loaded. The call starts nothing.
pub(super) fn sdk_major_version() -> Option<u32> {
    type GetVersion = extern "C" fn(&mut u32, &mut u32, &mut u32) -> c_int;
    let symbol = c"rocprofiler_get_version";
    if !is_global(symbol) {
        return None;
    }
    // SAFETY: that is its type in AMD's headers.
    let get_version = unsafe { Library::global().function::<GetVersion>(symbol) }.ok()?;
    let mut major = 0;
    (get_version(&mut major, &mut 0, &mut 0) == 0).then_some(major)
}

/// The test by which AMD's own libraries decide to load the SDK at their first call.
pub(super) fn sdk_tool_is_present() -> bool {
    let is_named = || {
        variable("ROCP_TOOL_LIBRARIES")
            .or_else(|| variable("ROCPROFILER_REGISTER_LIBRARY"))
            .is_some()
    };
    switch("ROCPROFILER_REGISTER_FORCE_LOAD").unwrap_or_else(is_named)
        || is_global(c"rocprofiler_configure") && !os::is_privileged()
}

fn bind_sdk(tool_now: bool) -> Result<Api, String> {
    check_log_level("ROCTX_LOG_LEVEL")?;
    check_log_level("ROCPROFILER_REGISTER_LOG_LEVEL")?;
    // A legacy library in the global scope may come first there, and no SDK tool hears that one.
    let library = if sdk_roctx_is_global() && !is_global(c"roctx_version_major") {
        Library::global()
    } else {
        Library::find(
            &SDK_ROCTX.map(Path::new),
            &rocm_folders(),
            SymbolScope::Local,
        )?
    };
    let api = Api::of_sdk(&library)?;
    if tool_now {
        load_sdk_core(&library)?;
    }
    Ok(api)
}

/// With a tool present, ROCTx's first call loads this library, and aborts the process if it cannot.
fn load_sdk_core(roctx: &Library) -> Result<(), String> {
    let entry = c"rocprofiler_set_api_table";
    if is_global(entry) {
        return Ok(());
    }
    let mut folders = rocm_folders();
    let beside = roctx.folder_of(c"roctxProfilerPause");
    if let Some(folder) = beside.filter(|it| folders.first() != Some(it)) {
        folders.insert(0, folder);
    }
    let core = match variable("ROCPROFILER_REGISTER_LIBRARY") {
        Some(named) => Library::find(&[named.as_ref()], &folders, SymbolScope::Global),
        None => Library::find(&SDK_CORE.map(Path::new), &folders, SymbolScope::Global),
    }?;
    // SAFETY: it is never called.
    unsafe { core.function::<extern "C" fn()>(entry) }.map(drop)
}

/// ROCTx's first call aborts the process on a level that it does not know.
fn check_log_level(name: &str) -> Result<(), String> {
    const LEVELS: [&str; 5] = ["trace", "info", "warning", "error", "fatal"];
    let Some(value) = variable(name) else {
        return Ok(());
    };
    let level = lower_case(&value);
    if LEVELS.contains(&&*level) || level.parse::<i64>().is_ok() && !level.starts_with('+') {
        return Ok(());
    }
    let value = value.display();
    Err(format!(
        "AMD's library would abort on {name}={value}: expected a number or one of trace, info, warning, error, fatal"
    ))
}

fn rocm_folders() -> Vec<PathBuf> {
    toolkit_folders("ROCM_PATH", &["/opt/rocm"], "lib")
}

/// A yes-or-no variable, read as AMD's libraries read it.
fn switch(name: &str) -> Option<bool> {
    let value = lower_case(&variable(name)?);
    let is_zero = value.bytes().all(|digit| digit == b'0');
    Some(!is_zero && !["off", "false", "no", "n", "f"].contains(&&*value))
}
