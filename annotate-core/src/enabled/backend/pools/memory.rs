//! A pool's mapping. Whatever points into it is lent from here, and so cannot outlive it.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use annotate_trace::pool::layout::Layout;

use super::slots::Slots;
use crate::enabled::sys::os;

/// A mapping of zeroes that is large enough for its layout.
pub(super) struct Memory {
    words: NonNull<[AtomicU64]>,
    /// Kept to spare each range the bounds' checks. It leaves only through [`slots`](Self::slots).
    slots: Slots<'static>,
    layout: Layout,
    /// Whether a forked child has it too.
    is_inherited: bool,
}

impl Memory {
    pub(super) fn private(layout: Layout) -> Option<Self> {
        let start = os::map_memory(Self::bytes_of(layout).ok()?)?;
        // SAFETY: the mapping is new, and of the layout's size.
        Some(unsafe { Self::new(start, layout, true) })
    }

    /// Creates a file at `path`, which stays locked for as long as it is mapped.
    #[cfg(target_os = "linux")]
    pub(super) fn in_file(
        path: &std::path::Path,
        layout: Layout,
        is_inherited: bool,
    ) -> io::Result<Self> {
        let bytes = Self::bytes_of(layout)?;
        let start = os::map_new_file(path, bytes)?;
        let is_inherited = is_inherited || !os::keep_from_children(start, bytes);
        // SAFETY: the mapping is new, and of the layout's size.
        Ok(unsafe { Self::new(start, layout, is_inherited) })
    }

    /// Also gives the file in memory that is mapped, for a launcher. It stays locked while it is mapped.
    #[cfg(target_os = "linux")]
    pub(super) fn shared(layout: Layout, is_inherited: bool) -> io::Result<(Self, std::fs::File)> {
        let bytes = Self::bytes_of(layout)?;
        let (start, file) = os::map_new_memory_file(bytes)?;
        let is_inherited = is_inherited || !os::keep_from_children(start, bytes);
        // SAFETY: the mapping is new, and of the layout's size.
        Ok((unsafe { Self::new(start, layout, is_inherited) }, file))
    }

    fn bytes_of(layout: Layout) -> io::Result<usize> {
        let bytes = layout.words().checked_mul(8);
        Ok(bytes.ok_or(io::ErrorKind::OutOfMemory)?)
    }

    /// # Safety
    ///
    /// `start` is a whole mapping of the layout's size, which nothing else in this process uses.
    unsafe fn new(start: NonNull<u8>, layout: Layout, is_inherited: bool) -> Self {
        let words = NonNull::slice_from_raw_parts(start.cast(), layout.words());
        Self {
            words,
            // SAFETY: as in `words`. The reference goes with `self`.
            slots: Slots::in_pool(unsafe { words.as_ref() }, &layout),
            layout,
            is_inherited,
        }
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned and lasts as long as `self`, and any bits are an `AtomicU64`.
        unsafe { self.words.as_ref() }
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> Slots<'_> {
        self.slots
    }

    /// Frees the memory, and a file's lock. The addresses stay, and read as zeroes.
    #[cfg(target_os = "linux")]
    pub(super) fn discard(&self) {
        // SAFETY: the mapping is ours, and is reached only through atomics.
        unsafe { os::replace_with_zeroes(self.words.cast(), self.bytes()) };
    }

    /// # Safety
    ///
    /// This is a forked child, in which the memory is never used or dropped.
    pub(super) unsafe fn unmap_in_child(&self) {
        if self.is_inherited {
            // SAFETY: the caller vouches for it.
            unsafe { os::unmap_memory(self.words.cast(), self.bytes()) };
        }
    }

    fn bytes(&self) -> usize {
        self.words.len() * 8
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows it.
        unsafe { os::unmap_memory(self.words.cast(), self.bytes()) };
    }
}
