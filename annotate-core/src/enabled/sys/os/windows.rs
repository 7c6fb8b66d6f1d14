//! What Windows does in its own way.

use std::alloc::{self, Layout};
use std::ffi::{OsString, c_void};
use std::fs::{File, OpenOptions};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, io, ptr, thread};

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentThread() -> *mut c_void;
    safe fn GetCurrentThreadId() -> u32;
    fn LocalFree(memory: *mut c_void) -> *mut c_void;
    fn lstrlenW(text: *const u16) -> i32;
    fn GetModuleHandleExW(flags: u32, name: *const c_void, module: *mut *mut c_void) -> i32;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// Whether the system has ended every other thread, as it does before a DLL's exit handlers.
pub(crate) fn has_ended_other_threads() -> bool {
    RtlDllShutdownInProgress() != 0
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn thread_id() -> u64 {
    GetCurrentThreadId().into()
}

/// Writes the system's name for this thread.
pub(crate) fn thread_name(into: &mut impl std::fmt::Write) {
    type GetDescription = extern "system" fn(*mut c_void, &mut *mut u16) -> i32;

    // Windows Server 2016 has the function only there.
    let Ok(system) = libloading::os::windows::Library::open_already_loaded("kernelbase.dll") else {
        return;
    };
    // SAFETY: that is its type.
    let describe = unsafe { system.get::<GetDescription>(c"GetThreadDescription") };
    let mut text = ptr::null_mut();
    if describe.is_ok_and(|describe| describe(GetCurrentThread(), &mut text) >= 0) {
        // SAFETY: it has given a text that ends in a NUL.
        let length = unsafe { lstrlenW(text) } as usize;
        // SAFETY: so many units come before that.
        let units = unsafe { std::slice::from_raw_parts(text, length) };
        let _ = into.write_str(&String::from_utf16_lossy(units));
        // SAFETY: the text is ours to free, and is not used again.
        unsafe { LocalFree(text.cast()) };
    }
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

pub(crate) fn host_name() -> String {
    env::var("COMPUTERNAME").unwrap_or_default()
}

/// Nanoseconds on the system's monotonic clock, from the first call.
pub(crate) fn monotonic_nanos() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// Windows counts a thread's time in the scheduler's ticks, which are too coarse.
pub(crate) fn thread_cpu_nanos() -> Option<u64> {
    None
}

pub(crate) fn at_fork_in_child(_handler: extern "C" fn()) {}

pub(crate) fn close_inherited_descriptors() {}

/// Windows has no way to tell us that another DLL is about to be unloaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Module;

impl Module {
    pub(crate) const CURRENT: Self = Self;

    pub(crate) fn is_foreign(self) -> bool {
        false
    }

    pub(crate) fn at_unload<T: Sync>(self, _: extern "C" fn(&'static T), _: &'static T) {}
}

/// Keeps this copy of the library loaded through `FreeLibrary`: tools and threads point into it.
pub(crate) fn pin_module() {
    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    let address = pin_module as *const c_void;
    let mut module = ptr::null_mut();
    // SAFETY: the address is only compared, and the other pointer is to a live value.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, address, &mut module) };
}

pub(crate) fn spawn(body: fn()) -> io::Result<()> {
    let builder = thread::Builder::new().name("annotate".to_owned());
    builder.spawn(body).map(drop)
}

/// That of a cache line.
const ALIGNMENT: usize = 64;

/// Zeroes. No watcher can attach here, so they may as well be the allocator's.
pub(crate) fn map_memory(bytes: usize) -> Option<ptr::NonNull<u8>> {
    let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
    // SAFETY: the layout is not empty.
    ptr::NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
}

/// # Safety
///
/// It is all that [`map_memory`] gave, and is not used again.
pub(crate) unsafe fn unmap_memory(start: ptr::NonNull<u8>, bytes: usize) {
    if let Ok(layout) = Layout::from_size_align(bytes.max(1), ALIGNMENT) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(start.as_ptr(), layout) };
    }
}

/// Attaching and meeting other copies need it, and Windows has neither.
pub(crate) struct KeptErrno;

impl KeptErrno {
    pub(crate) fn new() -> Self {
        Self
    }
}

/// Whether this many bytes could be allocated.
pub(crate) fn has_spare_memory(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    std::hint::black_box(&mut trial)
        .try_reserve_exact(bytes)
        .is_ok()
}

/// None is needed: no path here stands for a descriptor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileId;

impl FileId {
    pub(crate) fn at(_path: &Path) -> Option<Self> {
        None
    }
}

/// An open file that no other process, or copy of the library, is writing.
pub(crate) struct Descriptor(File);

impl Descriptor {
    /// Opens `path` for writing. `None` if someone else holds it.
    pub(crate) fn claim(path: &Path, options: &mut OpenOptions) -> io::Result<Option<Self>> {
        const SHARE_READ: u32 = 1;
        const SHARING_VIOLATION: i32 = 32;
        match options.write(true).share_mode(SHARE_READ).open(path) {
            Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => Ok(None),
            opened => opened.map(|file| Some(Self(file))),
        }
    }

    /// Always there: programs on Windows do not close handles that are not theirs.
    pub(crate) fn file(&self) -> Option<&File> {
        Some(&self.0)
    }

    /// Always: nobody can rename or remove the file while it is open.
    pub(crate) fn is_at(&self, _path: &Path) -> bool {
        true
    }

    pub(crate) fn wait_for_room(&self, timeout: Duration) -> bool {
        thread::sleep(timeout);
        false
    }
}

pub(crate) fn is_pipe_without_reader(_path: &Path, _error: &io::Error) -> bool {
    false
}

/// A file that the program's output goes to is open, so it cannot be claimed in the first place.
pub(crate) fn is_standard_stream(_: &std::fs::Metadata) -> bool {
    false
}

/// Gives `new` the permissions of `old`.
pub(crate) fn make_successor(new: &std::fs::File, old: &std::fs::Metadata) -> std::io::Result<()> {
    new.set_permissions(old.permissions())
}
