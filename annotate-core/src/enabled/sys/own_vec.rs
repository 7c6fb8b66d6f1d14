//! A `Vec` and a `String` in the library's own memory.
//!
//! Neither aborts. What there is no memory for is not added, and the call returns `false`.

use std::fmt::{self, Debug};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

use annotate_trace::fields::FieldBytes;

use super::own_memory;

pub(crate) struct OwnVec<T> {
    start: NonNull<T>,
    length: usize,
    capacity: usize,
}

// SAFETY: it owns its items, as a `Vec` would.
unsafe impl<T: Send> Send for OwnVec<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for OwnVec<T> {}

impl<T: Copy> OwnVec<T> {
    pub(crate) const fn new() -> Self {
        // Then the capacity tells the size of the allocation.
        const { assert!(size_of::<T>() > 0 && size_of::<T>() <= 32) };
        Self {
            start: NonNull::dangling(),
            length: 0,
            capacity: 0,
        }
    }

    /// Whether another item fits without an allocation.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.length != self.capacity
    }

    /// Makes room for so many more items.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, more: usize) -> bool {
        more <= self.capacity - self.length || self.grow(more).is_some()
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) -> Option<()> {
        let wanted = self.length.checked_add(more)?;
        let bytes = own_memory::rounded(wanted.checked_mul(size_of::<T>())?)?;
        let start = own_memory::allocate(bytes)?;
        // SAFETY: the new allocation is larger than the old.
        unsafe { self.start.copy_to_nonoverlapping(start, self.length) };
        let grown = Self {
            start,
            length: self.length,
            capacity: bytes / size_of::<T>(),
        };
        drop(std::mem::replace(self, grown));
        Some(())
    }

    /// Adds `item`, unless that would need an allocation.
    #[inline(always)]
    pub(crate) fn push_if_room(&mut self, item: T) -> bool {
        let (has_room, length) = (self.has_room(), self.length);
        if has_room {
            // SAFETY: the place is within the capacity.
            unsafe { self.start.as_ptr().wrapping_add(length).write(item) };
            self.length = length + 1;
        }
        has_room
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) -> bool {
        self.reserve(1) && self.push_if_room(item)
    }

    #[inline(always)]
    pub(crate) fn extend(&mut self, items: &[T]) -> bool {
        let has_room = self.reserve(items.len());
        if has_room {
            // SAFETY: there is room.
            unsafe { self.extend_unchecked(items) };
        }
        has_room
    }

    /// # Safety
    ///
    /// There must be room for the items.
    #[inline(always)]
    unsafe fn extend_unchecked(&mut self, items: &[T]) {
        let end = self.start.as_ptr().wrapping_add(self.length);
        // SAFETY: there is room, and `items` cannot borrow from `self`.
        unsafe { end.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.length += items.len();
    }

    /// The room after the last item.
    #[inline(always)]
    fn spare(&mut self) -> &mut [MaybeUninit<T>] {
        let end = self.start.as_ptr().wrapping_add(self.length);
        // SAFETY: it is within the capacity, and only `self` reaches it.
        unsafe { std::slice::from_raw_parts_mut(end.cast(), self.capacity - self.length) }
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }

    #[inline(always)]
    pub(crate) fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    pub(crate) fn remove(&mut self, at: usize) -> T {
        let item = self[at];
        self.remove_range(at..at + 1);
        item
    }

    #[inline]
    pub(crate) fn remove_range(&mut self, range: Range<usize>) {
        if range.end != self.length {
            self.copy_within(range.end.., range.start);
        }
        self.truncate(self.length - range.len());
    }

    pub(crate) fn retain(&mut self, is_wanted: impl Fn(&T) -> bool) {
        for at in (0..self.length).rev() {
            if !is_wanted(&self[at]) {
                self.remove(at);
            }
        }
    }
}

impl<T> Deref for OwnVec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: so many items have been written.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }
}

impl<T> DerefMut for OwnVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: so many items have been written, and only `self` reaches them.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}

impl<T> Drop for OwnVec<T> {
    #[inline]
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: `grow` allocated it. An item is at most half of the least size, so what the
            // capacity leaves over is rounded up again.
            unsafe { own_memory::free(self.start.cast(), self.capacity * size_of::<T>()) };
        }
    }
}

