//! An output's file descriptor, in a program that may close it or fork.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use super::flock;
use crate::enabled::sys::fork::{InheritedList, PerProcess};

/// The program's next files get the lowest free numbers, so ours sit well above them.
const HIGH_NUMBER: RawFd = 500;

static OPEN: PerProcess<InheritedList<Identity>> = PerProcess::new();

/// An open file that no other process, or copy of the library, is writing.
pub(crate) struct Descriptor {
    file: ManuallyDrop<File>,
    identity: Identity,
}

/// Tells one file from all others, whatever their paths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// It opens nothing: closing a file of the program's would release the program's locks on it.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Identity {
    number: RawFd,
    file: FileId,
}

impl Identity {
    fn of(file: &File) -> io::Result<Self> {
        Ok(Self {
            number: file.as_raw_fd(),
            file: FileId::of(&file.metadata()?),
        })
    }

    fn matches(self, file: &File) -> bool {
        Self::of(file).is_ok_and(|found| found == self)
    }
}

impl Descriptor {
    /// Opens `path` for writes at its end that never block. `None` if someone else holds it.
    pub(crate) fn claim(path: &Path, options: &mut OpenOptions) -> io::Result<Option<Self>> {
        let flags = libc::O_APPEND | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = renumbered(options.write(true).custom_flags(flags).open(path)?);
        // A terminal or `/dev/null` is everybody's. Where the file system has no locks, go without.
        if !file.metadata()?.file_type().is_char_device()
            && flock(&file, libc::LOCK_EX | libc::LOCK_NB)
                .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            return Ok(None);
        }
        let identity = Identity::of(&file)?;
        OPEN.get_or_init(|_| InheritedList::new(Vec::new()))
            .update(&mut |open| open.push(identity));
        let file = ManuallyDrop::new(file);
        Ok(Some(Self { file, identity }))
    }

    /// `None` if the program has closed the descriptor: its number may be the program's by now.
    pub(crate) fn file(&self) -> Option<&File> {
        self.identity.matches(&self.file).then_some(&self.file)
    }

    /// Whether `path` leads to the file that this was opened on.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        FileId::at(path) == Some(self.identity.file)
    }

    /// Waits until a full pipe has room, or returns `false` after `timeout`.
    pub(crate) fn wait_for_room(&self, timeout: Duration) -> bool {
        super::wait_for_room(self.identity.number, timeout)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // A reopened file can have its old identity, and then the newer descriptor owns the number.
        let mut is_superseded = false;
        let mut forget = |open: &mut Vec<Identity>| {
            if let Some(at) = open.iter().position(|&other| other == self.identity) {
                open.swap_remove(at);
            }
            is_superseded = open.contains(&self.identity);
        };
        if let Some(open) = OPEN.get() {
            open.update(&mut forget);
        }
        if let Some(file) = self.file().filter(|_| !is_superseded) {
            // A child that is about to `exec` shares the lock, and closing alone would leave it held.
            let _ = flock(file, libc::LOCK_UN);
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

fn renumbered(file: File) -> File {
    // SAFETY: the descriptor is open.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH_NUMBER) } {
        -1 => file,
        // SAFETY: the copy is new, so nothing else owns it.
        copy => unsafe { File::from_raw_fd(copy) },
    }
}

/// Whether opening `path` failed only because it is a pipe that nobody reads yet.
pub(crate) fn is_pipe_without_reader(path: &Path, error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENXIO)
        && fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// To be called in a forked child before its generation begins. Otherwise it would hold the
/// parent's locks, and keep the reader of a pipe waiting, for as long as it lives.
pub(crate) fn close_inherited_descriptors() {
    let close = |identity: &Identity| {
        // SAFETY: it is closed only if it is still ours, and the parent's state is never used again.
        let file = unsafe { File::from_raw_fd(identity.number) };
        if !identity.matches(&file) {
            let _the_programs = file.into_raw_fd();
        }
    };
    if let Some(open) = OPEN.get() {
        open.read_in_child(|open| open.iter().for_each(close));
    }
}
