//! `ANNOTATE_CAPTURE`: a capture that opens and closes at given calls of one range.
//!
//! Until its own first call of that range, a process *follows* the windows of others. It has no thread
//! to be told of a change, so its gates stay stale meanwhile, and each event looks at the board.

#[cfg_attr(target_os = "linux", path = "board.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_board.rs")]
mod board;
#[cfg(target_os = "linux")]
mod file;
mod stage;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use annotate_trace::steps::Steps;

use self::board::Board;
use self::stage::Stage;
use super::control::{self, ControlLock, Reach};
use crate::enabled::backend::copies::{self, interface::CaptureToken};
use crate::enabled::config;
use crate::enabled::runtime::reentry::ReentryGuard;
use crate::types::intern::{AtomicRef, leak};

/// The calls of the range so far, over all threads and over this copy's followers.
pub(crate) static WINDOW_CALLS: AtomicU64 = AtomicU64::new(0);
/// The [`Stage`] that those calls give.
static OWN_STAGE: AtomicU64 = AtomicU64::new(Stage::Waiting as u64);
/// Whether any of them was in this process, rather than before its `fork`.
static HAS_CALLED: AtomicBool = AtomicBool::new(false);

static BOARD: AtomicRef<Board> = AtomicRef::new();
/// The board's count of changes, when the process last followed it.
static FOLLOWED_CHANGES: AtomicU64 = AtomicU64::new(NEVER_FOLLOWED);
const NEVER_FOLLOWED: u64 = u64::MAX;

/// Whether the window's capture is open, and the parts of its [`CaptureToken`]. They are used only
/// under the [`ControlLock`].
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static OPENED_IN: AtomicU32 = AtomicU32::new(0);
static OPENED_BY: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn calls_of_window_range() -> u64 {
    // Pairs with the release in `count_window_call`, before which the capture has opened.
    let calls = copies::leader().map_or(&WINDOW_CALLS, |leader| leader.window_calls);
    calls.load(Ordering::Acquire)
}

/// Whether any process of the job has called the range.
pub(crate) fn has_job_called_window_range() -> bool {
    BOARD.get().is_some_and(|board| board.changes() > 0)
}

/// The window, if it still depends on calls of ranges with this name.
#[inline]
pub(super) fn awaiting(name: &str) -> Option<&'static Steps> {
    let window = config::get().window.as_ref()?;
    let last_that_matters = window.last.unwrap_or(window.first);
    (name == window.name && calls_of_window_range() <= last_that_matters).then_some(window)
}

/// Counts a call, before its range begins. The window's last call gets its end.
pub(super) fn count_call(window: &Steps) -> Option<WindowEnd> {
    let call = match copies::leader() {
        Some(leader) => (leader.count_window_call)(window.first),
        None => count_window_call(window.first),
    };
    (Some(call) == window.last).then(|| WindowEnd(()))
}

/// Returns the call's number, and opens the window if that is `first`.
pub(crate) extern "C" fn count_window_call(first: u64) -> u64 {
    // Pairs with the release in `go_by_own_calls`.
    if !HAS_CALLED.load(Ordering::Acquire) {
        go_by_own_calls(&ControlLock::lock_unprepared());
    }
    let count_unless_first = || {
        let next = |call: u64| (call != first).then(|| call.saturating_add(1));
        WINDOW_CALLS.fetch_update(Ordering::AcqRel, Ordering::Acquire, next)
    };
    // The count passes the first call only once the capture is open, so later calls wait here.
    count_unless_first().unwrap_or_else(|_| {
        let lock = ControlLock::lock();
        count_unless_first().unwrap_or_else(|first| {
            reach_stage(&lock, Stage::Open, Reach::RangesAndVendors);
            WINDOW_CALLS.store(first.saturating_add(1), Ordering::Release);
            first
        })
    })
}

pub(crate) extern "C" fn close_window() {
    let _reentry = ReentryGuard::enter();
    let lock = ControlLock::lock();
    // A child may have been forked inside the last call.
    go_by_own_calls(&lock);
    reach_stage(&lock, Stage::Over, Reach::RangesAndVendors);
    drop(lock);
    tell_backends_of_closed_window();
    copies::followers().for_each(|follower| (follower.window_closed)());
}

