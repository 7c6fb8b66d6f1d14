//! The folder of `annotate run`: how a process finds its launcher, and hands it a pool.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{process, ptr};

use annotate_trace::pool::launcher::{
    FAILURE_EXTENSION, FIRST_PROCESS, LOCK_FILE, PATIENCE, SOCKET, decode_settings,
    is_name_in_folder,
};

use crate::enabled::sys::os::{self, FileId};

/// How often a thread that waits asks whether the launcher lives. One nap counts for no more than
/// this, so that time spent stopped in a debugger or by job control does not use up the patience.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The lock file's time, from when a process has waited in vain until the launcher next takes a pool.
const STUCK: SystemTime = SystemTime::UNIX_EPOCH;

#[derive(Clone, Copy)]
pub(super) struct LauncherFolder(pub(super) &'static Path);

impl LauncherFolder {
    /// `None` if the launcher has gone.
    fn lock_file(self) -> io::Result<Option<File>> {
        match File::open(self.0.join(LOCK_FILE)) {
            Ok(file) => Ok((!os::try_lock_shared(&file)).then_some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Any trouble other than a missing file leaves the question to the limit on waiting.
    pub(super) fn is_abandoned(self) -> bool {
        matches!(self.lock_file(), Ok(None))
    }

    /// The folder that holds this one.
    pub(super) fn place(self) -> Option<FileId> {
        FileId::at(self.0.parent()?)
    }

    /// How many bytes of a pool may be unread.
    pub(super) fn pool_size(self) -> io::Result<u64> {
        let mut settings = [0; 32];
        let mut file = self.lock_file()?.ok_or(io::ErrorKind::NotFound)?;
        let length = file.read(&mut settings)?;
        decode_settings(&settings[..length]).ok_or_else(|| {
            io::Error::other("the annotate command is of another release: install the library's")
        })
    }

    /// Whether the process with this identity is the first to ask.
    pub(super) fn is_first(self, identity: &str) -> bool {
        let link = self.0.join(FIRST_PROCESS);
        let first = fs::read_link(&link).or_else(|_| {
            let _ = symlink(identity, &link);
            fs::read_link(&link)
        });
        !first.is_ok_and(|first| first != Path::new(identity))
    }

    /// Puts the pool in the launcher's socket. While that is full it waits, unless the launcher is stuck.
    pub(super) fn hand_over(self, pool: &File) -> io::Result<()> {
        use io::ErrorKind::{Interrupted, WouldBlock};

        let (mut timeout, mut waited, mut progress) = (Duration::ZERO, Duration::ZERO, None);
        loop {
            let before = os::monotonic_nanos();
            match os::send_file(pool, self.0, SOCKET, timeout) {
                Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {}
                sent => return sent,
            }
            timeout = CHECK_INTERVAL;
            waited += Duration::from_nanos(os::monotonic_nanos() - before).min(CHECK_INTERVAL);
            let lock_file = self.lock_file()?.ok_or(io::ErrorKind::NotFound)?;
            let latest = lock_file.metadata()?.modified()?;
            if progress.replace(latest) != Some(latest) {
                waited = Duration::ZERO;
            }
            if latest == STUCK || waited >= PATIENCE {
                let _ = lock_file.set_modified(STUCK);
                return Err(io::Error::other("the launcher was stuck"));
            }
        }
    }

    /// Tells the launcher that it gets no pool from this copy of the library.
    pub(super) fn note_failure(self, error: &io::Error) {
        let (pid, now, copy) = (process::id(), os::monotonic_nanos(), ptr::from_ref(self.0));
        let name = format!("{pid}-{now}-{:x}.{FAILURE_EXTENSION}", copy.addr());
        let note = format!("{} {pid} (no pool: {error})", os::process_name());
        let _ = symlink(note, self.0.join(name));
    }

    /// For the folder of a launcher that was killed.
    pub(super) fn remove(self) {
        for path in os::paths_in(self.0) {
            if is_name_in_folder(path.file_name().unwrap_or_default().as_ref()) {
                let _ = fs::remove_file(&path);
            }
        }
        let _ = fs::remove_dir(self.0);
    }
}
