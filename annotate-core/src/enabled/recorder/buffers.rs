//! All the buffers of a process: lent to threads, kept for the next ones, and freed.

use std::sync::Arc;

use annotate_trace::list::{grown_to, reset};

use super::buffer::Buffer;

/// So many buffers of ended threads are kept, which spares short threads the making of one.
const MAX_UNUSED: usize = 16;

#[derive(Default)]
pub(super) struct Buffers {
    /// By number. A freed buffer leaves a gap, which the next one fills.
    all: Vec<Option<Arc<Buffer>>>,
    unused: Vec<Arc<Buffer>>,
}

impl Buffers {
    /// The buffer stays alive until it is taken back. `None` if there is no memory for one.
    pub(super) fn lend(&mut self) -> Option<Arc<Buffer>> {
        if let Some(buffer) = self.unused.pop() {
            return Some(buffer);
        }
        let number = self.all.iter().take_while(|it| it.is_some()).count();
        let buffer = Arc::new(Buffer::new(number)?);
        *grown_to(&mut self.all, number) = Some(Arc::clone(&buffer));
        Some(buffer)
    }

    pub(super) fn take_back(&mut self, number: usize) {
        self.unused.extend(self.all.get(number).cloned().flatten());
    }

    pub(super) fn is_any_lent(&self) -> bool {
        self.all.iter().flatten().nth(self.unused.len()).is_some()
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.unused.len() > MAX_UNUSED
    }

    pub(super) fn all(&self) -> Vec<Arc<Buffer>> {
        self.all.iter().flatten().cloned().collect()
    }

    /// The unused buffers that are not worth keeping. They are lent no more, so the caller can
    /// drain them for the last time, and then [`remove`](Self::remove) them.
    pub(super) fn take_surplus(&mut self) -> Vec<Arc<Buffer>> {
        self.unused.split_off(self.unused.len().min(MAX_UNUSED))
    }

    pub(super) fn remove(&mut self, buffer: &Buffer) {
        reset(&mut self.all, buffer.number);
    }
}
