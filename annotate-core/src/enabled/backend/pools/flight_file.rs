//! The flight recorder's file: which name it takes, and when it and its predecessors are deleted.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::{io, process};

use annotate_trace::path_pattern::siblings;
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::header::Header;
use annotate_trace::pool::layout::Layout;

use super::memory::Memory;
use super::registry;
use crate::enabled::config::PathPattern;
use crate::enabled::sys::fork::PerProcess;
use crate::enabled::sys::os::{self, FileId};

/// Dead files hold memory, so only the newest few stay.
const DEAD_FILES_KEPT: usize = 4;

static OWN_FILE: PerProcess<(PathBuf, Option<FileId>)> = PerProcess::new();

pub(super) fn path() -> Option<PathBuf> {
    OWN_FILE.get().map(|(path, _)| path.clone())
}

pub(super) fn create(pattern: &PathPattern, layout: Layout) -> io::Result<Memory> {
    let wanted = pattern.path();
    let folder = wanted.parent().unwrap_or(&wanted);
    // Elsewhere, writing pages back to the disk would stall the program's threads.
    if !os::is_on_tmpfs(folder) {
        let message = "it is not on tmpfs, as /dev/shm is";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    if wanted.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    fs::create_dir_all(folder)?;
    if let Some(dead) = DeadFile::at(&wanted) {
        dead.move_aside();
    }
    delete_old_dead_files(folder, pattern);
    let is_inherited = !registry::hide_from_children();
    let mut path = wanted.clone();
    let mut others = siblings(&wanted, process::id());
    loop {
        match Memory::in_file(&path, layout, is_inherited) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path = others.next().ok_or(error)?;
            }
            made => return made.inspect(|_| delete_at_clean_exit(path)),
        }
    }
}

/// Whether the pattern gives some process this name, or one whose sibling it is.
fn is_of_pattern(name: &OsStr, pattern: &PathPattern) -> bool {
    let name = name.to_string_lossy();
    let parts = Vec::from_iter(name.split('.'));
    let is_number = |part: &str| part.split('-').all(|number| number.parse::<u32>().is_ok());
    let without = |at: usize| [&parts[..at], &parts[at + 1..]].concat().join(".");
    let mut numbers = (1..parts.len())
        .rev()
        .take(2)
        .filter(|&at| is_number(parts[at]));
    pattern.could_give_name(&name) || numbers.any(|at| pattern.could_give_name(&without(at)))
}

fn delete_old_dead_files(folder: &Path, pattern: &PathPattern) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut dead: Vec<_> = entries
        .filter(|entry| is_of_pattern(&entry.file_name(), pattern))
        .filter_map(|entry| Some((DeadFile::at(&entry.path())?.last_written, entry.path())))
        .collect();
    dead.sort_by_key(|&(last_written, _)| Reverse(last_written));
    for (last_written, path) in dead.iter().skip(DEAD_FILES_KEPT) {
        if let Some(_locked) = DeadFile::at(path).filter(|it| it.last_written == *last_written) {
            let _ = fs::remove_file(path);
        }
    }
}

/// A flight file of this user's whose process has ended. It is locked, so that nobody else moves it.
struct DeadFile<'a> {
    path: &'a Path,
    pid: u32,
    last_written: u64,
    _locked: FileBytes,
}

struct FileBytes(File);

impl PoolBytes for FileBytes {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(into, offset)
    }
}

impl<'a> DeadFile<'a> {
    fn at(path: &'a Path) -> Option<Self> {
        let file = FileBytes(os::open_own_regular_file(path)?);
        // A new file is locked before it has a header, so this never takes the lock from its maker.
        let header = Header::read(&file).ok()?;
        let is_dead = os::try_lock_exclusive(&file.0) && os::is_file_at(&file.0, path);
        Some(Self {
            path,
            pid: header.process.pid,
            last_written: header.last_written(&file).ok().filter(|_| is_dead)?,
            _locked: file,
        })
    }

    /// Gives it the name that it would have had, had its process found the path taken.
    fn move_aside(self) {
        // Unlike a rename, a link replaces nothing.
        let is_taken = |linked: &io::Result<()>| {
            let error = linked.as_ref().err();
            error.is_some_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
        };
        let mut links = siblings(self.path, self.pid).map(|to| fs::hard_link(self.path, to));
        if let Some(Ok(())) = links.find(|linked| !is_taken(linked)) {
            let _ = fs::remove_file(self.path);
        }
    }
}

fn delete_at_clean_exit(path: PathBuf) {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

    let id = FileId::at(&path);
    OWN_FILE.get_or_init(|_| (path, id));
    if !IS_REGISTERED.swap(true, Ordering::Relaxed) {
        os::pin_module();
        os::at_exit_with_status(|status| {
            if status == 0 {
                note_sign_of_clean_exit();
            }
        });
    }
}

/// To be called from the last destructor of our module.
pub(crate) fn note_last_destructor() {
    note_sign_of_clean_exit();
}

/// The file goes at the second of the two signs, whichever that is, so that it outlasts a crash in
/// an exit handler.
fn note_sign_of_clean_exit() {
    static SIGNS: AtomicU8 = AtomicU8::new(0);

    if SIGNS.fetch_add(1, Ordering::Relaxed) == 1
        && let Some((path, id)) = OWN_FILE.get()
        && FileId::at(path) == *id
    {
        let _ = fs::remove_file(path);
    }
}
