//! One thread's records, until the writer takes them.

use std::alloc::{self, Layout};
use std::sync::atomic::AtomicU64;
use std::sync::{Condvar, Mutex};

use annotate_trace::record::Record;

use super::ring::Ring;
use super::watchdog;
use crate::enabled::sys::fork::lock;

/// 256 KiB: 8,192 ranges. A larger one would lose more at a crash.
pub(super) const WORDS: usize = 32 * 1024;

/// A buffer passes from a thread that ends to the next one, with whatever it still holds.
pub(super) struct Buffer {
    pub(super) ring: Ring<WORDS>,
    /// Consecutive from 0.
    pub(super) number: usize,
    /// Records that may not be lost, and found the ring full and the writer stuck. They come after
    /// the ring's, so the ring is not written while there are any.
    backlog: Mutex<Vec<u64>>,
    drained: Condvar,
}

impl Buffer {
    /// `None` if there is no memory for it.
    pub(super) fn new(number: usize) -> Option<Self> {
        type Words = [AtomicU64; WORDS];
        // Asking for zeroes leaves the pages untouched until a thread has that much to say.
        // SAFETY: the layout is not empty.
        let words = unsafe { alloc::alloc_zeroed(Layout::new::<Words>()) }.cast::<Words>();
        // SAFETY: the memory is fresh from the global allocator, and zero is an `AtomicU64`.
        let words = (!words.is_null()).then(|| unsafe { Box::from_raw(words) })?;
        Some(Self {
            ring: Ring::new(words),
            number,
            backlog: Mutex::default(),
            drained: Condvar::new(),
        })
    }

    /// How many words may go in the ring now.
    pub(super) fn free_words(&self) -> u64 {
        self.free_words_behind(&lock(&self.backlog))
    }

    /// Waits until `count` words may go in the ring. Returns `false` if the writer is stuck.
    pub(super) fn wait_for_room(&self, count: u64) -> bool {
        let ready =
            |backlog: &mut Vec<u64>| (self.free_words_behind(backlog) >= count).then_some(());
        watchdog::wait(&self.backlog, &self.drained, ready).is_some()
    }

    fn free_words_behind(&self, backlog: &[u64]) -> u64 {
        if backlog.is_empty() {
            self.ring.room()
        } else {
            0
        }
    }

    /// Appends a record at the ring's `head`, where the caller knows that there is room.
    #[inline(always)]
    pub(super) fn append(&self, mut head: u64, record: Record<'_>, ticks: u64) {
        record.encode(ticks, |word| {
            self.ring.put(head, word);
            head += 1;
        });
        self.ring.publish(head);
    }

    pub(super) fn add_to_backlog(&self, record: Record<'_>, ticks: u64) {
        let mut backlog = lock(&self.backlog);
        record.encode(ticks, |word| backlog.push(word));
    }

    /// For the writer: moves every record to `into`, which is empty.
    pub(super) fn take(&self, into: &mut Vec<u64>) {
        let mut backlog = lock(&self.backlog);
        self.ring.take(into);
        into.extend(std::mem::take(&mut *backlog));
        drop(backlog);
        if !into.is_empty() {
            self.drained.notify_one();
        }
    }
}
