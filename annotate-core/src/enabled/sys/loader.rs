//! Waiting for a thread that is calling a tool, without a deadlock on the loader's lock.
//!
//! A library's constructors and destructors run under that lock, and any call of a tool's may need
//! it. So a range in one of them must not wait for such a call to return.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::report;

/// Most calls need no loader, and return well within this time.
const PATIENCE: Duration = Duration::from_millis(250);

/// Waits until `has_returned`. Only a thread that is inside the loader gives up, with `false`.
pub(crate) fn wait_for_tool(has_returned: &dyn Fn() -> bool) -> bool {
    // Spares the rest of a constructor's events the same wait.
    static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

    let began = Instant::now();
    while began.elapsed() < PATIENCE && !HAS_GIVEN_UP.load(Ordering::Relaxed) {
        if has_returned() {
            return true;
        }
        thread::yield_now();
    }
    if !has_returned() && is_inside_loader() {
        if !HAS_GIVEN_UP.swap(true, Ordering::Relaxed) {
            report::warn(format_args!(
                "a profiler misses events in a library's constructor or destructor: \
                 it is busy on another thread, where it may be waiting for that library"
            ));
        }
        return false;
    }
    while !has_returned() {
        thread::sleep(Duration::from_millis(1));
    }
    true
}

/// Whether one of this thread's callers is glibc's loader, which has no call to ask that.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_arch = "arm")))]
fn is_inside_loader() -> bool {
    use std::ffi::{c_int, c_void};

    type Visit = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    // The unwinder that `std` links. glibc's own `backtrace` would load it under a lock.
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, callers: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> *const c_void;
    }

    extern "C" fn note_caller(frame: *mut c_void, callers: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        // SAFETY: it is the list that `_Unwind_Backtrace` was given below.
        let callers = unsafe { &mut *callers.cast::<Vec<*const c_void>>() };
        // SAFETY: the unwinder has lent the frame for this call.
        callers.push(unsafe { _Unwind_GetIP(frame) });
        GO_ON
    }

    // SAFETY: it only reads the auxiliary vector.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let is_in_loader =
        |address| super::os::module_at(address).is_some_and(|it| it.dli_fbase.addr() == loader);
    let mut callers: Vec<*const c_void> = Vec::new();
    // SAFETY: `note_caller` takes this list, which outlives the call.
    unsafe { _Unwind_Backtrace(note_caller, (&raw mut callers).cast()) };
    callers.into_iter().any(is_in_loader)
}

/// musl runs constructors outside its lock. On other systems there is no telling.
#[cfg(not(all(target_os = "linux", target_env = "gnu", not(target_arch = "arm"))))]
fn is_inside_loader() -> bool {
    false
}
