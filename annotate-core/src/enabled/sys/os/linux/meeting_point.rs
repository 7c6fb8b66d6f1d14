//! One address that all modules of a process can find, though they share no symbol.
//!
//! It is kept in the name of an empty mapping, which a forked child inherits and `exec` removes.
//! That needs neither the loader nor anything in a module's file, which tools such as `patchelf`
//! rearrange.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::ptr;

use super::memory_file::empty_memory_file;
use crate::enabled::sys::os::unix;

/// The address that was first offered under `name` in this process, which may be `offer`.
pub(crate) fn first_offered(name: &str, offer: usize) -> io::Result<usize> {
    // Each process has this file to itself, so a lock on it is a lock for the process.
    let maps = File::open("/proc/self/maps")?;
    flock(&maps, libc::LOCK_EX)?;
    let first = find(&maps, name).and_then(|found| match found {
        Some(address) => Ok(address),
        None => publish(name, offer).map(|()| offer),
    });
    // Closing would not unlock it, if another thread has forked meanwhile.
    flock(&maps, libc::LOCK_UN)?;
    first
}

fn find(mut maps: &File, name: &str) -> io::Result<Option<usize>> {
    let mut bytes = Vec::new();
    maps.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let prefix = format!("/memfd:{name}-");
    Ok(text.split('\n').find_map(|line| {
        let path = &line[line.find('/')?..];
        let (path, _deleted) = path.split_once(' ').unwrap_or((path, ""));
        usize::from_str_radix(path.strip_prefix(&prefix)?, 16).ok()
    }))
}

fn publish(name: &str, address: usize) -> io::Result<()> {
    let name = CString::new(format!("{name}-{address:x}"))?;
    let file = empty_memory_file(&name, 0)?;
    let (access, flags) = (libc::PROT_NONE, libc::MAP_PRIVATE);
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    match unsafe { libc::mmap(ptr::null_mut(), 1, access, flags, file.as_raw_fd(), 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn flock(file: &File, operation: c_int) -> io::Result<()> {
    loop {
        match unix::flock(file, operation) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            done => return done,
        }
    }
}