impl<T: Copy> Default for OwnVec<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Clone for OwnVec<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.extend(self);
        copy
    }
}

impl<T: Debug> Debug for OwnVec<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl FieldBytes for OwnVec<u8> {
    const EMPTY: Self = Self::new();

    #[inline(always)]
    fn append<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        if self.reserve(pieces.iter().map(|piece| piece.len()).sum()) {
            for piece in pieces {
                // SAFETY: there is room for all of them.
                unsafe { self.extend_unchecked(piece) };
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.truncate(0);
    }
}

#[derive(Clone, Default)]
pub(crate) struct OwnText(OwnVec<u8>);

impl OwnText {
    pub(crate) const fn new() -> Self {
        Self(OwnVec::new())
    }

    #[inline(always)]
    pub(crate) fn push_str(&mut self, text: &str) -> bool {
        self.0.extend(text.as_bytes())
    }

    /// Adds a text of 1 to 16 bytes, if there is room, without the call that a copy of any length takes.
    #[inline(always)]
    pub(crate) fn try_push_short(&mut self, text: &str) -> bool {
        /// Copies the first `N` bytes and the last, which between them are all.
        #[inline(always)]
        fn copy_ends<const N: usize>(from: &[u8], to: &mut [MaybeUninit<u8>]) {
            for at in [0, from.len() - N] {
                let end: [u8; N] = std::array::from_fn(|nth| from[at + nth]);
                to[at..at + N].copy_from_slice(&end.map(MaybeUninit::new));
            }
        }

        let from = text.as_bytes();
        let Some(to) = self.0.spare().get_mut(..from.len()) else {
            return false;
        };
        match from.len() {
            8..=16 => copy_ends::<8>(from, to),
            4..8 => copy_ends::<4>(from, to),
            2..4 => copy_ends::<2>(from, to),
            1 => copy_ends::<1>(from, to),
            _ => return false,
        }
        self.0.length += from.len();
        true
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.0.truncate(0);
    }
}

impl Deref for OwnText {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        // SAFETY: only whole strings are added.
        unsafe { str::from_utf8_unchecked(&self.0) }
    }
}

impl fmt::Write for OwnText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text).then_some(()).ok_or(fmt::Error)
    }
}

impl Debug for OwnText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

/// Joins the pieces, and keeps them as [`own_memory::keep`] does.
pub(crate) fn keep_text(pieces: &[&str]) -> &'static str {
    let mut text = OwnText::new();
    if !pieces.iter().all(|piece| text.push_str(piece)) {
        return pieces.concat().leak();
    }
    let kept = std::ptr::from_ref::<str>(&text);
    std::mem::forget(text);
    // SAFETY: the bytes are never freed or changed.
    unsafe { &*kept }
}

#[cfg(test)]
mod tests {
    use super::{OwnText, OwnVec};

    #[test]
    fn a_short_text_is_copied_whole_or_not_at_all() {
        const LETTERS: &str = "abcdefghijklmnopq";
        let (mut ours, mut theirs) = (OwnText::new(), String::new());
        for length in (0..=LETTERS.len()).cycle().take(100) {
            let (piece, room) = (&LETTERS[..length], ours.0.spare().len());
            let is_taken = ours.try_push_short(piece);
            assert_eq!(is_taken, (1..=room.min(16)).contains(&length));
            assert!(is_taken || ours.push_str(piece));
            theirs.push_str(piece);
            assert_eq!(*ours, *theirs);
        }
    }

    #[test]
    fn behaves_as_a_vec() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ours, mut theirs) = (OwnVec::new(), Vec::new());
        for _ in 0..20_000 {
            let item = [random.u64(..); 3];
            match random.u8(..8) {
                0 => assert_eq!(ours.pop(), theirs.pop()),
                1 if !theirs.is_empty() => {
                    let at = random.usize(..theirs.len());
                    assert_eq!(ours.remove(at), theirs.remove(at));
                }
                2 => {
                    ours.extend(&[item; 3]);
                    theirs.extend([item; 3]);
                }
                _ => {
                    ours.push(item);
                    theirs.push(item);
                }
            }
        }
        assert_eq!(*ours.clone(), *theirs);
    }
}
