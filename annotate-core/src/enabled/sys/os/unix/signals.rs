//! Keeping signals away from this thread for a while.

use std::ffi::c_int;
use std::{mem, ptr};

/// Blocks signals on this thread while it lives.
pub(crate) struct BlockedSignals {
    before: libc::sigset_t,
}

impl BlockedSignals {
    pub(crate) fn all() -> Self {
        let mut set = signal_set(&[]);
        // SAFETY: the set is initialised.
        unsafe { libc::sigfillset(&mut set) };
        Self::new(&set)
    }

    pub(crate) fn new(signals: &libc::sigset_t) -> Self {
        let mut before = signal_set(&[]);
        // SAFETY: both pointers are to initialised sets.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
        Self { before }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is initialised, and the last pointer may be null.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}

pub(crate) fn signal_set(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a set is plain bits.
    let mut set = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live set.
    unsafe { libc::sigemptyset(&mut set) };
    for &signal in signals {
        // SAFETY: the set is initialised.
        unsafe { libc::sigaddset(&mut set, signal) };
    }
    set
}
