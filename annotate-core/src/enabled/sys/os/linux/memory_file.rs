//! Files in memory that have no name, and mappings of them that need no descriptor.

use std::ffi::{CStr, c_uint};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;

use annotate_trace::pool::launcher::POOL_NAME;

use super::mapped_file::{check_file_size, map_shared, try_lock_exclusive};

/// A file of zeroes, whose pages take memory only from their first use. Nobody can shorten it, and it
/// stays locked for as long as it is open or mapped.
pub(crate) fn new_memory_file(bytes: u64) -> io::Result<File> {
    check_file_size(bytes)?;
    let file = empty_memory_file(POOL_NAME, libc::MFD_ALLOW_SEALING)
        .map_err(|error| io::Error::other(format!("memfd_create: {error}")))?;
    file.set_len(bytes)?;
    let number = file.as_raw_fd();
    // SAFETY: the descriptor is open.
    let is_sealed = unsafe { libc::fcntl(number, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) } == 0;
    if !is_sealed || !try_lock_exclusive(&file) {
        return Err(io::Error::last_os_error());
    }
    Ok(file)
}

pub(super) fn empty_memory_file(name: &CStr, flags: c_uint) -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | flags) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nobody else closes it.
        number => Ok(unsafe { File::from_raw_fd(number) }),
    }
}

/// Maps a part of such a file, so that it takes no more than the pages that are written: no huge
/// pages, none in a core dump, and no share of the limit on locked memory.
pub(crate) fn map_sparsely(file: &File, offset: u64, bytes: usize) -> io::Result<NonNull<u8>> {
    let start = map_shared(file, offset, bytes)?;
    for advice in [libc::MADV_NOHUGEPAGE, libc::MADV_DONTDUMP] {
        // SAFETY: it changes no memory.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, advice) };
    }
    unlock(start, bytes);
    Ok(start)
}

/// Makes another mapping of the file, from the same offset and with the same advice, that is `bytes` long.
///
/// # Safety
///
/// `mapped` is a whole shared mapping of ours.
pub(crate) unsafe fn map_again(mapped: NonNull<[u8]>, bytes: usize) -> Option<NonNull<u8>> {
    // After an `mlockall`, the new one would be locked too, and all its pages filled in.
    unlock(mapped.cast(), mapped.len());
    let (old, flags) = (mapped.as_ptr().cast::<u8>(), libc::MREMAP_MAYMOVE as usize);
    // SAFETY: with an old length of 0, the old mapping stays. The system chooses the new one's address.
    let start = unsafe { libc::syscall(libc::SYS_mremap, old, 0_usize, bytes, flags, 0_usize) };
    let start = std::ptr::with_exposed_provenance_mut::<libc::c_void>(start as usize);
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// Frees the pages of a new private mapping, which an `mlockall` has had filled in.
///
/// # Safety
///
/// It is a whole mapping of ours, whose users expect that it may change.
pub(crate) unsafe fn release_pages(start: NonNull<u8>, bytes: usize) {
    unlock(start, bytes);
    // SAFETY: the caller vouches for it.
    unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_DONTNEED) };
}

fn unlock(start: NonNull<u8>, bytes: usize) {
    // SAFETY: it changes no memory.
    unsafe { libc::syscall(libc::SYS_munlock, start.as_ptr(), bytes) };
}
