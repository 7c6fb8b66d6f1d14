//! The operating system. Every platform offers the same names.

#[cfg(target_os = "linux")]
mod mapped_file;
#[cfg(target_os = "linux")]
mod meeting_point;
#[cfg(target_os = "linux")]
mod memory_file;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod remote_pages;
#[cfg(target_os = "linux")]
mod shared_words;
#[cfg(target_os = "linux")]
mod socket;
#[cfg(unix)]
mod unix;

use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub(crate) use mapped_file::*;
#[cfg(target_os = "linux")]
pub(crate) use meeting_point::first_offered;
#[cfg(target_os = "linux")]
pub(crate) use memory_file::{map_again, map_sparsely, new_memory_file, release_pages};
pub(crate) use native::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;
#[cfg(target_os = "linux")]
pub(crate) use processes::*;
#[cfg(target_os = "linux")]
pub(crate) use remote_pages::*;
#[cfg(target_os = "linux")]
pub(crate) use shared_words::*;
#[cfg(target_os = "linux")]
pub(crate) use socket::send_file;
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

/// The paths in a folder, as far as it can be read.
#[cfg(target_os = "linux")]
pub(crate) fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Ok(mut entries) = std::fs::read_dir(folder) {
        while let Some(Ok(entry)) = entries.next() {
            paths.push(entry.path());
        }
    }
    paths
}

/// The name by which the program was started, without its folder.
pub(crate) fn process_name() -> String {
    let program = std::env::args_os().next().map(PathBuf::from);
    let program = program.or_else(|| std::env::current_exe().ok());
    let name = program.as_deref().and_then(Path::file_name);
    name.unwrap_or("process".as_ref()).display().to_string()
}