pub(crate) extern "C" fn tell_backends_of_closed_window() {
    let _reentry = ReentryGuard::enter();
    (control::attached().iter()).for_each(|(_, backend)| backend.window_closed());
}

/// Ends the following. A forked child goes on from its parent's count.
fn go_by_own_calls(lock: &ControlLock) {
    if !HAS_CALLED.load(Ordering::Relaxed) {
        control::set_follows_window(false);
        let stage = Stage::in_word(OWN_STAGE.load(Ordering::Relaxed));
        reach_stage(lock, stage, Reach::Ranges);
        HAS_CALLED.store(true, Ordering::Release);
    }
}

fn reach_stage(lock: &ControlLock, stage: Stage, reach: Reach) {
    OWN_STAGE.store(stage as u64, Ordering::Relaxed);
    set_open(lock, stage == Stage::Open, reach);
    if let Some(board) = BOARD.get() {
        board.publish(stage);
    }
}

fn set_open(lock: &ControlLock, is_open: bool, reach: Reach) {
    match (IS_OPEN.swap(is_open, Ordering::Relaxed), is_open) {
        (false, true) => {
            let capture = lock.open_capture(reach);
            OPENED_IN.store(capture.fork_generation, Ordering::Relaxed);
            OPENED_BY.store(capture.opened_by, Ordering::Relaxed);
        }
        (true, false) => {
            let capture = CaptureToken {
                fork_generation: OPENED_IN.load(Ordering::Relaxed),
                opened_by: OPENED_BY.load(Ordering::Relaxed),
            };
            lock.close_capture(capture, reach);
        }
        _ => {}
    }
}

/// To be called at load, if there is a window.
pub(crate) fn begin_following_window() {
    if copies::leader().is_none()
        && let Some(board) = Board::open()
    {
        BOARD.replace(None, leak(board));
    }
    follow_afresh();
}

pub(super) fn after_fork_in_child() {
    if let Some(board) = BOARD.get() {
        board.after_fork_in_child();
        HAS_CALLED.store(false, Ordering::Relaxed);
        FOLLOWED_CHANGES.store(NEVER_FOLLOWED, Ordering::Relaxed);
    }
    follow_afresh();
}

fn follow_afresh() {
    if BOARD.get().is_some() || copies::leader().is_some() && config::get().window.is_some() {
        control::set_follows_window(true);
    }
}

/// To be called at exit.
pub(crate) fn leave_window_board() {
    BOARD.get().map(Board::at_exit);
}

/// Brings the process to the stage of the window that it follows.
#[cold]
#[inline(never)]
pub(super) fn follow() {
    let goes_on = match copies::leader() {
        Some(leader) => (leader.follow_window)(),
        None => follow_window(),
    };
    if !goes_on {
        control::set_follows_window(false);
    }
}

/// Returns whether that stage may yet change. No vendor is told: a worker must not start or stop the
/// profiler of its rank.
pub(crate) extern "C" fn follow_window() -> bool {
    // Pairs with the release below.
    let is_behind = |board: &&Board| board.changes() != FOLLOWED_CHANGES.load(Ordering::Acquire);
    if control::follows_window()
        && let Some(board) = BOARD.get().filter(is_behind)
    {
        let lock = ControlLock::lock_unprepared();
        if control::follows_window() {
            let (changes, stage) = (board.changes(), board.stage_to_follow());
            set_open(&lock, stage == Stage::Open, Reach::Ranges);
            FOLLOWED_CHANGES.store(changes, Ordering::Release);
            if stage == Stage::Over {
                control::set_follows_window(false);
            }
        }
    }
    control::follows_window()
}

/// Closes the window when it is dropped.
pub(super) struct WindowEnd(());

impl WindowEnd {
    /// Leaves the window open. A flag in the range's stack entry stands for this value instead.
    pub(super) fn move_to_stack(self) {
        std::mem::forget(self);
    }

    /// The value that such a flag stood for.
    pub(super) fn from_stack() -> Self {
        Self(())
    }
}

impl Drop for WindowEnd {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        let _reentry = ReentryGuard::enter();
        copies::leader().map_or_else(|| close_window(), |leader| (leader.close_window)());
    }
}
