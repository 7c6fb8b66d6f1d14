//! What `/proc` says of a process. It allocates nothing, so a child may ask straight after `fork`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process;

/// A process that has not ended.
#[derive(Clone, Copy)]
pub(crate) struct LivingProcess {
    pub(crate) pid: u32,
    /// In ticks of the system's clock. It tells the process from a later one with its pid.
    pub(crate) started: u64,
    pub(crate) parent: u32,
    /// Whether it has called no `exec` since its `fork`.
    pub(crate) is_forked: bool,
}

impl LivingProcess {
    /// Not by its pid, which means another process where `/proc` is an outer namespace's.
    pub(crate) fn this() -> Option<Self> {
        Some(Self::read(process::id(), "/proc/self/stat".as_ref())?.0)
    }

    pub(crate) fn with_pid(pid: u32) -> Option<Self> {
        let mut path = [0; 32];
        write!(&mut path[..], "/proc/{pid}/stat").ok()?;
        let path = OsStr::from_bytes(path.split(|&byte| byte == 0).next()?);
        let (process, is_zombie) = Self::read(pid, path)?;
        (!is_zombie).then_some(process)
    }

    /// With whether its first thread has ended.
    fn read(pid: u32, path: &OsStr) -> Option<(Self, bool)> {
        const FORKED_WITHOUT_EXEC: u64 = 0x40;

        let mut status = [0; 1024];
        let length = File::open(path).ok()?.read(&mut status).ok()?;
        let after_name = status[..length].rsplit(|&byte| byte == b')').next()?;
        // The state is the first field.
        let mut numbers = [None; 20];
        let fields = str::from_utf8(after_name).ok()?.trim_ascii().split(' ');
        for (number, field) in numbers.iter_mut().zip(fields) {
            *number = field.parse::<u64>().ok();
        }
        let process = Self {
            pid,
            started: numbers[19]?,
            parent: numbers[1]? as u32,
            is_forked: numbers[6]? & FORKED_WITHOUT_EXEC != 0,
        };
        Some((process, after_name.starts_with(b" Z")))
    }
}

pub(crate) fn parent_pid() -> u32 {
    // SAFETY: it takes no argument. Unlike the C library's function, it adds no symbol to look up at start.
    unsafe { libc::syscall(libc::SYS_getppid) as u32 }
}

/// Whether this process has called no `exec` since its `fork`, even if the library was loaded after that.
pub(crate) fn is_forked_without_exec() -> bool {
    LivingProcess::this().is_some_and(|this| this.is_forked)
}
