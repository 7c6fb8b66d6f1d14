//! What macOS does in its own way.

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
