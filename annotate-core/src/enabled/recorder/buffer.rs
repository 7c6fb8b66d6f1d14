//! One thread's records, until the writer takes them.

use std::collections::TryReserveError;
use std::sync::atomic::AtomicU64;
use std::sync::{Condvar, Mutex};

use super::ring::Ring;
use super::watchdog;
use crate::enabled::backend::Record;
use crate::enabled::sys::fork::lock;
use crate::enabled::sys::os::MappedWords;

/// 256 KiB: 8,192 ranges. A larger one would lose more at a crash.
pub(super) const WORDS: usize = 32 * 1024;

/// It gives each of its words to its argument.
type WriteWords<'a> = &'a mut dyn FnMut(&mut dyn FnMut(u64));

/// A buffer passes from a thread that ends to the next one, with whatever it still holds.
pub(super) struct Buffer {
    pub(super) ring: Ring<WORDS, MappedWords<WORDS>>,
    /// Small, and given to another buffer once this one is freed.
    pub(super) number: usize,
    /// The system's id of the thread that it was last lent to.
    pub(super) thread_id: AtomicU64,
    /// Records that may not be lost, and found the ring full and the writer stuck. They come after
    /// the ring's, so the ring is not written while there are any.
    backlog: Mutex<Vec<u64>>,
    drained: Condvar,
}

impl Buffer {
    /// `None` if there is no memory for it.
    pub(super) fn new(number: usize) -> Option<Self> {
        Some(Self {
            ring: Ring::new(MappedWords::new()?),
            number,
            thread_id: AtomicU64::new(0),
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

    /// Appends a record, where the caller knows that there is room.
    #[inline(always)]
    pub(super) fn append(&self, record: Record<'_>, ticks: u64) {
        let (put, mut head) = (self.ring.putter(), self.ring.head());
        record.encode(ticks, |word| {
            put(head, word);
            head += 1;
        });
        self.ring.publish(head);
    }

    /// The same for whatever words `write` gives, where speed does not count.
    pub(super) fn append_words(&self, write: WriteWords<'_>) {
        let (put, mut head) = (self.ring.putter(), self.ring.head());
        write(&mut |word| {
            put(head, word);
            head += 1;
        });
        self.ring.publish(head);
    }

    /// `write` gives at most `count` words.
    pub(super) fn add_to_backlog(
        &self,
        count: u64,
        write: WriteWords<'_>,
    ) -> Result<(), TryReserveError> {
        let mut backlog = lock(&self.backlog);
        backlog.try_reserve(count as usize)?;
        write(&mut |word| backlog.push(word));
        Ok(())
    }

    /// For the writer: moves the ring's records to `into`, which is empty, and returns the backlog's.
    pub(super) fn take(&self, into: &mut Vec<u64>) -> Vec<u64> {
        let backlog = {
            let mut backlog = lock(&self.backlog);
            self.ring.take(into);
            std::mem::take(&mut *backlog)
        };
        if !into.is_empty() || !backlog.is_empty() {
            self.drained.notify_one();
        }
        backlog
    }
}
