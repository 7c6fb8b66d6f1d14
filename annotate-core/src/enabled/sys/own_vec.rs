//! A `Vec` and a `String` in the library's own memory.
//!
//! Neither aborts. What there is no memory for is not added, and the call returns `false`.

use std::fmt::{self, Debug};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};

use allocator_api2::vec::Vec;
use annotate_trace::fields::FieldBytes;

use super::own_memory::OwnMemory;

/// It hides the methods of `Vec` that abort if there is no memory.
#[derive(Debug)]
pub(crate) struct OwnVec<T>(Vec<T, OwnMemory>);

impl<T: Copy> OwnVec<T> {
    pub(crate) const fn new() -> Self {
        Self(Vec::new_in(OwnMemory))
    }

    /// Whether another item fits without an allocation.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.0.len() != self.0.capacity()
    }

    /// Makes room for so many more items.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, more: usize) -> bool {
        more <= self.0.capacity() - self.0.len() || self.grow(more)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) -> bool {
        self.0.try_reserve(more).is_ok()
    }

    /// Adds `item`, unless that would need an allocation.
    #[inline(always)]
    pub(crate) fn push_if_room(&mut self, item: T) -> bool {
        self.0.push_within_capacity(item).is_ok()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) -> bool {
        self.reserve(1) && self.push_if_room(item)
    }

    /// Adds all of the pieces, or none. `extend_from_slice` would test for room at each item.
    #[inline(always)]
    fn extend<const N: usize>(&mut self, pieces: [&[T]; N]) -> bool {
        let count = pieces.iter().map(|piece| piece.len()).sum();
        let has_room = self.reserve(count);
        if has_room {
            let length = self.0.len();
            let mut end = self.0.as_mut_ptr().wrapping_add(length);
            for piece in pieces {
                // SAFETY: there is room for all of the pieces, which cannot borrow from `self`.
                unsafe { end.copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
                end = end.wrapping_add(piece.len());
            }
            // SAFETY: so many more items have just been written.
            unsafe { self.0.set_len(length + count) };
        }
        has_room
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    #[inline(always)]
    pub(crate) fn truncate(&mut self, length: usize) {
        self.0.truncate(length);
    }

    pub(crate) fn remove(&mut self, at: usize) -> T {
        self.0.remove(at)
    }

    pub(crate) fn remove_range(&mut self, range: Range<usize>) {
        self.0.drain(range);
    }

    pub(crate) fn retain(&mut self, is_wanted: impl Fn(&T) -> bool) {
        self.0.retain(is_wanted);
    }
}

impl<T> Deref for OwnVec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for OwnVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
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
        copy.extend([self]);
        copy
    }
}

impl FieldBytes for OwnVec<u8> {
    const EMPTY: Self = Self::new();

    #[inline(always)]
    fn append<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        self.extend(pieces);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.0.clear();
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
        self.0.extend([text.as_bytes()])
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

        let (from, OwnVec(bytes)) = (text.as_bytes(), &mut self.0);
        let Some(to) = bytes.spare_capacity_mut().get_mut(..from.len()) else {
            return false;
        };
        match from.len() {
            8..=16 => copy_ends::<8>(from, to),
            4..8 => copy_ends::<4>(from, to),
            2..4 => copy_ends::<2>(from, to),
            1 => copy_ends::<1>(from, to),
            _ => return false,
        }
        // SAFETY: so many more bytes have just been written.
        unsafe { bytes.set_len(bytes.len() + from.len()) };
        true
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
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

/// Joins the pieces, and keeps them as [`keep`](super::own_memory::keep) does.
pub(crate) fn keep_text(pieces: &[&str]) -> &'static str {
    let mut text = OwnText::new();
    if !pieces.iter().all(|piece| text.push_str(piece)) {
        return String::from_iter(pieces.iter().copied()).leak();
    }
    let OwnText(OwnVec(bytes)) = text;
    // SAFETY: only whole strings were added.
    unsafe { str::from_utf8_unchecked(bytes.leak()) }
}

#[cfg(test)]
mod tests {
    use super::OwnText;

    #[test]
    fn a_short_text_is_copied_whole_or_not_at_all() {
        const LETTERS: &str = "abcdefghijklmnopq";
        let (mut ours, mut theirs) = (OwnText::new(), String::new());
        for length in (0..=LETTERS.len()).cycle().take(100) {
            let (piece, room) = (&LETTERS[..length], ours.0.0.capacity() - ours.len());
            let is_taken = ours.try_push_short(piece);
            assert_eq!(is_taken, (1..=room.min(16)).contains(&length));
            assert!(is_taken || ours.push_str(piece));
            theirs.push_str(piece);
            assert_eq!(*ours, *theirs);
        }
    }
}
