//! What Linux and macOS share.

mod descriptor;

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, ptr};

use super::native;

pub(crate) use descriptor::{
    Descriptor, FileId, close_inherited_descriptors, is_pipe_without_reader,
};

pub(crate) fn path_from_bytes(bytes: &[u8]) -> OsString {
    OsStr::from_bytes(bytes).to_owned()
}

pub(crate) fn host_name() -> String {
    let mut buffer = [0_u8; 256];
    // SAFETY: the length leaves the buffer's last zero in place.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len() - 1) };
    let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Nanoseconds on the system's monotonic clock.
#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    // SAFETY: all zeroes is a `timespec`.
    let mut now: libc::timespec = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Waits until a full pipe or terminal has room. Returns `false` if it had none in time.
pub(super) fn wait_for_room(descriptor: RawFd, timeout: Duration) -> bool {
    let mut request = libc::pollfd {
        fd: descriptor,
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: the pointer is to one live request.
    let ready = unsafe { libc::poll(&mut request, 1, timeout.as_millis() as c_int) };
    ready > 0 || ready < 0 && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
}

/// Other threads run on through the exit handlers.
pub(crate) fn has_ended_other_threads() -> bool {
    false
}

/// Runs `handler` in the child of each `fork`.
pub(crate) fn at_fork_in_child(handler: extern "C" fn()) {
    // SAFETY: the C library forgets the handler if this module is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Keeps this copy of the library loaded through `dlclose`: tools and threads point into it.
///
/// Only the first call takes the loader's lock, whose holder may be waiting for a later caller.
pub(crate) fn pin_module() {
    static IS_PINNED: AtomicBool = AtomicBool::new(false);
    if IS_PINNED.swap(true, Ordering::Relaxed) {
        return;
    }
    let Some(module) = module_at(pin_module as *const c_void) else {
        return;
    };
    if module_at(native::main_program()).is_some_and(|main| main.dli_fbase == module.dli_fbase) {
        return;
    }
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the name is the loader's own for this module, and nothing is loaded.
    unsafe { libc::dlopen(module.dli_fname, flags) };
}

fn module_at(address: *const c_void) -> Option<libc::Dl_info> {
    // SAFETY: all zeroes is a `Dl_info`.
    let mut module = unsafe { mem::zeroed() };
    // SAFETY: the address is only compared, and the other pointer is to a live value.
    (unsafe { libc::dladdr(address, &mut module) } != 0).then_some(module)
}

/// Starts a detached thread that takes none of the host's signals.
///
/// `thread::spawn` is not used: it takes locks that a `fork` may have left held, and calls the
/// host's allocator on the new thread before `body` can mark it as the library's.
pub(crate) fn spawn(body: fn()) -> io::Result<()> {
    extern "C" fn run(body: *mut c_void) -> *mut c_void {
        native::set_thread_name(c"annotate");
        // SAFETY: `spawn` passes a `fn()`.
        let body = unsafe { mem::transmute::<*mut c_void, fn()>(body) };
        body();
        ptr::null_mut()
    }

    let _inherited_by_the_thread = BlockedSignals::new(&signal_set(libc::sigfillset));
    // SAFETY: all zeroes is a `pthread_t`.
    let mut thread = unsafe { mem::zeroed() };
    // SAFETY: the attributes may be null, and `run` expects this argument.
    let error = unsafe { libc::pthread_create(&mut thread, ptr::null(), run, body as *mut c_void) };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error));
    }
    // SAFETY: the thread was just created, and nobody joins it.
    unsafe { libc::pthread_detach(thread) };
    Ok(())
}

/// Blocks signals on this thread while it lives.
pub(super) struct BlockedSignals {
    before: libc::sigset_t,
}

impl BlockedSignals {
    pub(super) fn new(signals: &libc::sigset_t) -> Self {
        let mut before = signal_set(libc::sigemptyset);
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

/// The set that `fill` makes, which is `sigemptyset` or `sigfillset`.
pub(super) fn signal_set(
    fill: unsafe extern "C" fn(*mut libc::sigset_t) -> c_int,
) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: both functions only write to the set.
    unsafe { fill(set.as_mut_ptr()) };
    // SAFETY: a set is plain bits, and these began as zeroes.
    unsafe { set.assume_init() }
}
