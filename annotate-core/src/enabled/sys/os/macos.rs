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

/// Writes the system's name for this thread.
pub(crate) fn thread_name(into: &mut impl std::fmt::Write) {
    let mut buffer = [0_u8; 64];
    // SAFETY: it takes no argument.
    let thread = unsafe { libc::pthread_self() };
    // SAFETY: it writes no more than the buffer holds.
    unsafe { libc::pthread_getname_np(thread, buffer.as_mut_ptr().cast(), buffer.len()) };
    let name = std::ffi::CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    let _ = into.write_str(&name.to_string_lossy());
}
