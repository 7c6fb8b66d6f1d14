//! What Linux and macOS share.

mod descriptor;
mod memory;
mod module;
mod ownership;
#[cfg(target_os = "linux")]
mod scheduling;
pub(super) mod signals;

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{io, mem, ptr};

use signals::BlockedSignals;

pub(crate) use descriptor::{
    Descriptor, FileId, close_inherited_descriptors, is_pipe_without_reader,
};
pub(crate) use memory::{KeptErrno, has_spare_memory, map_memory, unmap_memory};
pub(crate) use module::{Module, can_be_unloaded, is_in_own_module, module_at, pin_module};
pub(crate) use ownership::{is_standard_stream, make_successor};
#[cfg(target_os = "linux")]
pub(crate) use scheduling::remember_scheduling;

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
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// Nanoseconds for which this thread has run. `None` if a sandbox refuses to tell.
pub(crate) fn thread_cpu_nanos() -> Option<u64> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: all zeroes is a `timespec`.
    let mut now: libc::timespec = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live value.
    let status = unsafe { libc::clock_gettime(clock, &mut now) };
    (status == 0).then(|| now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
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

pub(super) fn flock(file: &File, operation: c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::flock(file.as_raw_fd(), operation) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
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

/// Starts a detached thread that takes none of the program's signals. On Linux it is scheduled as the
/// process was at load. The caller holds a lock that `body` takes, so that the thread outlasts the call.
///
/// `thread::spawn` is not used: it takes locks that a `fork` may have left held, and calls the
/// program's allocator on the new thread before `body` can mark it as the library's.
pub(crate) fn spawn(body: fn()) -> io::Result<()> {
    extern "C" fn run(body: *mut c_void) -> *mut c_void {
        set_thread_name(c"annotate");
        #[cfg(target_os = "linux")]
        scheduling::restore_niceness();
        // SAFETY: `spawn` passes a `fn()`.
        let body = unsafe { mem::transmute::<*mut c_void, fn()>(body) };
        body();
        ptr::null_mut()
    }

    let _inherited_by_the_thread = BlockedSignals::all();
    // SAFETY: all zeroes is a `pthread_t`.
    let mut thread = unsafe { mem::zeroed() };
    let mut attributes = with_enough_stack();
    // SAFETY: the attributes are initialised, and `run` expects this argument.
    let error = unsafe { libc::pthread_create(&mut thread, &attributes, run, body as *mut c_void) };
    // SAFETY: the same, and they are not used again.
    unsafe { libc::pthread_attr_destroy(&mut attributes) };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error));
    }
    #[cfg(target_os = "linux")]
    scheduling::restore_for(thread);
    // SAFETY: the thread was just created, and nobody joins it.
    unsafe { libc::pthread_detach(thread) };
    Ok(())
}

/// The default attributes of a thread, but that musl's stack is too small for compressing a trace.
fn with_enough_stack() -> libc::pthread_attr_t {
    const LEAST_STACK_BYTES: usize = 1 << 20;
    // SAFETY: all zeroes is a `pthread_attr_t`.
    let (mut attributes, mut bytes) = (unsafe { mem::zeroed() }, 0);
    // SAFETY: the pointer is to a live value.
    unsafe { libc::pthread_attr_init(&mut attributes) };
    // SAFETY: the attributes are initialised.
    unsafe { libc::pthread_attr_getstacksize(&attributes, &mut bytes) };
    // SAFETY: the same.
    unsafe { libc::pthread_attr_setstacksize(&mut attributes, bytes.max(LEAST_STACK_BYTES)) };
    attributes
}

#[cfg(target_os = "linux")]
fn set_thread_name(name: &CStr) {
    // SAFETY: the name is a C string, which the kernel copies.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

#[cfg(target_os = "macos")]
fn set_thread_name(name: &CStr) {
    // SAFETY: the name is a C string, which the system copies.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}
