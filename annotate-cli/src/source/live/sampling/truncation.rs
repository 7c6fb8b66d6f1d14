//! Reading a mapped file that someone may cut short, as `cp` does to the file that it overwrites.
//!
//! `addr2line` maps its files, which may be too large to copy. A read past a file's new end raises `SIGBUS`, and
//! that would end the command before it has written its trace.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{mem, ptr};

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// While `read` runs, pages that have left their file hold zeros. The caller must check that the file is unchanged.
/// `None` if it panics, as `addr2line` may at zeros where it had found an entry.
pub(super) fn survive<T>(read: impl FnOnce() -> T) -> Option<T> {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // It is looked up once, which a handler must not do.
        rustix::param::page_size();
        // SAFETY: zeros are a valid action.
        let mut action: libc::sigaction = unsafe { mem::zeroed() };
        (action.sa_sigaction, action.sa_flags) =
            (on_bus_error as *const () as usize, libc::SA_SIGINFO);
        // SAFETY: the handler has the type for that flag, and only makes system calls.
        unsafe { libc::sigaction(libc::SIGBUS, &action, ptr::null_mut()) };
    });
    IS_READING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read)).ok();
    IS_READING.set(false);
    result
}

extern "C" fn on_bus_error(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    if IS_READING.get() && info.si_code == libc::BUS_ADRERR {
        let size = rustix::param::page_size();
        // SAFETY: a signal with that code has an address.
        let page = unsafe { info.si_addr() }.map_addr(|it| it - it % size);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: it replaces only the page that could not be read.
        if unsafe { libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) } == page {
            return;
        }
    }
    // SAFETY: the default action may be set at any time.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    // SAFETY: it ends the process once the handler returns, as the signal would have.
    unsafe { libc::raise(signal) };
}
