//! All the buffers of a process: lent to threads, kept for the next ones, and freed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::buffer::Buffer;

/// So many buffers of ended threads are kept, which spares short threads the making of one.
const MAX_UNUSED: usize = 16;

#[derive(Default)]
pub(super) struct Buffers {
    /// By number.
    all: BTreeMap<usize, Arc<Buffer>>,
    unused: Vec<Arc<Buffer>>,
    /// The numbers of the buffers that were freed.
    freed: BTreeSet<usize>,
}

impl Buffers {
    /// The buffer stays alive until it is taken back. `None` if there is no memory for one.
    pub(super) fn lend(&mut self) -> Option<Arc<Buffer>> {
        if let Some(buffer) = self.unused.pop() {
            return Some(buffer);
        }
        let number = self.freed.first().copied().unwrap_or(self.all.len());
        let buffer = Arc::new(Buffer::new(number)?);
        self.freed.remove(&number);
        self.all.insert(number, Arc::clone(&buffer));
        Some(buffer)
    }

    pub(super) fn take_back(&mut self, number: usize) {
        self.unused.extend(self.all.get(&number).cloned());
    }

    pub(super) fn is_any_lent(&self) -> bool {
        self.unused.len() < self.all.len()
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.unused.len() > MAX_UNUSED
    }

    pub(super) fn all(&self) -> Vec<Arc<Buffer>> {
        self.all.values().cloned().collect()
    }

    /// The unused buffers that are not worth keeping. They are lent no more, so the caller can
    /// drain them for the last time, and then [`remove`](Self::remove) them.
    pub(super) fn take_surplus(&mut self) -> Vec<Arc<Buffer>> {
        self.unused.split_off(self.unused.len().min(MAX_UNUSED))
    }

    pub(super) fn remove(&mut self, buffer: &Buffer) {
        self.all.remove(&buffer.number);
        self.freed.insert(buffer.number);
    }
}
