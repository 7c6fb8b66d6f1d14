//! The flight recorder's file: which name it takes, and when it is deleted.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::{fs, io, process};

use annotate_trace::path_pattern::siblings;
use annotate_trace::pool::layout::{Layout, counter};

use super::dead_files::{self, Sweep};
use super::memory::Memory;
use super::pool::Role;
use super::registry;
use crate::enabled::config::PathPattern;
use crate::enabled::sys::fork::{self, PerProcess};
use crate::enabled::sys::os::{self, FileId};

struct OwnFile {
    pattern: PathPattern,
    path: PathBuf,
    id: Option<FileId>,
}

static OWN_FILE: PerProcess<OwnFile> = PerProcess::new();

pub(super) fn path() -> Option<PathBuf> {
    OWN_FILE.get().map(|file| file.path.clone())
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
    dead_files::move_aside(&wanted);
    dead_files::sweep(pattern, Sweep::All);
    let is_inherited = !registry::hide_from_children();
    let mut path = wanted.clone();
    let mut others = siblings(&wanted, process::id());
    loop {
        match Memory::in_file(&path, layout, is_inherited) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path = others.next().ok_or(error)?;
            }
            made => return made.inspect(|_| delete_at_clean_exit(pattern, path)),
        }
    }
}

/// To be called once the file is the process's flight recorder.
pub(super) fn note_if_forked() {
    // A worker may have been forked before it loaded the library.
    set_may_end_unseen(fork::is_forked_child() || os::is_forked_without_exec());
}

fn set_may_end_unseen(may: bool) {
    if let Some(pool) = registry::hold(Role::Flight) {
        let word = pool.counter(counter::MAY_END_UNSEEN);
        word.store(may.into(), Ordering::Relaxed);
    }
}

fn delete_at_clean_exit(pattern: &PathPattern, path: PathBuf) {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

    OWN_FILE.get_or_init(|_| OwnFile {
        pattern: pattern.clone(),
        id: FileId::at(&path),
        path,
    });
    if !IS_REGISTERED.swap(true, Ordering::Relaxed) {
        os::pin_module();
        os::at_exit_with_status(|status| {
            set_may_end_unseen(false);
            if status == 0 {
                note_sign_of_clean_exit();
            }
        });
    }
}

/// Deletes the file once both the exit handler, with status 0, and our last destructor have run.
/// Their order varies, and the file must outlast a crash between them.
pub(crate) fn note_sign_of_clean_exit() {
    static SIGNS: AtomicU8 = AtomicU8::new(0);

    if SIGNS.fetch_add(1, Ordering::Relaxed) == 1
        && let Some(file) = OWN_FILE.get()
    {
        if FileId::at(&file.path) == file.id {
            let _ = fs::remove_file(&file.path);
        }
        // No later process may come to clear up after the last workers.
        dead_files::sweep(&file.pattern, Sweep::WorkersOnly);
    }
}
