//! What macOS does in its own way.

use std::ffi::{CStr, c_void};
use std::ptr;

/// Whether the process runs with more rights than its caller, who set its environment.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it takes no argument and cannot fail.
    unsafe { libc::issetugid() != 0 }
}

pub(crate) fn thread_id() -> u64 {
    let mut id = 0;
    // SAFETY: thread 0 is the caller, and the pointer is to a live value.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id
}

pub(super) fn set_thread_name(name: &CStr) {
    // SAFETY: the name is a C string, which the system copies.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}

/// An address inside the main program. None is needed: pinning it is harmless here.
pub(super) fn main_program() -> *const c_void {
    ptr::null()
}
