//! The file that holds a job's board of capture windows. Linux only.
//!
//! Under `annotate run` it is in the launcher's folder. Otherwise it is named for the job's *root*:
//! the oldest of the ancestors from which `ANNOTATE_CAPTURE` has come down. So a worker finds it even
//! if it loads the library before its rank does.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::{env, io, thread};

use annotate_trace::pool::launcher::WINDOWS_FILE;
use annotate_trace::text::stable_hash;

use crate::enabled::config;
use crate::enabled::sys::os::{self, LivingProcess};
use crate::enabled::sys::{fork, report};

type Words = &'static [AtomicU64];

pub(super) struct WindowFile {
    /// Its path, if this process is the job's root.
    own: Option<PathBuf>,
}

impl WindowFile {
    /// `lineage` is this process and its ancestors, nearest first.
    pub(super) fn open(lineage: &[LivingProcess], words: usize) -> (Self, Option<Words>) {
        let launcher = config::get().launcher.as_ref();
        if let Some(Ok(words)) = launcher.map(|it| map(&it.join(WINDOWS_FILE), words)) {
            return (Self { own: None }, Some(words));
        }
        let is_inherited = |pair: &&[LivingProcess]| pair[0].is_forked || has_variable(pair[1].pid);
        let distance = lineage.windows(2).take_while(is_inherited).count();
        let Some(root) = lineage.get(distance) else {
            return (Self { own: None }, None);
        };
        let host = stable_hash(&os::host_name());
        let name = format!("{}-{}-{host:x}", root.pid, root.started);
        let mapped = map_in(Path::new("/dev/shm"), &name, words)
            .or_else(|_| map_in(&path::absolute(env::temp_dir())?, &name, words));
        if let (Err(error), 1..) = (&mapped, distance) {
            report::warn(format_args!(
                "this process cannot follow the window of ANNOTATE_CAPTURE in others, for want of a file in /dev/shm or TMPDIR: {error}"
            ));
        }
        let (path, words) = mapped.ok().unzip();
        let own = path.filter(|_| distance == 0);
        (Self { own }, words)
    }

    /// To be called at exit. The file of any other job stays until the next job finds it unused.
    pub(super) fn remove_if_own(&self) {
        if let Some(path) = self.own.as_ref().filter(|_| !fork::is_forked_child()) {
            let _ = fs::remove_file(path);
            let _ = path.parent().map(fs::remove_dir);
        }
    }
}

/// Whether the process was started with it.
fn has_variable(pid: u32) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let is_it = |pair: &[u8]| pair.starts_with(format!("{}=", config::CAPTURE).as_bytes());
    environment.split(|&byte| byte == 0).any(is_it)
}

/// Maps the file `name`, in this user's folder in `parent`, and removes the files that nobody has mapped.
fn map_in(parent: &Path, name: &str, words: usize) -> io::Result<(PathBuf, Words)> {
    /// Another job may remove the file before it is locked, or the folder before it has the file.
    const ATTEMPTS: usize = 100;

    for _ in 0..ATTEMPTS {
        let attempt = os::private_folder(parent, "annotate-windows").and_then(|folder| {
            let path = folder.join(name);
            let words = map(&path, words)?;
            remove_unused(&folder);
            Ok((path, words))
        });
        match attempt {
            Err(error) if error.kind() == io::ErrorKind::NotFound && parent.is_dir() => {}
            result => return result,
        }
        thread::yield_now();
    }
    Err(io::ErrorKind::NotFound.into())
}

/// The mapping holds a shared lock on the file.
fn map(path: &Path, words: usize) -> io::Result<Words> {
    let mut options = OpenOptions::new();
    let file = (options.read(true).write(true).create(true).mode(0o600)).open(path)?;
    if !os::try_lock_shared(&file) || !os::is_file_at(&file, path) {
        return Err(io::ErrorKind::NotFound.into());
    }
    os::words_in_file(&file, words)
}

fn remove_unused(folder: &Path) {
    for path in os::paths_in(folder) {
        if let Ok(file) = File::open(&path)
            && os::try_lock_exclusive(&file)
            && os::is_file_at(&file, &path)
        {
            let _ = fs::remove_file(&path);
        }
    }
}
