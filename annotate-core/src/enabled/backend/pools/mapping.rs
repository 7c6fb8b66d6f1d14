//! Some words of a pool, and the addresses that they have.
//!
//! A launcher's pool is large, and even untouched addresses count: against `ulimit -v`, and for
//! `mlockall`, which also fills them in. So its mappings begin short. A longer *view* of the same words
//! is added when it is needed, and the shorter ones stay for the threads that use them.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::enabled::sys::os;

/// Each view is twice as long as the one before.
const LONGER_VIEWS: usize = 20;

pub(super) struct Mapping {
    first: NonNull<[AtomicU64]>,
    /// Each is null until it is needed.
    longer: [AtomicPtr<AtomicU64>; LONGER_VIEWS],
    /// No view is longer.
    max_words: usize,
}

impl Mapping {
    /// # Safety
    ///
    /// `start` is a whole mapping of so many words, which nothing else in this process uses.
    pub(super) unsafe fn whole(start: NonNull<u8>, words: usize) -> Self {
        Self {
            first: NonNull::slice_from_raw_parts(start.cast(), words),
            longer: [const { AtomicPtr::new(ptr::null_mut()) }; LONGER_VIEWS],
            max_words: words,
        }
    }

    /// The `words` of a file in memory, of which only about the first `at_first` get addresses now.
    #[cfg(target_os = "linux")]
    pub(super) fn growing(
        file: &std::fs::File,
        words: std::ops::Range<usize>,
        at_first: usize,
    ) -> std::io::Result<Self> {
        let map = |length: usize| {
            let start = os::map_sparsely(file, words.start as u64 * 8, length * 8)?;
            // SAFETY: the mapping is new, and this long.
            let mut mapping = unsafe { Self::whole(start, length) };
            mapping.max_words = words.len();
            Ok(mapping)
        };
        let short = map(at_first.min(words.len()))?;
        let Some(trial) = short.map_view(1) else {
            // As under Valgrind.
            return map(words.len());
        };
        // SAFETY: the view is new, and was never used.
        unsafe { unmap(trial) };
        Ok(short)
    }

    /// The words that have had addresses from the start.
    pub(super) fn first(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned and lasts as long as `self`, and any bits are an `AtomicU64`.
        unsafe { self.first.as_ref() }
    }

    /// So many words from `at` on. `None` if there are not that many, or they can get no addresses.
    pub(super) fn get(&self, at: usize, length: usize) -> Option<&[AtomicU64]> {
        let end = at.checked_add(length)?;
        if let Some(words) = self.first().get(at..end) {
            return Some(words);
        }
        let (place, words) = self.longer_views().find(|&(_, words)| words >= end)?;
        // Acquire and release, so that the view is used only after it has been mapped.
        if place.load(Ordering::Acquire).is_null() {
            let new = self.map_view(words)?;
            let (null, start) = (ptr::null_mut(), new.as_ptr().cast());
            let race = place.compare_exchange(null, start, Ordering::Release, Ordering::Relaxed);
            if race.is_err() {
                // SAFETY: no other thread has seen this view.
                unsafe { unmap(new) };
            }
        }
        // SAFETY: as in `first`.
        unsafe { view_at(place, words)?.as_ref() }.get(at..end)
    }

    /// The place of each, and its length.
    fn longer_views(&self) -> impl Iterator<Item = (&AtomicPtr<AtomicU64>, usize)> {
        let length = |nth| {
            self.first
                .len()
                .saturating_mul(2_usize << nth)
                .min(self.max_words)
        };
        self.longer.iter().zip((0..LONGER_VIEWS).map(length))
    }

    #[cfg(target_os = "linux")]
    fn map_view(&self, words: usize) -> Option<NonNull<[AtomicU64]>> {
        let _errno = os::KeptErrno::new();
        let first = NonNull::slice_from_raw_parts(self.first.cast(), self.first.len() * 8);
        // SAFETY: only a mapping from `growing`, which is shared, has words beyond its first view.
        let start = unsafe { os::map_again(first, words.checked_mul(8)?) }?;
        Some(NonNull::slice_from_raw_parts(start.cast(), words))
    }

    #[cfg(not(target_os = "linux"))]
    fn map_view(&self, _: usize) -> Option<NonNull<[AtomicU64]>> {
        None
    }

    fn views(&self) -> impl Iterator<Item = NonNull<[AtomicU64]>> {
        let longer = self.longer_views();
        let longer = longer.filter_map(|(place, words)| view_at(place, words));
        [self.first].into_iter().chain(longer)
    }

    /// Leaves it out of every child process, with its later views. Returns whether it could.
    #[cfg(target_os = "linux")]
    pub(super) fn keep_from_children(&self) -> bool {
        os::keep_from_children(self.first.cast(), self.first.len() * 8)
    }

    /// Frees the memory, and a file's lock. The addresses stay, and read as zeroes.
    #[cfg(target_os = "linux")]
    pub(super) fn discard(&self) {
        for view in self.views() {
            // SAFETY: the mapping is ours, and is reached only through atomics.
            unsafe { os::replace_with_zeroes(view.cast(), view.len() * 8) };
            if self.max_words > self.first.len() {
                // SAFETY: as above.
                unsafe { os::release_pages(view.cast(), view.len() * 8) };
            }
        }
    }

    /// # Safety
    ///
    /// It is not used again, nor dropped.
    pub(super) unsafe fn unmap(&self) {
        for view in self.views() {
            // SAFETY: the caller vouches for it.
            unsafe { unmap(view) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows it.
        unsafe { self.unmap() };
    }
}

fn view_at(place: &AtomicPtr<AtomicU64>, words: usize) -> Option<NonNull<[AtomicU64]>> {
    let start = NonNull::new(place.load(Ordering::Acquire))?;
    Some(NonNull::slice_from_raw_parts(start, words))
}

/// # Safety
///
/// It is a whole mapping, and is not used again.
unsafe fn unmap(view: NonNull<[AtomicU64]>) {
    // SAFETY: the caller vouches for it.
    unsafe { os::unmap_memory(view.cast(), view.len() * 8) };
}
