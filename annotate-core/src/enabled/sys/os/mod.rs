//! The operating system. Every platform offers the same names.

mod mapped_words;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(unix)]
mod unix;

use std::path::{Path, PathBuf};

pub(crate) use mapped_words::MappedWords;
pub(crate) use native::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;
#[cfg(unix)]
pub(crate) use unix::*;

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

/// Runs `handler` on a return from `main` and on `exit`, in forked children too.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    atexit(handler);
}

/// Whether the path is one such as `/dev/null` or `/dev/fd/3`, wherever it leads.
pub(crate) fn is_device_path(path: &Path) -> bool {
    let is_in = |folder: &str| path.parent() == Some(folder.as_ref());
    is_in("/dev") || is_in("/dev/fd") || is_in("/dev/pts") || path.starts_with("/proc")
}

/// The name by which the program was started, without its folder.
pub(crate) fn process_name() -> String {
    let program = std::env::args_os().next().map(PathBuf::from);
    let program = program.or_else(|| std::env::current_exe().ok());
    let name = program.as_deref().and_then(Path::file_name);
    name.unwrap_or("process".as_ref()).display().to_string()
}
