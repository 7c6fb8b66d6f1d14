//! Bytes with a window that a reader can look through before it takes them.

use std::io::{self, Read};

const CHUNK: usize = 1 << 16;

pub(super) struct Input<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The bytes of `buffer` before this one have been taken.
    start: usize,
    /// The offset of `buffer` in the whole.
    buffer_offset: u64,
    is_at_end: bool,
}

impl<R: Read> Input<R> {
    /// `offset` is that of the reader's first byte in the whole.
    pub(super) fn new(reader: R, offset: u64) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            start: 0,
            buffer_offset: offset,
            is_at_end: false,
        }
    }

    /// The next bytes: at least `wanted`, unless they end before that.
    #[inline]
    pub(super) fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.start < wanted && !self.is_at_end {
            self.refill(wanted)?;
        }
        Ok(self.window())
    }

    #[cold]
    fn refill(&mut self, wanted: usize) -> io::Result<()> {
        self.buffer.drain(..self.start);
        self.buffer_offset += std::mem::take(&mut self.start) as u64;
        let more = (wanted - self.buffer.len()).max(CHUNK);
        self.buffer.reserve(more);
        let read = self
            .reader
            .by_ref()
            .take(more as u64)
            .read_to_end(&mut self.buffer)?;
        self.is_at_end = read < more;
        Ok(())
    }

    /// What [`peek`](Self::peek) gave, less what has been taken since.
    #[inline]
    pub(super) fn window(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    #[inline]
    pub(super) fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// The offset of the next byte.
    pub(super) fn offset(&self) -> u64 {
        self.buffer_offset + self.start as u64
    }
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.peek(1)?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
