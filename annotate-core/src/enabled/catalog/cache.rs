//! What backends make once for a domain, category or label, such as a tool's handle for its name.
//!
//! A forked child makes its own values, since a tool's handles mean something else there.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::thread;

use crate::enabled::sys::{fork, loader, report};

/// How many keys the vendors that are attached at one time can claim. A power of two.
const MAX_KEYS: usize = 8;

/// Set in a [`Cached::state`] while a thread is making the value.
const MAKING: u32 = 1 << 31;

/// A value of at most one word, made once in each process.
#[repr(C)] // Every `T` then gives the same layout, on which `Cache` relies.
pub(crate) struct Cached<T> {
    /// The fork generation in which the value was made, or 0.
    state: AtomicU32,
    word: UnsafeCell<MaybeUninit<u64>>,
    /// Invariant, as a cell must be.
    holds: PhantomData<UnsafeCell<T>>,
}

// SAFETY: only the thread that set `MAKING` writes the word, and the others copy it afterwards.
unsafe impl<T: Send + Sync> Sync for Cached<T> {}

// No reader ever sees half a value.
impl<T> RefUnwindSafe for Cached<T> {}

impl<T: Copy> Cached<T> {
    pub(crate) const fn new() -> Self {
        Self {
            state: AtomicU32::new(0),
            word: UnsafeCell::new(MaybeUninit::uninit()),
            holds: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<T> {
        // Pairs with the release in `make`.
        let is_made = self.state.load(Ordering::Acquire) == fork::generation();
        // SAFETY: `make` has written a `T`, and writes no other in this generation.
        is_made.then(|| unsafe { self.place().read() })
    }

    /// One thread at a time calls `make`, until it gives a value.
    #[inline]
    pub(crate) fn get_or_make(&self, make: impl FnOnce() -> Option<T>) -> Option<T> {
        let wait = |_: &dyn Fn() -> bool| {
            thread::yield_now();
            true
        };
        self.get().or_else(|| self.make(make, wait))
    }

    /// The same for a `make` that calls a tool, which may need the loader. So a library's
    /// constructor does not wait for another thread's `make` without end, and may get `None`.
    #[inline]
    pub(crate) fn get_or_ask_tool(&self, make: impl FnOnce() -> Option<T>) -> Option<T> {
        self.get()
            .or_else(|| self.make(make, loader::wait_for_tool))
    }

    #[cold]
    #[inline(never)]
    fn make(&self, make: impl FnOnce() -> Option<T>, wait: Wait) -> Option<T> {
        let generation = fork::generation();
        if !claim(&self.state, generation, wait) {
            return self.get();
        }
        let Some(value) = make() else {
            self.state.store(0, Ordering::Release);
            return None;
        };
        // SAFETY: while `MAKING` is set, no other thread touches the word.
        unsafe { self.place().write(value) };
        self.state.store(generation, Ordering::Release);
        Some(value)
    }

    #[inline]
    fn place(&self) -> *mut T {
        const { assert!(size_of::<T>() <= size_of::<u64>() && align_of::<T>() <= align_of::<u64>()) };
        self.word.get().cast()
    }
}

/// It is given a test of whether the other thread has finished, and returns `false` to give up.
type Wait = fn(&dyn Fn() -> bool) -> bool;

/// Sets [`MAKING`] in `state`. Returns `false` if the value is made, or `wait` has given up.
fn claim(state: &AtomicU32, generation: u32, wait: Wait) -> bool {
    let if_unmade = |state| (state & !MAKING != generation).then_some(generation | MAKING);
    while let Err(seen) = state.fetch_update(Ordering::Acquire, Ordering::Acquire, if_unmade) {
        let is_over = || state.load(Ordering::Relaxed) != generation | MAKING;
        if seen == generation || !wait(&is_over) {
            return false;
        }
    }
    true
}

/// A [`Cached`] value for each [`CacheKey`].
pub(crate) struct Cache([Cached<()>; MAX_KEYS]);

impl Cache {
    pub(super) const fn new() -> Self {
        Self([const { Cached::new() }; MAX_KEYS])
    }

    #[inline]
    pub(crate) fn at<T: Copy + Send + Sync>(&self, key: CacheKey<T>) -> &Cached<T> {
        // The remainder changes no index: it lets the compiler leave out its check.
        let entry = std::ptr::from_ref(&self.0[key.index % MAX_KEYS]).cast::<Cached<T>>();
        // SAFETY: the layout is the same, and no key of another type has this index.
        unsafe { &*entry }
    }
}

/// The right to keep a `T` in every [`Cache`].
#[derive(Clone, Copy)]
pub(crate) struct CacheKey<T> {
    index: usize,
    /// Invariant, so that the key cannot pass for one of another type.
    holds: PhantomData<fn(T) -> T>,
}

impl<T: 'static> CacheKey<T> {
    /// `None` when all are taken.
    pub(crate) fn claim() -> Option<Self> {
        static CLAIMED: AtomicUsize = AtomicUsize::new(0);
        let index = CLAIMED.fetch_add(1, Ordering::Relaxed);
        if index >= MAX_KEYS {
            report::warn(format_args!(
                "too many profilers are attached, and one is left out"
            ));
            return None;
        }
        Some(Self {
            index,
            holds: PhantomData,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Cache, CacheKey};

    #[test]
    fn each_key_keeps_its_own_value_once_one_is_made() {
        let (number, text) = (CacheKey::claim().unwrap(), CacheKey::claim().unwrap());
        let cache = Cache::new();
        assert_eq!(cache.at(number).get_or_make(|| None), None);
        assert_eq!(cache.at(number).get_or_make(|| Some(7_u16)), Some(7));
        assert_eq!(cache.at(number).get_or_make(|| Some(8)), Some(7));
        assert_eq!(cache.at(text).get(), None);
        assert_eq!(cache.at(text).get_or_make(|| Some(&"io")), Some(&"io"));
        assert_eq!(Cache::new().at(number).get(), None);
    }
}
