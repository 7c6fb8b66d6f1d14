//! What Linux does in its own way.

mod mapped_file;
mod meeting_point;
mod memory_file;
mod processes;
mod remote_pages;
mod shared_words;
mod socket;

use std::ffi::{CStr, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fmt, fs, io, mem, process, ptr};

use super::unix::signals::{BlockedSignals, signal_set};
use super::unix::wait_for_room;

pub(crate) use mapped_file::*;
pub(crate) use meeting_point::first_offered;
pub(crate) use memory_file::{map_again, map_sparsely, new_memory_file, release_pages};
pub(crate) use processes::*;
pub(crate) use remote_pages::*;
pub(crate) use shared_words::*;
pub(crate) use socket::send_file;

/// Whether the process runs with more rights than its caller, who set its environment.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub(crate) fn write_stderr(text: &str) {
    write_stream(libc::STDERR_FILENO, text);
}

pub(crate) fn write_stdout(text: &str) {
    write_stream(libc::STDOUT_FILENO, text);
}

/// Writes past Rust's lock on the stream, which another thread may have held at a `fork`. A reader
/// that has gone raises no `SIGPIPE`, which would end a program that is not written in Rust.
fn write_stream(stream: libc::c_int, text: &str) {
    /// For a stream that the program has made non-blocking.
    const PATIENCE: Duration = Duration::from_secs(10);

    let _blocked = BlockedSignals::new(&signal_set(&[libc::SIGPIPE, libc::SIGXFSZ]));
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        // SAFETY: the pointer and length are those of a slice.
        let written = unsafe { libc::write(stream, rest.as_ptr().cast(), rest.len()) };
        match (written, io::Error::last_os_error().raw_os_error()) {
            (1.., _) => rest = &rest[written.cast_unsigned()..],
            (-1, Some(libc::EINTR)) => {}
            (-1, Some(libc::EAGAIN)) if wait_for_room(stream, PATIENCE) => {}
            (-1, Some(libc::EPIPE)) => return discard_pending(libc::SIGPIPE),
            (-1, Some(libc::EFBIG)) => return discard_pending(libc::SIGXFSZ),
            _ => return,
        }
    }
}

/// Runs `write` on a thread of the program's, which a limit on the size of files would end, or a
/// pipe that has lost its reader.
pub(crate) fn without_write_signals(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let _blocked = BlockedSignals::new(&signal_set(&[libc::SIGPIPE, libc::SIGXFSZ]));
    write().inspect_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => discard_pending(libc::SIGPIPE),
        io::ErrorKind::FileTooLarge => discard_pending(libc::SIGXFSZ),
        _ => {}
    })
}

fn discard_pending(signal: libc::c_int) {
    // SAFETY: all zeroes is a `timespec`, and means "do not wait".
    let no_wait = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live values, and the middle one may be null.
    unsafe { libc::sigtimedwait(&signal_set(&[signal]), ptr::null_mut(), &no_wait) };
}

/// Runs `handler` with the status that the process exits with. The module must be pinned.
#[cfg(target_env = "gnu")]
pub(crate) fn at_exit_with_status(handler: fn(u8)) {
    type Handler = extern "C" fn(libc::c_int, *mut c_void);
    unsafe extern "C" {
        fn on_exit(handler: Handler, argument: *mut c_void) -> libc::c_int;
    }

    extern "C" fn run(status: libc::c_int, handler: *mut c_void) {
        // SAFETY: it is what was registered below.
        let handler = unsafe { mem::transmute::<*mut c_void, fn(u8)>(handler) };
        handler(status as u8);
    }

    // SAFETY: `run` expects this argument, and its code stays loaded.
    unsafe { on_exit(run, handler as *mut c_void) };
}

/// Only glibc tells a handler the status.
#[cfg(not(target_env = "gnu"))]
pub(crate) fn at_exit_with_status(_handler: fn(u8)) {}

/// Runs `handler` when this thread ends, after its thread-locals' destructors. If a later
/// destructor asks again, it runs again. Returns `false` if the process has no key left.
///
/// The module must be pinned, or else call [`forget_thread_exits`] before it is unloaded.
pub(crate) fn at_thread_exit(handler: fn()) -> bool {
    let Some(key) = exit_key() else { return false };
    // SAFETY: the key's destructor expects this value.
    unsafe { libc::pthread_setspecific(key, handler as *const c_void) == 0 }
}

