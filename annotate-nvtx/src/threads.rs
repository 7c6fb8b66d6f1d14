//! Threads' names. A client may name any thread, but the runtime only the one that calls it, so a
//! name for another thread waits here for that thread's next event.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use annotate::__private::foreign::ProcessLocal;

/// Beyond this the oldest name is dropped, since its thread may never have an event.
const MAX_WAITING: usize = 4096;

/// Ids and names, oldest first.
static WAITING: ProcessLocal<VecDeque<(u32, String)>> = ProcessLocal::new();
/// How many names have been put there.
static GIVEN: AtomicU64 = AtomicU64::new(0);

pub(crate) fn set_name(thread: u32, name: &str) {
    if name.is_empty() {
        return;
    }
    WAITING.with(|waiting| {
        if waiting.len() == MAX_WAITING {
            waiting.pop_front();
        }
        waiting.push_back((thread, name.to_owned()));
        GIVEN.fetch_add(1, Ordering::Relaxed);
    });
    take_name();
}

/// Names this thread, if a name is waiting for it.
#[inline]
pub(crate) fn take_name() {
    thread_local! {
        static SEEN: Cell<u64> = const { Cell::new(0) };
    }

    let given = GIVEN.load(Ordering::Relaxed);
    if given != 0 && SEEN.replace(given) != given {
        look_for_name();
    }
}

#[cold]
fn look_for_name() {
    // SAFETY: it takes no argument and cannot fail. glibc has no wrapper for it before 2.30.
    let system_id = unsafe { libc::syscall(libc::SYS_gettid) };
    // SAFETY: it takes no argument and cannot fail.
    let posix_id = unsafe { libc::pthread_self() };
    // NVTX asks for the first, and many programs pass the second.
    let own_ids = [system_id as u32, posix_id as u32];
    let newest = WAITING.with(|waiting| {
        let newest = waiting
            .iter()
            .rfind(|(id, _)| own_ids.contains(id))
            .cloned();
        waiting.retain(|(id, _)| !own_ids.contains(id));
        newest
    });
    if let Some((_, name)) = newest.flatten() {
        annotate::name_thread(&name);
    }
}
