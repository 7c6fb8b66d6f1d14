//! The launcher's half of `annotate run`: a folder in which processes leave pools, and their draining.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, mem};

use annotate_trace::format::LeftOut;
use annotate_trace::pool::launcher::{
    FAILURE_EXTENSION, FIRST_PROCESS, LOCK_FILE, POOL_EXTENSION, VARIABLE,
};
use annotate_trace::pool::layout::counter;
use annotate_trace::pool::{PoolBytes, PoolError, PoolReader};
use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;

use crate::source::pools::{EventLog, PoolFile, PoolLog, ProcessLog, Spool, wall_clock};

const FOLDER_PREFIX: &str = "annotate-run-";
/// A pool is read this often, even if it has gained little.
const SLOWEST_READS: Duration = Duration::from_millis(250);
/// A pool is read as soon as it has used this share of its blocks: one in so many.
const SHARE_TO_READ: u64 = 32;

/// Dropping it removes the folder, and lets the processes run on without their pools.
pub(crate) struct Launcher {
    folder: TempDir,
    _lock: File,
    spool: Spool,
    open: Vec<OpenPool>,
    done: Vec<PoolLog>,
    problems: Vec<String>,
}

struct OpenPool {
    file: PoolFile,
    reader: PoolReader,
    log: EventLog,
    /// Its count of claimed blocks when it was last read, and that moment.
    last_read: (u64, Instant),
    /// When its process was last seen to have it, by that process's clock.
    seen_in_use: u64,
}

/// All that a launcher has read.
pub(crate) struct Recorded {
    /// The processes that had events.
    pub(crate) logs: Vec<ProcessLog>,
    /// Whether any process had the library, with events or without.
    pub(crate) has_met_library: bool,
    /// The processes that still had their pools.
    pub(crate) still_running: Vec<String>,
    /// The pools that could not be read, and why.
    pub(crate) problems: Vec<String>,
}

impl Launcher {
    pub(crate) fn new(pool_size: Option<u64>) -> Result<Self> {
        // On a disk, the kernel's writeback would stall the threads that record.
        let folder = make_folder(Path::new("/dev/shm"))
            .or_else(|_| make_folder(&std::path::absolute(env::temp_dir())?))
            .context("cannot make a folder in /dev/shm or in TMPDIR")?;
        let lock = make_lock(folder.path(), pool_size)
            .with_context(|| format!("cannot write in {}", folder.path().display()))?;
        Ok(Self {
            folder,
            _lock: lock,
            spool: Spool::default(),
            open: Vec::new(),
            done: Vec::new(),
            problems: Vec::new(),
        })
    }

    /// Makes the command, and all that it starts, record for this launcher.
    pub(crate) fn prepare(&self, command: &mut Command) {
        command.env(VARIABLE, self.folder.path());
    }

    /// Whether some process is still recording.
    pub(crate) fn has_open_pools(&self) -> bool {
        !self.open.is_empty()
    }

    /// Reads what is new. Returns whether it should be called again at once.
    pub(crate) fn drain(&mut self) -> bool {
        self.open_new_pools();
        self.drain_open_pools()
    }

    fn drain_open_pools(&mut self) -> bool {
        let mut is_busy = false;
        for mut pool in mem::take(&mut self.open) {
            let now = pool.now();
            if !pool.file.is_in_use() {
                let gone_by = pool.now();
                self.close(pool, Some(gone_by));
                continue;
            }
            pool.seen_in_use = now;
            match pool.drain_if_due() {
                Ok(was_filling) => {
                    is_busy |= was_filling;
                    self.open.push(pool);
                }
                Err(error) => self.give_up(pool, &error),
            }
        }
        is_busy
    }

    pub(crate) fn finish(mut self) -> Recorded {
        let mut running = Vec::new();
        loop {
            // Pools that had no descriptor get those that the others give up.
            let has_more = self.open_new_pools() && !self.open.is_empty();
            self.drain_open_pools();
            for pool in mem::take(&mut self.open) {
                running.push(pool.reader.process().identity.clone());
                self.close(pool, None);
            }
            if !has_more {
                break;
            }
        }
        let (mut logs, mut still_running) = (ProcessLog::grouped(self.done), Vec::new());
        for log in &mut logs {
            let process = log.process();
            if running.contains(&process.info.identity) {
                still_running.push(process.label());
                let what = "its events after the command ended";
                log.left_out.push([what, LeftOut::LAST_WORDS].concat());
            }
        }
        let has_met_library = !logs.is_empty();
        logs.retain(|log| !log.is_empty());
        let failure = note_on_failures(self.folder.path());
        match logs.first_mut() {
            Some(log) => log.left_out.extend(failure),
            None => self.problems.extend(failure),
        }
        Recorded {
            logs,
            has_met_library,
            still_running,
            problems: self.problems,
        }
    }

