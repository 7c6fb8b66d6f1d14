//! Memory that processes share for the rest of their lives. Linux only.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

/// Zeroes, which every forked descendant shares. A page takes memory only from its first use.
pub(crate) fn words_shared_with_forks(count: usize) -> Option<&'static [AtomicU64]> {
    map_for_good(count, libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)
}

fn map_for_good(count: usize, flags: c_int, file: c_int) -> Option<&'static [AtomicU64]> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_SHARED);
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), count * 8, access, flags, file, 0) };
    // SAFETY: the mapping is aligned, this long and never unmapped, and any bits are an `AtomicU64`.
    (start != libc::MAP_FAILED).then(|| unsafe { slice::from_raw_parts(start.cast(), count) })
}
