//! The launcher's private folder, which holds its lock and its socket.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::time::SystemTime;

use annotate_trace::pool::launcher::{
    LOCK_FILE, SOCKET, WINDOWS_FILE, encode_settings, is_name_in_folder,
};
use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};
use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = "annotate-run-";
/// Nothing that a launcher itself keeps in its folder is longer.
const MAX_FILE_BYTES: u64 = 32;

/// Dropping it removes the folder, and tells the processes that their launcher has gone.
pub(super) struct Folder {
    folder: TempDir,
    lock: File,
}

impl Folder {
    pub(super) fn new(pool_size: u64) -> Result<(Self, UnixListener)> {
        // `TMPDIR` may be on a network's file system, where locks are slow and sockets may not work.
        Self::new_in(Path::new("/dev/shm"), pool_size)
            .or_else(|_| Self::new_in(&std::path::absolute(env::temp_dir())?, pool_size))
            .context("cannot make a folder with a socket in /dev/shm or in TMPDIR")
    }

    fn new_in(parent: &Path, pool_size: u64) -> io::Result<(Self, UnixListener)> {
        remove_abandoned_folders(parent);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // The file gets its name only once it is locked, so that the folder never looks abandoned.
        let mut lock = NamedTempFile::new_in(&folder)?;
        flock(&lock, FlockOperation::NonBlockingLockExclusive)?;
        lock.write_all(&encode_settings(pool_size))?;
        let lock = lock.persist(folder.path().join(LOCK_FILE))?;
        let listener = listen_in(folder.path())?;
        Ok((Self { folder, lock }, listener))
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Tells the processes that wait for room in the socket that the launcher is not stuck.
    pub(super) fn note_progress(&self) {
        let _ = self.lock.set_modified(SystemTime::now());
    }
}

fn listen_in(folder: &Path) -> io::Result<UnixListener> {
    if let Ok(address) = SocketAddr::from_pathname(folder.join(SOCKET)) {
        return UnixListener::bind_addr(&address);
    }
    // The path has over 107 bytes.
    let folder = File::open(folder)?;
    UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

/// Removes what this user's launchers have left by being killed.
fn remove_abandoned_folders(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o777 == 0o700)
            && let Ok(lock) = File::open(entry.path().join(LOCK_FILE))
            && flock(&lock, FlockOperation::NonBlockingLockShared).is_ok()
        {
            remove_if_only_ours(&entry.path());
        }
    }
}

/// A folder with anything that no launcher or process would have put there is the user's.
fn remove_if_only_ours(folder: &Path) {
    let entries = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten());
    let is_ours = |entry: &fs::DirEntry| {
        let is_small = |it: fs::Metadata| !it.is_file() || it.len() < MAX_FILE_BYTES;
        let name = entry.file_name();
        name == WINDOWS_FILE
            || is_name_in_folder(name.as_ref()) && entry.metadata().is_ok_and(is_small)
    };
    if entries.iter().all(is_ours) {
        for entry in entries {
            let _ = fs::remove_file(entry.path());
        }
        let _ = fs::remove_dir(folder);
    }
}
