//! Which pools the process has, and how a thread holds one. Nothing here locks or waits.

use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};

use super::pool::{Pool, Role};
use crate::enabled::sys::os;
use crate::enabled::sys::own_memory::{OwnBox, OwnMemory, keep, try_box};
use crate::types::intern::AtomicRef;

/// By role.
static ENTRIES: [Entry; 3] = [const { Entry::new() }; 3];
static VERSION: AtomicRef<AtomicU64> = AtomicRef::new();
static LAST_VERSION: AtomicU64 = AtomicU64::new(0);
static ON_CLOSE: AtomicRef<fn()> = AtomicRef::new();

struct Entry {
    /// It counts as one of the pool's holders.
    pool: AtomicPtr<Shared>,
    /// How many threads may have read the pointer, and are not yet counted as holders.
    arriving: AtomicUsize,
    /// Whether this is a forked child that is to make the pool at its first event.
    is_due: AtomicBool,
}

impl Entry {
    const fn new() -> Self {
        Self {
            pool: AtomicPtr::new(ptr::null_mut()),
            arriving: AtomicUsize::new(0),
            is_due: AtomicBool::new(false),
        }
    }

    fn of(role: Role) -> &'static Self {
        &ENTRIES[role as usize]
    }

    fn is_wanted(&self) -> bool {
        self.is_due.load(Ordering::SeqCst) || !self.pool.load(Ordering::SeqCst).is_null()
    }
}

struct Shared {
    pool: Pool,
    holders: AtomicUsize,
}

/// Keeps a pool's addresses from being used for anything else. The last holder unmaps it.
pub(super) struct HeldPool(NonNull<Shared>);

impl HeldPool {
    #[inline(always)]
    fn shared(&self) -> &Shared {
        // SAFETY: it is freed only by its last holder.
        unsafe { self.0.as_ref() }
    }
}

impl Deref for HeldPool {
    type Target = Pool;

    #[inline(always)]
    fn deref(&self) -> &Pool {
        &self.shared().pool
    }
}

impl Drop for HeldPool {
    fn drop(&mut self) {
        if self.shared().holders.fetch_sub(1, Ordering::AcqRel) == 1 {
            // SAFETY: `open` made it from a box, and nobody else holds it.
            drop(unsafe { OwnBox::from_raw_in(self.0.as_ptr(), OwnMemory) });
        }
    }
}

pub(super) fn hold(role: Role) -> Option<HeldPool> {
    let entry = Entry::of(role);
    entry.arriving.fetch_add(1, Ordering::SeqCst);
    let held = NonNull::new(entry.pool.load(Ordering::SeqCst)).map(HeldPool);
    if let Some(held) = &held {
        held.shared().holders.fetch_add(1, Ordering::Relaxed);
    }
    entry.arriving.fetch_sub(1, Ordering::Release);
    held
}

/// A word that changes whenever a pool opens or closes, and is then never 0.
///
/// It has a page of its own, which can be made to read 0 in a child that ran no fork handler.
pub(super) fn version() -> Option<&'static AtomicU64> {
    if VERSION.get().is_none() {
        let page = os::map_memory(size_of::<AtomicU64>())?.cast::<AtomicU64>();
        // SAFETY: the page is never unmapped, and zero is an `AtomicU64`.
        let version = unsafe { page.as_ref() };
        version.store(next_version(), Ordering::Relaxed);
        VERSION.replace(None, version);
    }
    VERSION.get()
}

fn next_version() -> u64 {
    LAST_VERSION.fetch_add(1, Ordering::Relaxed) + 1
}

fn note_change() {
    if let Some(version) = VERSION.get() {
        // Pairs with the acquire of each thread that then looks at the entries.
        version.swap(next_version(), Ordering::AcqRel);
    }
}

/// Whether a child of a bare `clone` will find no pools, and so needs no mapping of them.
#[cfg(target_os = "linux")]
pub(super) fn hide_from_children() -> bool {
    version().is_some_and(|word| os::wipe_in_children(NonNull::from(word).cast()))
}

/// Makes `pool` the one for its role, which has none. `None` if there is no memory.
pub(super) fn open(pool: Pool) -> Option<()> {
    version()?;
    let (entry, holders) = (Entry::of(pool.role), AtomicUsize::new(1));
    let shared = try_box(Shared { pool, holders }).ok()?;
    entry.pool.store(OwnBox::into_raw(shared), Ordering::SeqCst);
    note_change();
    Some(())
}

#[cfg(target_os = "linux")]
pub(super) fn close(role: Role) {
    let entry = Entry::of(role);
    let closed = NonNull::new(entry.pool.swap(ptr::null_mut(), Ordering::SeqCst));
    let Some(closed) = closed.map(HeldPool) else {
        return;
    };
    note_change();
    closed.close();
    // Rather than wait for such a thread, leave the pool's addresses taken for good.
    if entry.arriving.load(Ordering::SeqCst) != 0 {
        std::mem::forget(closed);
    }
    tell_of_close();
}

/// Has `notify` called when a pool has closed by itself, on whichever thread noticed.
pub(crate) fn on_close(notify: fn()) {
    ON_CLOSE.get_or_init(|| keep(notify));
}

fn tell_of_close() {
    if let Some(notify) = ON_CLOSE.get() {
        notify();
    }
}

/// Whether there is a pool, or one is due.
pub(crate) fn is_any_wanted() -> bool {
    ENTRIES.iter().any(Entry::is_wanted)
}

pub(super) fn is_due(role: Role) -> bool {
    Entry::of(role).is_due.load(Ordering::Acquire)
}

/// To be called when a pool that was due has been made, or could not be.
pub(super) fn settle(role: Role) {
    Entry::of(role).is_due.store(false, Ordering::SeqCst);
    if !is_any_wanted() {
        tell_of_close();
    }
}

/// In a forked child, the pools are the parent's. All but a watcher's become due.
pub(super) fn forget_pools_of_parent() {
    for role in Role::ALL {
        let entry = Entry::of(role);
        let is_due = role != Role::Watcher && entry.is_wanted();
        entry.is_due.store(is_due, Ordering::Relaxed);
        entry.arriving.store(0, Ordering::Relaxed);
        if let Some(shared) = NonNull::new(entry.pool.swap(ptr::null_mut(), Ordering::Relaxed)) {
            let never_dropped = std::mem::ManuallyDrop::new(HeldPool(shared));
            // SAFETY: the other threads are gone, and this one forgets its cursors.
            unsafe { never_dropped.unmap_in_child() };
        }
    }
    note_change();
}
