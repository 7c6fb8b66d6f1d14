//! The process's side of attaching: answering a watcher's request, and ending its attachment.
//!
//! This runs inside any annotated call, so it takes no lock and calls no allocator. Nor does it open
//! a file, which a sandbox may forbid.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use annotate_trace::pool::attach::{Availability, LEASE, Refusal, Request, Word};
use annotate_trace::pool::layout::Layout;

use super::descriptor::{get, set};
use super::memory::Memory;
use super::pool::{Pool, Role};
use super::{door, registry};
use crate::enabled::backend::records::{clock, process_info};
use crate::enabled::sys::os;

/// Pages that are never written cost nothing, so a watcher's pool has room for 80,000 labels or so.
const LABEL_WORDS: usize = 1 << 20;

/// Whether a thread is in [`try_exclusively`], in which alone the others here change.
static IS_TURN_TAKEN: AtomicBool = AtomicBool::new(false);
static LAST_ANSWERED: AtomicU64 = AtomicU64::new(0);
/// The owner's latest heartbeat, and when it was first seen.
static HEARTBEAT: AtomicU64 = AtomicU64::new(0);
static HEARTBEAT_SEEN_AT: AtomicU64 = AtomicU64::new(0);

/// Does nothing if another thread has the turn: a watcher rings again, and a lease is checked again.
fn try_exclusively(work: impl FnOnce()) {
    if !IS_TURN_TAKEN.swap(true, Ordering::Acquire) {
        work();
        IS_TURN_TAKEN.store(false, Ordering::Release);
    }
}

/// To be called when the doorbell has rung.
pub(crate) fn answer_watcher() {
    let _errno = os::KeptErrno::new();
    try_exclusively(|| {
        let now = os::monotonic_nanos();
        end_if_over(now);
        let request = get(Word::Request);
        let settled = [get(Word::Owner), get(Word::Leave), 0];
        if get(Word::Availability) != Availability::Ready as u64
            || settled.contains(&request)
            || LAST_ANSWERED.swap(request, Ordering::Relaxed) == request
        {
            return;
        }
        if let Err(refusal) = serve(Request(request), now) {
            set(Word::Refusal, refusal as u64);
            set(Word::Refused, request);
        }
    });
}

fn serve(request: Request, now: u64) -> Result<(), Refusal> {
    if get(Word::Owner) != 0 {
        return Err(Refusal::Busy);
    }
    let layout = Layout {
        label_words: LABEL_WORDS,
        ..Layout::for_size(request.size())
    };
    let memory = Memory::private(layout).ok_or(Refusal::NoMemory)?;
    clock::choose_as_told(request.trusts_counter());
    let pool = Pool::new(
        Role::Watcher,
        memory,
        request.0,
        process_info::without_texts(),
    );
    let address = pool.address();
    registry::open(pool).ok_or(Refusal::NoMemory)?;
    HEARTBEAT_SEEN_AT.store(now, Ordering::Relaxed);
    set(Word::WatcherPool, address);
    set(Word::Owner, request.0);
    Ok(())
}

pub(super) fn check_lease(now: u64) {
    try_exclusively(|| end_if_over(now));
}

/// It judges whoever is the owner now, so a thread that is late cannot end the next attachment.
fn end_if_over(now: u64) {
    let (owner, heartbeat) = (Request(get(Word::Owner)), get(Word::Heartbeat));
    if owner.has_sent(heartbeat) && HEARTBEAT.swap(heartbeat, Ordering::Relaxed) != heartbeat {
        // The process may have been stopped since `now`.
        HEARTBEAT_SEEN_AT.store(os::monotonic_nanos(), Ordering::Relaxed);
    }
    let silence = now.saturating_sub(HEARTBEAT_SEEN_AT.load(Ordering::Relaxed));
    if owner.0 != 0 && (get(Word::Leave) == owner.0 || u128::from(silence) > LEASE.as_nanos()) {
        end_attachment();
    }
}

pub(crate) fn end_attachment() {
    set(Word::WatcherPool, 0);
    registry::close(Role::Watcher);
    set(Word::Owner, 0);
}

/// To be called at exit, and before the library is unloaded. Returns whether a watcher has come.
pub(crate) fn refuse_further_watchers() -> bool {
    set(Word::Availability, Availability::Gone as u64);
    door::shut_door();
    get(Word::Request) != 0
}

/// In a forked child, the watcher is the parent's.
pub(super) fn forget_watcher_of_parent() {
    door::renew_door_in_child();
    for word in [Word::WatcherPool, Word::Owner, Word::Request] {
        set(word, 0);
    }
    IS_TURN_TAKEN.store(false, Ordering::Relaxed);
}
