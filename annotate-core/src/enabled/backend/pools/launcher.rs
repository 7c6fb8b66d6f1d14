//! The process's side of `annotate run`: a pool that the launcher reads, and that loses nothing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use annotate_trace::pool::launcher::PATIENCE;
use annotate_trace::pool::layout::{Layout, counter};

use super::blocks::Claim;
use super::launcher_folder::{CHECK_INTERVAL, LauncherFolder};
use super::memory::Memory;
use super::pool::{Pool, Role};
use super::registry;
use crate::enabled::config;
use crate::enabled::sys::fork::{self, PerProcess};
use crate::enabled::sys::os::FileId;
use crate::enabled::sys::{os, report};

const NAP: Duration = Duration::from_micros(500);
/// Threads that have room ask whether the launcher lives after this long without progress.
const SILENCE_NANOS: u64 = 2_000_000_000;
/// Under `ulimit -v`, no more than this share of it is unread: one in so many. A block may take four
/// times its size in addresses.
const SHARE_OF_ADDRESSES: u64 = 256;

static LINK: PerProcess<Link> = PerProcess::new();

/// What the process knows of its launcher.
struct Link {
    folder: LauncherFolder,
    /// Whether another process had the library before this one.
    is_later: bool,
    /// The folder that held the launcher's as the pool was made.
    place: Option<FileId>,
    max_unread_blocks: usize,
    /// The launcher's latest progress, and when it was first seen.
    progress: AtomicU64,
    progress_seen_at: AtomicU64,
    /// The progress at which a wait timed out. Nobody waits again until there is more.
    stuck_at: AtomicU64,
}

/// Makes a pool for the launcher, if there is one.
pub(super) fn open() {
    let Some(path) = &config::get().launcher else {
        return;
    };
    let (folder, path) = (LauncherFolder(path), path.display());
    match open_pool(folder) {
        Ok(()) => report::log(format_args!("ranges go to the launcher of {path}")),
        Err(_) if folder.is_abandoned() => {
            report::log(format_args!("the launcher of {path} has gone"));
        }
        Err(error) => {
            report::warn(format_args!(
                "the launcher gets no ranges from this process: {error}"
            ));
            folder.note_failure(&error);
        }
    }
}

fn open_pool(folder: LauncherFolder) -> io::Result<()> {
    let size = folder.pool_size()?;
    let size = size.min(os::address_space_limit() / SHARE_OF_ADDRESSES);
    let identity = || os::process_identity().unwrap_or_else(|| process::id().to_string());
    LINK.get_or_init(|_| Link {
        folder,
        is_later: fork::is_forked_child() || !folder.is_first(&identity()),
        place: folder.place(),
        max_unread_blocks: Layout::for_size(size).blocks,
        progress: AtomicU64::new(0),
        progress_seen_at: AtomicU64::new(os::monotonic_nanos()),
        stuck_at: AtomicU64::new(u64::MAX),
    });
    let is_inherited = !registry::hide_from_children();
    let layout = Layout::for_launcher(size, os::file_size_limit());
    let (memory, file) = Memory::growing(layout, is_inherited)?;
    let pool = Pool::for_this_process(Role::Launcher, memory);
    pool.prepare_for_launcher();
    folder.hand_over(&file)?;
    Ok(registry::open(pool).ok_or(io::ErrorKind::OutOfMemory)?)
}

impl Link {
    /// Returns whether the launcher has gone. One that was killed has left its folder behind.
    fn leave_if_gone(&self) -> bool {
        // After a `chroot` or a new mount, the launcher may live though its folder cannot be seen.
        if !self.folder.is_abandoned() || self.folder.place() != self.place {
            return false;
        }
        registry::close(Role::Launcher);
        self.folder.remove();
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
        if let Some(claim) = pool.claim_drained(link.max_unread_blocks) {
            return Some(claim);
        }
        let (mut waited, mut checked) = (Duration::ZERO, Duration::ZERO);
        while progress_in(pool) == progress && link.stuck_at.load(Ordering::Relaxed) != progress {
            let before = os::monotonic_nanos();
            thread::sleep(NAP);
            let nanos = (os::monotonic_nanos() - before).min(CHECK_INTERVAL.as_nanos() as u64);
            (pool.counter(counter::WAITED_NANOS)).fetch_add(nanos, Ordering::Relaxed);
            waited += Duration::from_nanos(nanos);
            if waited - checked >= CHECK_INTERVAL {
                checked = waited;
                if pool.is_closed() || link.leave_if_gone() {
                    return None;
                }
            }
            if waited >= PATIENCE {
                link.stuck_at.store(progress, Ordering::Relaxed);
            }
        }
    }
}
