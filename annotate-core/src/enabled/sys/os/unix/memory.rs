//! Memory straight from the system. `malloc` may keep a freed block, and freeing a large one
//! changes how it serves the program.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::{self, NonNull};

/// Whether the process's limit on its address space leaves this many bytes.
pub(crate) fn has_spare_memory(bytes: usize) -> bool {
    // With any access, the pages would be filled in for a program that has called `mlockall`.
    let Some(start) = map(bytes, libc::PROT_NONE) else {
        // `EAGAIN` tells only of such a program's limit on locked memory.
        return io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM);
    };
    // SAFETY: the mapping is ours, and was never used.
    unsafe { libc::munmap(start.as_ptr(), bytes) };
    true
}

/// Zeroes, at the start of a page. A page takes memory only from its first use.
pub(crate) fn map_memory(bytes: usize) -> Option<NonNull<u8>> {
    let _errno = KeptErrno::new();
    map(bytes, libc::PROT_READ | libc::PROT_WRITE).map(NonNull::cast)
}

/// # Safety
///
/// It is a whole mapping, and is not used again.
pub(crate) unsafe fn unmap_memory(start: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { libc::munmap(start.as_ptr().cast(), bytes) };
}

/// Puts the thread's `errno` back when it is dropped. An annotated call may come between a call of
/// the program's that failed and its look at why.
pub(crate) struct KeptErrno(*mut c_int, c_int);

impl KeptErrno {
    pub(crate) fn new() -> Self {
        #[cfg(target_os = "linux")]
        use libc::__errno_location as location;
        #[cfg(target_os = "macos")]
        use libc::__error as location;

        let value = io::Error::last_os_error().raw_os_error();
        // SAFETY: it takes no argument and cannot fail.
        Self(unsafe { location() }, value.unwrap_or_default())
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: it is this thread's, since the value cannot be sent to another.
        unsafe { self.0.write(self.1) };
    }
}

fn map(bytes: usize, protection: c_int) -> Option<NonNull<c_void>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) };
    NonNull::new(start).filter(|_| start != libc::MAP_FAILED)
}
