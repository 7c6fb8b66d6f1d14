//! The process's side of `annotate run`: a pool in the launcher's folder, which loses nothing.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{io, process, ptr, thread};

use annotate_trace::pool::launcher::{FAILURE_EXTENSION, FIRST_PROCESS, LOCK_FILE, POOL_EXTENSION};
use annotate_trace::pool::layout::{DEFAULT_SIZE, Layout, MIN_SIZE, counter};
use annotate_trace::quantity::parse_size;

use super::blocks::Claim;
use super::pool::{Memory, Pool, Role};
use super::registry;
use crate::enabled::config;
use crate::enabled::sys::fork::PerProcess;
use crate::enabled::sys::os::FileId;
use crate::enabled::sys::{os, report};

const NAP: Duration = Duration::from_micros(500);
/// How often a thread that waits asks whether the launcher lives. A nap counts for no more than
/// this, so that time spent stopped in a debugger or by job control does not use up the patience.
const CHECK_NANOS: u64 = 100_000_000;
/// Threads wait this long for a launcher that makes no progress.
const PATIENCE_NANOS: u64 = 10_000_000_000;
/// Threads that have room ask whether the launcher lives after this long without progress.
const SILENCE_NANOS: u64 = 2_000_000_000;

static LINK: PerProcess<Link> = PerProcess::new();

/// What the process knows of its launcher.
struct Link {
    lock_file: PathBuf,
    pool_file: PathBuf,
    /// Whether another process had the library before this one.
    is_later: bool,
    /// The folder that held the launcher's as the pool was made.
    place: Option<FileId>,
    /// The launcher's latest progress, and when it was first seen.
    progress: AtomicU64,
    progress_seen_at: AtomicU64,
    /// The progress at which a wait timed out. Nobody waits again until there is more.
    stuck_at: AtomicU64,
}

/// Makes a pool for the launcher, if there is one.
pub(super) fn open() {
    let Some(folder) = &config::get().launcher else {
        return;
    };
    let lock_file = folder.join(LOCK_FILE);
    if has_gone(&lock_file) {
        let folder = folder.display();
        return report::log(format_args!("the launcher of {folder} has gone"));
    }
    // It fails in every process but the first.
    let _ = symlink(process::id().to_string(), folder.join(FIRST_PROCESS));
    let first = fs::read_link(folder.join(FIRST_PROCESS));
    let is_later = first.is_ok_and(|first| first != Path::new(&process::id().to_string()));
    // The address tells this copy of the library from others, and the time from those before an `exec`.
    let (copy, now) = (ptr::from_ref(&LINK).addr(), os::monotonic_nanos());
    let name = format!("{}-{now}-{copy:x}.{POOL_EXTENSION}", process::id());
    let link = LINK.get_or_init(|_| Link {
        place: place_of(&lock_file),
        is_later,
        lock_file,
        pool_file: folder.join(name),
        progress: AtomicU64::new(0),
        progress_seen_at: AtomicU64::new(now),
        stuck_at: AtomicU64::new(u64::MAX),
    });
    let path = link.pool_file.display();
    match link.create_pool() {
        Ok(()) => report::log(format_args!("ranges go to the launcher, through {path}")),
        Err(_) if has_gone(&link.lock_file) => {}
        Err(error) => {
            report::warn(format_args!(
                "the launcher gets no ranges from this process: cannot make {path}: {error}"
            ));
            let who = format!("{} {}", os::process_name(), process::id());
            let note = format!("{who} (no pool: {})", error.kind());
            let _ = symlink(note, link.pool_file.with_extension(FAILURE_EXTENSION));
        }
    }
}

/// Any trouble other than a missing file leaves the question to the limit on waiting.
fn has_gone(lock_file: &Path) -> bool {
    match File::open(lock_file) {
        Ok(file) => os::try_lock_shared(&file),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// The folder that holds the launcher's.
fn place_of(lock_file: &Path) -> Option<FileId> {
    FileId::at(lock_file.parent()?.parent()?)
}

impl Link {
    fn create_pool(&self) -> io::Result<()> {
        let asked = parse_size(&fs::read_to_string(&self.lock_file)?);
        let mut size = asked.unwrap_or(DEFAULT_SIZE);
        let unready = self.pool_file.with_extension("new");
        let is_inherited = !registry::hide_from_children();
        let memory = loop {
            use io::ErrorKind::{FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull};
            let may_fit = |error: &io::Error| {
                [FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull].contains(&error.kind())
            };
            match Memory::in_file(&unready, Layout::for_size(size), is_inherited) {
                Err(error) if size > MIN_SIZE && may_fit(&error) => size /= 4,
                made => break made?,
            }
        };
        let pool = Pool::for_this_process(Role::Launcher, memory);
        fs::rename(&unready, &self.pool_file)?;
        Ok(registry::open(pool).ok_or(io::ErrorKind::OutOfMemory)?)
    }

    /// Returns whether the launcher has gone. One that was killed has left its folder behind.
    fn leave_if_gone(&self) -> bool {
        // After a `chroot` or a new mount, the launcher may live though its folder cannot be seen.
        if place_of(&self.lock_file) != self.place || !has_gone(&self.lock_file) {
            return false;
        }
        registry::close(Role::Launcher);
        let _ = fs::remove_file(&self.pool_file);
        let _ = fs::remove_file(self.lock_file.with_file_name(FIRST_PROCESS));
        let _ = fs::remove_file(&self.lock_file);
        let _ = self.lock_file.parent().map(fs::remove_dir);
        true
    }
}

/// To be called at exit.
pub(crate) fn leave_if_launcher_is_gone() {
    LINK.get().map(Link::leave_if_gone);
}

pub(super) fn is_later_process() -> bool {
    LINK.get().is_some_and(|link| link.is_later)
}

fn progress_in(pool: &Pool) -> u64 {
    // The launcher writes it after the blocks that it has freed.
    pool.counter(counter::PROGRESS).load(Ordering::Acquire)
}

pub(super) fn check(pool: &Pool, now: u64) {
    let (Some(link), progress) = (LINK.get(), progress_in(pool)) else {
        return;
    };
    let silence = now.saturating_sub(link.progress_seen_at.load(Ordering::Relaxed));
    let has_moved = link.progress.swap(progress, Ordering::Relaxed) != progress;
    if has_moved || silence > SILENCE_NANOS && !link.leave_if_gone() {
        link.progress_seen_at.store(now, Ordering::Relaxed);
    }
}

/// `None` if the launcher is stuck, or has gone.
pub(super) fn wait_for_block(pool: &Pool) -> Option<Claim> {
    let link = LINK.get()?;
    loop {
        let progress = progress_in(pool);
        if pool.is_closed() || link.stuck_at.load(Ordering::Relaxed) == progress {
            return None;
        }
        if let Some(claim) = pool.blocks.claim() {
            return Some(claim);
        }
        let (mut waited, mut checked) = (0, 0);
        while progress_in(pool) == progress && link.stuck_at.load(Ordering::Relaxed) != progress {
            let before = os::monotonic_nanos();
            thread::sleep(NAP);
            waited += (os::monotonic_nanos() - before).min(CHECK_NANOS);
            if waited - checked >= CHECK_NANOS {
                checked = waited;
                if pool.is_closed() || link.leave_if_gone() {
                    return None;
                }
            }
            if waited >= PATIENCE_NANOS {
                link.stuck_at.store(progress, Ordering::Relaxed);
            }
        }
    }
}
