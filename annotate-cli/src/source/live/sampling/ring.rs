//! The memory in which the kernel leaves perf's records for one core.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem, slice};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as sys;

use super::records;

/// A page of counters, and then the records.
pub(super) struct Ring {
    pub(super) event: File,
    memory: MmapRaw,
    size: usize,
}

impl Ring {
    pub(super) fn new(event: File, size: usize) -> io::Result<Self> {
        let mapped = MmapOptions::new()
            .len(rustix::param::page_size() + size)
            .map_raw(&event);
        // The kernel answers a lack of lockable memory with `EPERM`.
        let memory = mapped.map_err(|_| io::ErrorKind::OutOfMemory)?;
        Ok(Self {
            event,
            memory,
            size,
        })
    }

    /// How many bytes the kernel has written, and how many we have read.
    fn counters(&self) -> [&AtomicU64; 2] {
        let offsets = [
            mem::offset_of!(sys::perf_event_mmap_page, data_head),
            mem::offset_of!(sys::perf_event_mmap_page, data_tail),
        ];
        offsets.map(|offset| {
            // SAFETY: it is an aligned word of the first page, which is mapped for as long as `self` lives.
            unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().wrapping_add(offset).cast()) }
        })
    }

    /// Positions count all the bytes that were ever written.
    pub(super) fn unread(&self) -> Range<u64> {
        let [head, tail] = self.counters().map(|it| it.load(Ordering::Acquire));
        tail..head
    }

    pub(super) fn room(&self) -> usize {
        self.size.saturating_sub(self.unread().count())
    }

    /// An [unread](Self::unread) one, in place: most of a sample's room is never looked at. It is copied to
    /// `joined` only if it goes round the end.
    pub(super) fn record_at<'a>(&'a self, position: u64, joined: &'a mut Vec<u8>) -> &'a [u8] {
        let length = records::length(self.up_to_end(position, records::HEADER_BYTES));
        let first = self.up_to_end(position, length);
        if first.len() == length {
            return first;
        }
        let rest = self.up_to_end(position + first.len() as u64, length - first.len());
        *joined = [first, rest].concat();
        joined
    }

    /// So many unread bytes, or those of them that come before the ring's end.
    fn up_to_end(&self, position: u64, length: usize) -> &[u8] {
        let start = (position % self.size as u64) as usize;
        let first = (self.memory.as_ptr()).wrapping_add(self.memory.len() - self.size + start);
        // SAFETY: they lie in the mapping, and the kernel leaves them alone until `free_to`, which ends the borrow.
        unsafe { slice::from_raw_parts(first, length.min(self.size - start)) }
    }

    pub(super) fn free_to(&mut self, position: u64) {
        self.counters()[1].store(position, Ordering::Release);
    }
}