/// The key whose destructor runs the handlers, or one of two values that no key has.
static KEY: AtomicU64 = AtomicU64::new(NONE);
const NONE: u64 = u64::MAX;
const DELETED: u64 = u64::MAX - 1;

/// Whether [`at_thread_exit`] has been called.
pub(crate) fn has_thread_exits() -> bool {
    KEY.load(Ordering::Acquire) != NONE
}

/// No thread begins a handler after this.
pub(crate) fn forget_thread_exits() {
    if let Ok(key) = KEY.swap(DELETED, Ordering::AcqRel).try_into() {
        // SAFETY: the key is ours, and is deleted once.
        unsafe { libc::pthread_key_delete(key) };
    }
}

fn exit_key() -> Option<libc::pthread_key_t> {
    extern "C" fn run(handler: *mut c_void) {
        // SAFETY: `at_thread_exit` stores nothing but a `fn()` under this key.
        let handler = unsafe { mem::transmute::<*mut c_void, fn()>(handler) };
        handler();
    }

    if KEY.load(Ordering::Acquire) == NONE {
        let mut key = 0;
        // SAFETY: `run` outlives every thread, or else the key.
        if unsafe { libc::pthread_key_create(&mut key, Some(run)) } != 0 {
            return None;
        }
        let race = KEY.compare_exchange(NONE, key.into(), Ordering::AcqRel, Ordering::Acquire);
        if race.is_err() {
            // SAFETY: no other thread has seen this key.
            unsafe { libc::pthread_key_delete(key) };
        }
    }
    KEY.load(Ordering::Acquire).try_into().ok()
}

pub(crate) fn thread_id() -> u64 {
    // SAFETY: it takes no argument and cannot fail. glibc has no wrapper for it before 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// Writes the system's name for this thread, with no allocation. Rust's own call for it panics late in a
/// thread's exit.
pub(crate) fn thread_name(into: &mut impl fmt::Write) {
    if thread_id() == u64::from(process::id()) {
        let _ = into.write_str("main");
        return;
    }
    let mut buffer = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    for chunk in name.to_bytes().utf8_chunks() {
        let _ = into.write_str(chunk.valid());
    }
}

/// Text that tells this process from all others, and that `exec` does not change.
pub(crate) fn process_identity() -> Option<String> {
    let LivingProcess { pid, started, .. } = LivingProcess::this()?;
    let namespace = pid_namespace().map_or(String::new(), |id| format!(" in namespace {id}"));
    Some(format!("pid {pid} from tick {started}{namespace}."))
}

/// A number for the namespace in which the process has its id. Sandboxes give theirs the same ids.
fn pid_namespace() -> Option<u64> {
    const NS_GET_ID: libc::Ioctl = libc::_IOR::<u64>(0xb7, 13);

    let (namespace, mut id) = (fs::File::open("/proc/self/ns/pid").ok()?, 0_u64);
    // SAFETY: the request writes one `u64`.
    match unsafe {
        libc::syscall(
            libc::SYS_ioctl,
            namespace.as_raw_fd(),
            NS_GET_ID,
            &raw mut id,
        )
    } {
        0 => Some(id),
        // Older kernels have only this number, which a later namespace may get again.
        _ => Some(namespace.metadata().ok()?.ino()),
    }
}

/// A number that `exec` changes, and that is the same in every module. It makes no system call.
pub(crate) fn program_id() -> u64 {
    // SAFETY: it takes a number, and gives 0 for one that it does not know.
    let random = unsafe { libc::getauxval(libc::AT_RANDOM) } as *const [u64; 2];
    if random.is_null() {
        return 0;
    }
    // SAFETY: the kernel keeps sixteen bytes there for the life of the program.
    let [first, second] = unsafe { random.read_unaligned() };
    // Each half is one of libc's secrets, and this tells nothing of either.
    (first ^ second) & u64::from(u32::MAX)
}

/// Whether the kernel keeps its own time with this clock source.
pub(crate) fn kernel_clock_is(source: &str) -> bool {
    fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        .is_ok_and(|current| current.trim() == source)
}

/// The paths in a folder, as far as it can be read.
pub(crate) fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Ok(mut entries) = fs::read_dir(folder) {
        while let Some(Ok(entry)) = entries.next() {
            paths.push(entry.path());
        }
    }
    paths
}
