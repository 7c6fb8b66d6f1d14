//! Memory that never comes from the program's allocator, with no lock.
//!
//! A tool can attach at any annotated call, even one that the allocator makes under its own lock.
//! So whatever a range needs on its way into a pool comes from here.

use std::fmt::{self, Debug};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

use super::os;

/// The least size, and the alignment of all. Threads then share no cache line.
const LEAST_BYTES: usize = 64;
/// Sizes are powers of two. Those beyond this many go straight to the system, and back.
const KEPT_SIZES: usize = 10;
/// Smaller pieces are cut from a mapping of this size.
const CHUNK_BYTES: usize = 16 << 10;
const ADDRESS_BITS: u32 = 48;

/// By size.
static FREE: [FreeList; KEPT_SIZES] = [const { FreeList(AtomicU64::new(0)) }; KEPT_SIZES];

/// The first free piece, which holds the address of the next. The bits that an address leaves free
/// count the changes, so that a piece that has come and gone meanwhile fails an exchange.
#[repr(align(64))]
struct FreeList(AtomicU64);

impl FreeList {
    const SHIFT: u32 = u64::BITS - ADDRESS_BITS;
    const COUNT: u64 = ((LEAST_BYTES as u64) << Self::SHIFT) - 1;

    fn for_size(bytes: usize) -> Option<&'static Self> {
        FREE.get((bytes / LEAST_BYTES).ilog2() as usize)
    }

    fn first_in(head: u64) -> u64 {
        (head & !Self::COUNT) >> Self::SHIFT
    }

    fn after(head: u64, first: u64) -> u64 {
        first << Self::SHIFT & !Self::COUNT | head.wrapping_add(1) & Self::COUNT
    }

    /// The first word of a piece that is on a list, or was.
    fn link_in(piece: u64) -> Option<&'static AtomicU64> {
        // SAFETY: such a piece is aligned and is never unmapped. If another thread has taken it
        // meanwhile, the exchange fails, and what was read is not used.
        unsafe { ptr::with_exposed_provenance::<AtomicU64>(piece as usize).as_ref() }
    }

    fn take(&self) -> Option<NonNull<u8>> {
        let without_first = |head| {
            let next = Self::link_in(Self::first_in(head))?.load(Ordering::Relaxed);
            Some(Self::after(head, next))
        };
        // Pairs with the release in `add`.
        let head = self
            .0
            .fetch_update(Ordering::Acquire, Ordering::Acquire, without_first);
        let first = Self::first_in(head.ok()?);
        NonNull::new(ptr::with_exposed_provenance_mut(first as usize))
    }

    fn add(&self, piece: u64) {
        let with_piece = |head| {
            Self::link_in(piece)?.store(Self::first_in(head), Ordering::Relaxed);
            Some(Self::after(head, piece))
        };
        let _ = self
            .0
            .fetch_update(Ordering::Release, Ordering::Relaxed, with_piece);
    }

    #[cold]
    fn refill_and_take(&self, bytes: usize) -> Option<NonNull<u8>> {
        let chunk = os::map_memory(bytes.max(CHUNK_BYTES))?;
        let start = chunk.as_ptr().expose_provenance() as u64;
        // The system gives higher addresses only to those who ask for them.
        if (start + CHUNK_BYTES as u64) >> ADDRESS_BITS != 0 {
            return None;
        }
        for offset in (bytes..CHUNK_BYTES).step_by(bytes) {
            self.add(start + offset as u64);
        }
        Some(chunk)
    }
}

/// How many bytes [`allocate`] really gives for so many.
pub(super) fn rounded(bytes: usize) -> Option<usize> {
    bytes.max(LEAST_BYTES).checked_next_power_of_two()
}

/// Room for `T`s in so many bytes. `None` if the system has no memory.
pub(super) fn allocate<T>(bytes: usize) -> Option<NonNull<T>> {
    const { assert!(align_of::<T>() <= LEAST_BYTES) };
    let bytes = rounded(bytes)?;
    let piece = match FreeList::for_size(bytes) {
        Some(list) => list.take().or_else(|| list.refill_and_take(bytes)),
        None => os::map_memory(bytes),
    };
    piece.map(NonNull::cast)
}

/// # Safety
///
/// [`allocate`] gave `piece` for a size that is rounded as `bytes` is, and it is not used again.
#[inline(never)]
pub(super) unsafe fn free(piece: NonNull<u8>, bytes: usize) {
    let Some(bytes) = rounded(bytes) else { return };
    match FreeList::for_size(bytes) {
        Some(list) => list.add(piece.addr().get() as u64),
        // SAFETY: a piece of this size is a whole mapping.
        None => unsafe { os::unmap_memory(piece, bytes) },
    }
}

/// A `Box` in the library's own memory.
pub(crate) struct OwnBox<T>(NonNull<T>);

// SAFETY: it owns its value, as a `Box` would.
unsafe impl<T: Send> Send for OwnBox<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for OwnBox<T> {}

impl<T> OwnBox<T> {
    /// Gives the value back if there is no memory.
    pub(crate) fn new(value: T) -> Result<Self, T> {
        let Some(place) = allocate(size_of::<T>()) else {
            return Err(value);
        };
        // SAFETY: the place is new, aligned and large enough.
        unsafe { place.write(value) };
        Ok(Self(place))
    }

    /// Leaves the value where it is, until [`from_raw`](Self::from_raw) takes it back.
    pub(crate) fn into_raw(self) -> NonNull<T> {
        std::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// `value` is from [`into_raw`](Self::into_raw), and nothing else uses it any longer.
    pub(crate) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self(value)
    }
}

impl<T> Deref for OwnBox<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the value lives as long as `self`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for OwnBox<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value lives as long as `self`, which alone reaches it.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for OwnBox<T> {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        unsafe { self.0.drop_in_place() };
        // SAFETY: `new` allocated it with this size.
        unsafe { free(self.0.cast(), size_of::<T>()) };
    }
}

impl<T: Debug> Debug for OwnBox<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

/// Keeps `value` for good. Only if the system refuses memory does it ask the program's allocator.
pub(crate) fn keep<T>(value: T) -> &'static T {
    match OwnBox::new(value) {
        // SAFETY: the value is never freed.
        Ok(kept) => unsafe { kept.into_raw().as_ref() },
        Err(value) => Box::leak(Box::new(value)),
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::OwnBox;

    #[test]
    fn no_piece_has_two_owners() {
        thread::scope(|scope| {
            for owner in 0..4_u64 {
                scope.spawn(move || {
                    for round in 0..20_000 {
                        let held = [0, 1, 2].map(|nth| OwnBox::new([owner, round, nth]).unwrap());
                        for (nth, piece) in (0..).zip(held) {
                            assert_eq!(*piece, [owner, round, nth]);
                        }
                    }
                });
            }
        });
    }
}