    /// Returns whether it ran out of descriptors.
    fn open_new_pools(&mut self) -> bool {
        let entries = match fs::read_dir(self.folder.path()) {
            Ok(entries) => entries.flatten(),
            Err(error) => return error.raw_os_error() == Some(libc::EMFILE),
        };
        let is_pool = |path: &Path| path.extension().is_some_and(|it| it == POOL_EXTENSION);
        for path in entries.map(|entry| entry.path()).filter(|it| is_pool(it)) {
            match OpenPool::new(&path, &self.spool) {
                Ok(pool) => self.open.push(pool),
                // It is opened once another has closed.
                Err(PoolError::Io(error)) if error.raw_os_error() == Some(libc::EMFILE) => {
                    return true;
                }
                Err(error) => self
                    .problems
                    .push(format!("a process is left out: {error}")),
            }
            let _ = fs::remove_file(path);
        }
        false
    }

    fn close(&mut self, mut pool: OpenPool, gone_by: Option<u64>) {
        match pool.reader.follow(&pool.file, &mut pool.log) {
            Ok(_) => self.done.push(PoolLog {
                gone_by,
                ..PoolLog::finish(pool.reader, pool.seen_in_use, pool.log)
            }),
            Err(error) => self.give_up(pool, &error),
        }
    }

    fn give_up(&mut self, pool: OpenPool, error: &PoolError) {
        let process = pool.reader.process();
        let (title, pid) = (&process.title, process.pid);
        self.problems.push(format!(
            "{title} {pid}: its later events are left out: {error}"
        ));
        self.done.push(PoolLog::finish(pool.reader, 0, pool.log));
    }
}

impl OpenPool {
    fn new(path: &Path, spool: &Spool) -> Result<Self, PoolError> {
        // A process makes its pool read-only, so that no shell's `>` truncates it.
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        let file = PoolFile(File::options().read(true).write(true).open(path)?);
        Ok(Self {
            reader: PoolReader::open(&file)?,
            file,
            log: EventLog::new(spool),
            last_read: (0, Instant::now()),
            seen_in_use: 0,
        })
    }

    /// Its process's monotonic clock.
    fn now(&self) -> u64 {
        self.reader.monotonic_at(wall_clock())
    }

    /// Returns whether the pool was filling up. A read costs much more than a look at its count, and
    /// there may be hundreds of quiet processes.
    fn drain_if_due(&mut self) -> Result<bool, PoolError> {
        let mut word = [0; 8];
        self.file.read_at(counter::SEQUENCE as u64 * 8, &mut word)?;
        let (claimed, (claimed_before, read_at)) = (u64::from_le_bytes(word), self.last_read);
        let blocks = self.reader.header().layout.blocks as u64;
        let is_filling = claimed.wrapping_sub(claimed_before) > blocks / SHARE_TO_READ;
        if is_filling || read_at.elapsed() >= SLOWEST_READS {
            self.last_read = (claimed, Instant::now());
            self.reader.follow(&self.file, &mut self.log)?;
            self.reader
                .free_blocks(|offset, bytes| self.file.0.write_all_at(bytes, offset))?;
        }
        Ok(is_filling)
    }
}

/// Tells of the processes that could not make their pools.
fn note_on_failures(folder: &Path) -> Option<String> {
    let paths = fs::read_dir(folder).ok()?.flatten().map(|it| it.path());
    let links = paths.filter(|it| it.extension().is_some_and(|it| it == FAILURE_EXTENSION));
    let texts = BTreeSet::from_iter(links.filter_map(|it| fs::read_link(it).ok()));
    let more = match texts.len().checked_sub(1)? {
        0 => String::new(),
        more => format!(" and of {more} more"),
    };
    let first = texts.first()?.display();
    Some(format!(
        "the events of {first}{more}{}",
        LeftOut::LAST_WORDS
    ))
}

fn make_folder(parent: &Path) -> io::Result<TempDir> {
    remove_abandoned_folders(parent);
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(FOLDER_PREFIX)
        .permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(parent)
}

/// The file gets its name only once it is locked, so that the folder never looks abandoned.
fn make_lock(folder: &Path, pool_size: Option<u64>) -> io::Result<File> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    flock(&file, FlockOperation::NonBlockingLockExclusive)?;
    if let Some(size) = pool_size {
        write!(file, "{size}B")?;
    }
    Ok(file.persist(folder.join(LOCK_FILE))?)
}

/// Removes what this user's launchers have left by being killed.
fn remove_abandoned_folders(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(FOLDER_PREFIX)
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
    let paths = Vec::from_iter(
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path()),
    );
    let is_ours = |path: &PathBuf| match path.extension() {
        Some(extension) => [POOL_EXTENSION, FAILURE_EXTENSION, "new"]
            .map(OsStr::new)
            .contains(&extension),
        None if path.ends_with(FIRST_PROCESS) => path.is_symlink(),
        None => path.ends_with(LOCK_FILE) && fs::metadata(path).is_ok_and(|it| it.len() < 32),
    };
    if paths.iter().all(is_ours) {
        for path in paths {
            let _ = fs::remove_file(path);
        }
        let _ = fs::remove_dir(folder);
    }
}
