//! Memory that processes share for the rest of their lives.

use std::ffi::c_int;
use std::fs::{self, DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::{io, ptr, slice};

use super::mapped_file::{allocate, check_file_size};

/// Zeroes, which every forked descendant shares. A page takes memory only from its first use.
pub(crate) fn words_shared_with_forks(count: usize) -> Option<&'static [AtomicU64]> {
    map_for_good(count, libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)
}

/// The first words of a file, which grows to hold them. A lock on `file` lasts as long as they do.
pub(crate) fn words_in_file(file: &File, count: usize) -> io::Result<&'static [AtomicU64]> {
    check_file_size(count as u64 * 8)?;
    allocate(file, count * 8)?;
    map_for_good(count, 0, file.as_raw_fd()).ok_or_else(io::Error::last_os_error)
}

/// Makes or finds the folder `PREFIX-UID` in `parent`, in which no other user can truncate such a file.
pub(crate) fn private_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    // SAFETY: it takes no argument and cannot fail.
    let user = unsafe { libc::geteuid() };
    let folder = parent.join(format!("{prefix}-{user}"));
    match DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(&folder)?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    is_private
        .then_some(folder)
        .ok_or(io::ErrorKind::PermissionDenied.into())
}

fn map_for_good(count: usize, flags: c_int, file: c_int) -> Option<&'static [AtomicU64]> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_SHARED);
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), count * 8, access, flags, file, 0) };
    // SAFETY: the mapping is aligned, this long and never unmapped, and any bits are an `AtomicU64`.
    (start != libc::MAP_FAILED).then(|| unsafe { slice::from_raw_parts(start.cast(), count) })
}
