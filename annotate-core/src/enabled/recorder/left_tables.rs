//! The summaries that forked workers leave for an ancestor to print, since they may never print their own.
//!
//! A worker keeps its latest table in memory that it shares with the process that loaded the library,
//! and withdraws it if it exits normally.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::enabled::sys::{fork, os, report};
use crate::types::intern::{AtomicRef, leak};

/// 2 MiB, of which only what is used takes memory.
const WORDS: usize = 1 << 18;

/// Stands for the parent's pid in a place that has been given back.
const FREE: u64 = u32::MAX as u64;

static SHARED: AtomicRef<Shared> = AtomicRef::new();

struct Shared {
    /// How many workers have ranges, and no table here.
    missing: &'static AtomicU64,
    /// How many of the words have been handed out.
    taken: &'static AtomicU64,
    /// One [`Place`] after another.
    words: &'static [AtomicU64],
}

/// One worker's part of the memory.
#[derive(Clone, Copy)]
struct Place {
    /// The pid of the worker's parent, and above that the length of a half.
    header: &'static AtomicU64,
    /// Twice the table's length in bytes, plus the number of its half. 0 if there is none.
    current: &'static AtomicU64,
    /// They are written in turn, so that a kill leaves a whole table.
    halves: [&'static [AtomicU64]; 2],
}

impl Shared {
    fn place_at(&self, at: usize, half: usize) -> Option<Place> {
        let ([header, current], rest) = self.words.get(at..)?.split_first_chunk()?;
        Some(Place {
            header,
            current,
            halves: [rest.get(..half)?, rest.get(half..2 * half)?],
        })
    }

    fn new_place(&self, half: usize) -> Option<Place> {
        let header_for = |half: usize, parent| (half as u64) << 32 | parent;
        let parent = u64::from(os::parent_pid());
        let take = |place: &Place| {
            let [free, own] = [FREE, parent].map(|it| header_for(place.halves[0].len(), it));
            // Pairs with the release in `withdraw`.
            (place.header)
                .compare_exchange(free, own, Ordering::Acquire, Ordering::Relaxed)
                .is_ok()
        };
        if let Some(free) = self
            .places()
            .filter(|it| it.halves[0].len() >= half)
            .find(take)
        {
            return Some(free);
        }
        let header = header_for(half, parent);
        let at = self.taken.fetch_add(2 + 2 * half as u64, Ordering::Relaxed);
        let place = self.place_at(at.try_into().ok()?, half)?;
        place.header.store(header, Ordering::Relaxed);
        Some(place)
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let (mut next, taken) = (0, self.taken.load(Ordering::Relaxed) as usize);
        let half_at = |at: usize| (self.words[at].load(Ordering::Relaxed) >> 32) as usize;
        std::iter::from_fn(move || {
            // A worker that was killed as it took its place has left zeroes.
            let at = (next..taken.min(self.words.len())).find(|&at| half_at(at) > 0)?;
            next = at + 2 + 2 * half_at(at);
            self.place_at(at, half_at(at))
        })
    }
}

impl Place {
    fn write(self, text: &[u8]) {
        let half = (self.current.load(Ordering::Relaxed) + 1) % 2;
        for (word, bytes) in self.halves[half as usize].iter().zip(text.chunks(8)) {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            word.store(u64::from_le_bytes(padded), Ordering::Relaxed);
        }
        (self.current).store(2 * text.len() as u64 + half, Ordering::Release);
    }

    fn take(self) -> impl Iterator<Item = u8> {
        // Pairs with the release in `write`.
        let current = self.current.swap(0, Ordering::Acquire) as usize;
        let words = self.halves[current % 2].iter();
        let bytes = words.flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes());
        bytes.take(current / 2)
    }
}

/// To be called at load, for a summary that is written only at exit.
pub(super) fn prepare() {
    if let Some([missing, taken, words @ ..]) = os::words_shared_with_forks(WORDS) {
        let shared = Shared {
            missing,
            taken,
            words,
        };
        SHARED.replace(None, leak(shared));
    }
}

/// One worker's table.
#[derive(Default)]
pub(super) struct LeftTable {
    place: Option<Place>,
    is_counted_as_missing: bool,
}

impl LeftTable {
    /// Replaces the table. Without a `text`, or room for it, the worker is counted as missing.
    pub(super) fn leave(&mut self, text: Option<&[u8]>) {
        // A worker that was spawned has the memory only for its own children.
        let Some(shared) = SHARED.get().filter(|_| fork::is_forked_child()) else {
            static ALONE: report::Once = report::Once::new();
            return ALONE.warn(format_args!(
                "this worker has its summary only if it runs its exit handlers, as those of a pool seldom do: give ANNOTATE_SUMMARY a regular file"
            ));
        };
        if self.is_counted_as_missing {
            return;
        }
        let written = text.and_then(|text| {
            let words = text.len().div_ceil(8);
            let fitting = self.place.filter(|it| it.halves[0].len() >= words);
            let place = fitting.or_else(|| shared.new_place(2 * words))?;
            place.write(text);
            Some(place)
        });
        let is_same = |old: &Place| written.is_some_and(|it| std::ptr::eq(it.header, old.header));
        if !self.place.as_ref().is_some_and(is_same) {
            self.withdraw();
        }
        (self.place, self.is_counted_as_missing) = (written, written.is_none());
        (shared.missing).fetch_add(written.is_none().into(), Ordering::Relaxed);
    }

    /// For a worker that writes its own summary after all.
    pub(super) fn withdraw(&mut self) {
        let Self {
            place,
            is_counted_as_missing,
        } = std::mem::take(self);
        if let Some(place) = place {
            place.current.store(0, Ordering::Relaxed);
            place.header.fetch_or(FREE, Ordering::Release);
        }
        if let Some(shared) = SHARED.get().filter(|_| is_counted_as_missing) {
            let one_less = |count: u64| count.checked_sub(1);
            let _ = (shared.missing).fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less);
        }
    }
}

/// To be called at exit. Returns the tables of this process's children, or in the process that
/// loaded the library, of all its descendants.
pub(super) fn take_tables() -> String {
    let Some(shared) = SHARED.get() else {
        return String::new();
    };
    let is_first = !fork::is_forked_child();
    let is_child = |it: &Place| it.header.load(Ordering::Relaxed) as u32 == std::process::id();
    let mut tables = Vec::new();
    for place in shared.places().filter(|it| is_first || is_child(it)) {
        tables.extend(place.take());
    }
    if is_first && let missing @ 1.. = shared.missing.swap(0, Ordering::Relaxed) {
        report::warn(format_args!(
            "a summary is missing for each forked process that runs no exit handlers, and {missing} have yet to: give ANNOTATE_SUMMARY a regular file"
        ));
    }
    String::from_utf8_lossy(&tables).into_owned()
}
