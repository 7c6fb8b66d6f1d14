//! The one queue through which every thread records fields for ranges that are already open.
//!
//! In the thread's own buffer, a field might be read only after the end of its range, which another
//! buffer holds. The writer empties this queue between taking a buffer's records and replaying
//! them, and so has every field that came before an end.

use std::mem;
use std::sync::{Condvar, Mutex};

use super::buffer::WORDS;
use super::watchdog;
use crate::enabled::backend::Record;
use crate::enabled::sys::fork::lock;

#[derive(Default)]
pub(super) struct LateFieldQueue {
    words: Mutex<Vec<u64>>,
    drained: Condvar,
}

impl LateFieldQueue {
    /// Returns `false` if the queue is full, or there is no memory.
    pub(super) fn try_append(&self, record: Record<'_>, ticks: u64) -> bool {
        append(&mut lock(&self.words), record, ticks).is_some()
    }

    /// Waits for room. Returns `false` if the writer is stuck.
    pub(super) fn append(&self, record: Record<'_>, ticks: u64) -> bool {
        watchdog::wait(&self.words, &self.drained, |words| {
            append(words, record, ticks)
        })
        .is_some()
    }

    /// For the writer: exchanges the records for `empty`, whose memory the queue then uses.
    pub(super) fn take(&self, empty: &mut Vec<u64>) {
        mem::swap(&mut *lock(&self.words), empty);
        if !empty.is_empty() {
            self.drained.notify_all();
        }
    }
}

fn append(words: &mut Vec<u64>, record: Record<'_>, ticks: u64) -> Option<()> {
    let count = record.word_count() as usize;
    (words.len() + count <= WORDS && words.try_reserve(count).is_ok())
        .then(|| record.encode(ticks, |word| words.push(word)))
}
