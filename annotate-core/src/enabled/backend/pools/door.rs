//! Taking back a watcher's right to write, before the memory that it writes to goes.
//!
//! A watcher writes in one system call, which ends at the first address that fails. The call raises a
//! *flag*, writes to the *door*, does its work and lowers the flag. So once the door is unmapped, a
//! call that has yet to begin changes nothing, however long ago its watcher looked. One that has
//! passed the door shows its flag, and no signal can stop it half way.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use annotate_trace::pool::attach::{FLAG_BYTES, LEASE, Word};

use super::descriptor;
use crate::enabled::sys::os;

/// Two pages. The flags are the end of the first, and the door is the start of the second.
struct Door {
    flag_page: NonNull<u8>,
    door_page: NonNull<u8>,
}

impl Door {
    /// Returns the address, or 0 if there is no memory.
    fn map() -> u64 {
        let pages = os::map_remote_pages(2 * os::page_bytes());
        pages.map_or(0, |it| it.as_ptr().expose_provenance() + os::page_bytes()) as u64
    }

    /// Takes the descriptor's door, if it has one, and leaves `next` there.
    fn replace(next: impl FnOnce() -> u64) -> Option<Self> {
        if descriptor::get(Word::Door) == 0 {
            return None;
        }
        let next = next();
        // If another thread has shut the last door meanwhile, the new one goes instead.
        let door = descriptor::replace_unless_zero(Word::Door, next).unwrap_or(next) as usize;
        let page_at = |address| NonNull::new(ptr::with_exposed_provenance_mut(address));
        Some(Self {
            door_page: page_at(door)?,
            flag_page: page_at(door - os::page_bytes())?,
        })
    }

    /// A watcher that is killed in its call leaves its flag raised, hence the `patience`.
    fn shut(self, patience: Duration) {
        const NAP: Duration = Duration::from_millis(1);

        // SAFETY: the page has left the descriptor, so only `self` has it.
        unsafe { os::retire_remote_pages(self.door_page, os::page_bytes()) };
        let began = os::monotonic_nanos();
        while u128::from(os::monotonic_nanos() - began) < patience.as_nanos() && self.has_flag() {
            thread::sleep(NAP);
        }
        // SAFETY: as above.
        unsafe { os::retire_remote_pages(self.flag_page, os::page_bytes()) };
    }

    fn has_flag(&self) -> bool {
        type Flags = [AtomicU64; FLAG_BYTES as usize / 8];
        let flags = self.door_page.cast::<Flags>().as_ptr().wrapping_sub(1);
        // SAFETY: they are in the first page, which is still mapped, and any bits are an `AtomicU64`.
        let flags = unsafe { &*flags };
        flags.iter().any(|eight| eight.load(Ordering::SeqCst) != 0)
    }
}

pub(crate) fn open_door() {
    descriptor::set(Word::Door, Door::map());
}

/// To be called before a module is unloaded, once its gates have left the list. No watcher writes
/// after this by what it had read before.
pub(crate) fn renew_door() {
    if let Some(old) = Door::replace(Door::map) {
        old.shut(LEASE);
    }
}

/// The same for the module that holds this copy of the library. No watcher writes after this.
pub(super) fn shut_door() {
    if let Some(last) = Door::replace(|| 0) {
        last.shut(LEASE);
    }
}

/// A forked child's flags are copies, and it may come to have the pid of a watcher's process.
pub(super) fn renew_door_in_child() {
    if let Some(parents) = Door::replace(Door::map) {
        parents.shut(Duration::ZERO);
    }
}
