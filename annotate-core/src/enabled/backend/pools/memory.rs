//! A pool's memory. Whatever points into it is lent from here, and so cannot outlive it.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use annotate_trace::pool::layout::{Layout, PAGE_WORDS};

use super::mapping::Mapping;
use super::slots::Slots;
use crate::enabled::sys::os;

/// Zeroes, as many as its layout has words.
pub(super) struct Memory {
    /// From the pool's start. All before the labels is in its first view.
    front: Mapping,
    /// The blocks, unless `front` has those too.
    blocks: Option<Mapping>,
    /// Kept to spare each range the bounds' checks. It leaves only through [`slots`](Self::slots).
    slots: Slots<'static>,
    layout: Layout,
    /// Whether a forked child has it too.
    is_inherited: bool,
}

impl Memory {
    pub(super) fn private(layout: Layout) -> Option<Self> {
        let start = os::map_memory(layout.words().checked_mul(8)?)?;
        // SAFETY: the mapping is new, and of the layout's size.
        let all = unsafe { Mapping::whole(start, layout.words()) };
        Some(Self::new(all, None, layout))
    }

    /// Creates a file at `path`, which stays locked for as long as it is mapped.
    #[cfg(target_os = "linux")]
    pub(super) fn in_file(
        path: &std::path::Path,
        layout: Layout,
        is_inherited: bool,
    ) -> io::Result<Self> {
        let bytes = layout.words().checked_mul(8);
        let start = os::map_new_file(path, bytes.ok_or(io::ErrorKind::OutOfMemory)?)?;
        // SAFETY: the mapping is new, and of the layout's size.
        let all = unsafe { Mapping::whole(start, layout.words()) };
        Ok(Self::new(all, None, layout).inherited_only_if(is_inherited))
    }

    /// For a launcher, which is to get the file. That stays locked for as long as it is mapped.
    /// Labels and blocks take memory, and addresses, only as they are used.
    #[cfg(target_os = "linux")]
    pub(super) fn growing(layout: Layout, is_inherited: bool) -> io::Result<(Self, std::fs::File)> {
        let file = os::new_memory_file(layout.words() as u64 * 8)?;
        let (labels, blocks) = (layout.label(0), layout.block(0));
        let front = Mapping::growing(&file, 0..blocks, labels + PAGE_WORDS)?;
        let blocks = Mapping::growing(&file, blocks..layout.words(), 4 * PAGE_WORDS)?;
        let memory = Self::new(front, Some(blocks), layout);
        Ok((memory.inherited_only_if(is_inherited), file))
    }

    fn new(front: Mapping, blocks: Option<Mapping>, layout: Layout) -> Self {
        // SAFETY: the words stay mapped, where they are, for as long as `self` has `front`.
        let words = unsafe { NonNull::from(front.first()).as_ref() };
        Self {
            slots: Slots::in_pool(words, &layout),
            front,
            blocks,
            layout,
            is_inherited: true,
        }
    }

    #[cfg(target_os = "linux")]
    fn inherited_only_if(mut self, is_inherited: bool) -> Self {
        self.is_inherited = is_inherited || !self.front.keep_from_children();
        if let Some(blocks) = self.blocks.as_ref().filter(|_| !self.is_inherited) {
            blocks.keep_from_children();
        }
        self
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    /// The whole pool, or of a launcher's all before the labels.
    pub(super) fn words(&self) -> &[AtomicU64] {
        self.front.first()
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> Slots<'_> {
        self.slots
    }

    /// So many words in the table of labels. `None` if they can get no addresses.
    pub(super) fn label(&self, offset: usize, length: usize) -> Option<&[AtomicU64]> {
        self.front.get(self.layout.label(offset), length)
    }

    /// `None` if the block can get no addresses, which is never so once it has had them.
    pub(super) fn block(&self, block: usize) -> Option<&[AtomicU64]> {
        let length = self.layout.block_words;
        match &self.blocks {
            Some(blocks) => blocks.get(block * length, length),
            None => self.front.get(self.layout.block(block), length),
        }
    }

    /// Frees the memory, and a file's lock. The addresses stay, and read as zeroes.
    #[cfg(target_os = "linux")]
    pub(super) fn discard(&self) {
        self.mappings().for_each(Mapping::discard);
    }

    /// # Safety
    ///
    /// This is a forked child, in which the memory is never used or dropped.
    pub(super) unsafe fn unmap_in_child(&self) {
        for mapping in self.mappings().filter(|_| self.is_inherited) {
            // SAFETY: the caller vouches for it.
            unsafe { mapping.unmap() };
        }
    }

    fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        [&self.front].into_iter().chain(&self.blocks)
    }
}
