//! Pages whose addresses do not come into use again, in this process or in another.
//!
//! They lie at a random place in a part of the address space that the kernel does not hand out by itself.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::enabled::sys::os::unix::{KeptErrno, monotonic_nanos};

const PRIVATE: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

pub(crate) fn page_bytes() -> usize {
    // SAFETY: it only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// An address on the first stack, which lies at the top of the address space.
fn first_stack() -> usize {
    // SAFETY: it only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_RANDOM) as usize }
}

/// The eighth of the address space below its middle: far above the heap of a program at a fixed
/// address, and far below any other program, its libraries and its stacks.
fn remote_addresses() -> Range<usize> {
    let eighth = (first_stack() / 8).next_power_of_two();
    3 * eighth..4 * eighth
}

/// Zeroes, at the start of a page. A page takes memory only from its first use.
pub(crate) fn map_remote_pages(bytes: usize) -> Option<NonNull<u8>> {
    let (_errno, mut random) = (KeptErrno::new(), DefaultHasher::new());
    // The place must be new, but need not be secret. A sandbox may forbid `getrandom`.
    (monotonic_nanos(), std::process::id(), first_stack()).hash(&mut random);
    let all = remote_addresses();
    let place = all.start + random.finish() as usize % all.len();
    let hint = ptr::without_provenance_mut(place - place % page_bytes());
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the address is only a hint, so no other mapping is replaced.
    let start = unsafe { libc::mmap(hint, bytes, access, PRIVATE, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// Makes every later write to the pages fail.
///
/// # Safety
///
/// They are from [`map_remote_pages`], and are not used again.
pub(crate) unsafe fn retire_remote_pages(start: NonNull<u8>, bytes: usize) {
    let (_errno, start) = (KeptErrno::new(), start.as_ptr().cast::<libc::c_void>());
    if remote_addresses().contains(&start.addr()) {
        // SAFETY: the caller vouches for the pages.
        unsafe { libc::munmap(start, bytes) };
    } else {
        // A sanitizer has overruled the hint, and would give these addresses to the next to ask.
        let flags = PRIVATE | libc::MAP_FIXED;
        // SAFETY: as above.
        unsafe { libc::mmap(start, bytes, libc::PROT_NONE, flags, -1, 0) };
    }
}
