//! Files that are mapped and locked, and what a child process gets of a mapping.

use std::ffi::{CString, c_int};
use std::fs::{self, File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::{io, mem};

use crate::enabled::sys::os::unix::flock;

const READ_AND_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Creates a file of zeroes, and maps it. It stays locked until it is unmapped, with no descriptor.
///
/// Only its owner may read it, and nobody may write it: truncating it would kill the process.
pub(crate) fn map_new_file(path: &Path, bytes: usize) -> io::Result<NonNull<u8>> {
    check_file_size(bytes as u64)?;
    let mut options = OpenOptions::new();
    options.read(true).write(true).create_new(true).mode(0o400);
    let file = options.open(path)?;
    map_whole(&file, bytes).inspect_err(|_| _ = fs::remove_file(path))
}

fn map_whole(file: &File, bytes: usize) -> io::Result<NonNull<u8>> {
    if !try_lock_exclusive(file) {
        return Err(io::Error::last_os_error());
    }
    allocate(file, bytes)?;
    map_shared(file, 0, bytes)
}

pub(super) fn map_shared(file: &File, offset: u64, bytes: usize) -> io::Result<NonNull<u8>> {
    let (flags, number, at) = (libc::MAP_SHARED, file.as_raw_fd(), offset as _);
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, READ_AND_WRITE, flags, number, at) };
    let mapped = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
    mapped.ok_or_else(io::Error::last_os_error)
}

/// Takes the file's pages now. On a full file system, the first write to one would raise `SIGBUS`.
pub(super) fn allocate(file: &File, bytes: usize) -> io::Result<()> {
    // A signal undoes a call, so each must be short enough to end between a profiler's ticks.
    const STEP: usize = 256 << 10;
    let mut done = 0;
    while done < bytes {
        let length = STEP.min(bytes - done);
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), done as _, length as _) } {
            0 => done += length,
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
    Ok(())
}

/// Turns those bytes of a read-only file of ours, which is at `path`, into zeroes that take no room.
pub(crate) fn free_part_of_file(file: &File, path: &Path, bytes: std::ops::Range<u64>) {
    let set_mode = |mode| file.set_permissions(fs::Permissions::from_mode(mode));
    let writable = set_mode(0o600).and_then(|()| OpenOptions::new().write(true).open(path));
    let _ = set_mode(0o400);
    if let Some(writable) = writable.ok().filter(|_| is_file_at(file, path)) {
        let how = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let (start, length) = (bytes.start as _, bytes.end.saturating_sub(bytes.start) as _);
        // SAFETY: the descriptor is open.
        unsafe { libc::fallocate(writable.as_raw_fd(), how, start, length) };
    }
}

/// Going beyond the limit would raise `SIGXFSZ`.
pub(super) fn check_file_size(bytes: u64) -> io::Result<()> {
    if bytes > file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}

pub(crate) fn file_size_limit() -> u64 {
    soft_limit(libc::RLIMIT_FSIZE as _)
}

pub(crate) fn address_space_limit() -> u64 {
    soft_limit(libc::RLIMIT_AS as _)
}

fn soft_limit(resource: u8) -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::getrlimit(resource.into(), &mut limit) };
    limit.rlim_cur as _
}

/// Whether the folder is on tmpfs, or would be if it were made.
pub(crate) fn is_on_tmpfs(folder: &Path) -> bool {
    let status = folder.ancestors().find_map(file_system);
    status.map(|status| status.f_type) == Some(libc::TMPFS_MAGIC as _)
}

/// The size of the folder's file system. `None` if it has no limit.
pub(crate) fn file_system_bytes(folder: &Path) -> Option<u64> {
    let status = file_system(folder)?;
    let [blocks, block_bytes]: [u64; 2] = [status.f_blocks as _, status.f_bsize as _];
    Some(blocks.saturating_mul(block_bytes)).filter(|&bytes| bytes > 0)
}

fn file_system(folder: &Path) -> Option<libc::statfs> {
    let name = CString::new(folder.as_os_str().as_bytes()).ok()?;
    // SAFETY: all zeroes is a `statfs`.
    let mut status: libc::statfs = unsafe { mem::zeroed() };
    // SAFETY: the name is a C string, and the other pointer is to a live value.
    (unsafe { libc::statfs(name.as_ptr(), &mut status) } == 0).then_some(status)
}

/// Opens `path` to read, if it is a regular file that belongs to this process's user.
pub(crate) fn open_own_regular_file(path: &Path) -> Option<File> {
    let found = fs::symlink_metadata(path).ok()?;
    // SAFETY: it takes no argument and cannot fail.
    let is_own = found.is_file() && found.uid() == unsafe { libc::geteuid() };
    let mut options = OpenOptions::new();
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    is_own.then(|| options.read(true).custom_flags(flags).open(path).ok())?
}

pub(crate) fn is_file_at(file: &File, path: &Path) -> bool {
    let id = |found: io::Result<fs::Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
    id(file.metadata()).is_some_and(|own| Some(own) == id(fs::symlink_metadata(path)))
}

pub(crate) fn try_lock_exclusive(file: &File) -> bool {
    flock(file, libc::LOCK_EX | libc::LOCK_NB).is_ok()
}

pub(crate) fn try_lock_shared(file: &File) -> bool {
    flock(file, libc::LOCK_SH | libc::LOCK_NB).is_ok()
}

/// Frees a mapping's memory or file, and leaves private zeroes at its addresses.
///
/// # Safety
///
/// It is a whole mapping of ours, whose users expect that it may change.
pub(crate) unsafe fn replace_with_zeroes(start: NonNull<u8>, bytes: usize) {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller vouches for the addresses.
    unsafe { libc::mmap(start.as_ptr().cast(), bytes, READ_AND_WRITE, flags, -1, 0) };
}

/// Leaves a mapping out of every child process. Returns whether it could.
pub(crate) fn keep_from_children(start: NonNull<u8>, bytes: usize) -> bool {
    // SAFETY: it changes nothing in this process.
    unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_DONTFORK) == 0 }
}

/// Makes a private page read as zeroes in every child process. Returns whether it could.
pub(crate) fn wipe_in_children(page: NonNull<u8>) -> bool {
    // SAFETY: it changes nothing in this process.
    unsafe { libc::madvise(page.as_ptr().cast(), 1, libc::MADV_WIPEONFORK) == 0 }
}
