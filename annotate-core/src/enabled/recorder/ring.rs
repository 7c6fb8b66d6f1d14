//! A queue of words from one thread to one other, with no lock.
//!
//! The words are atomics, so a mistake here would garble a trace but could not be a data race.
//! `tests/suites/ring_model.rs` checks the orderings.

use std::ops::Deref;
use std::sync::atomic::Ordering;

use super::AtomicU64;

/// `N` is a power of two. Positions count words from the start, and never wrap in practice.
pub(super) struct Ring<const N: usize, Words> {
    /// The end of what the producer has published.
    head: OwnCacheLine,
    /// The end of what the consumer has taken.
    tail: OwnCacheLine,
    words: Words,
}

#[repr(align(128))]
struct OwnCacheLine(AtomicU64);

impl<const N: usize, Words: Deref<Target = [AtomicU64; N]>> Ring<N, Words> {
    pub(super) fn new(words: Words) -> Self {
        Self {
            head: OwnCacheLine(AtomicU64::new(0)),
            tail: OwnCacheLine(AtomicU64::new(0)),
            words,
        }
    }

    /// For the producer: where its next word goes.
    #[inline]
    pub(super) fn head(&self) -> u64 {
        self.head.0.load(Ordering::Relaxed)
    }

    /// For the producer: how many words it may append.
    pub(super) fn room(&self) -> u64 {
        // Pairs with the release in `take`: the consumer has read what we will overwrite.
        N as u64 - (self.head() - self.tail.0.load(Ordering::Acquire))
    }

    /// For the producer: puts a word at a position where it knows that there is room.
    #[inline(always)]
    pub(super) fn putter(&self) -> impl Fn(u64, u64) {
        let words: &[AtomicU64; N] = &self.words;
        move |position, word| words[position as usize % N].store(word, Ordering::Relaxed)
    }

    /// For the producer: hands over the words before `head`.
    #[inline(always)]
    pub(super) fn publish(&self, head: u64) {
        self.head.0.store(head, Ordering::Release);
    }

    /// For the consumer: moves all that is published to the end of `into`.
    pub(super) fn take(&self, into: &mut Vec<u64>) {
        let tail = self.tail.0.load(Ordering::Relaxed);
        // Pairs with the release in `publish`.
        let head = self.head.0.load(Ordering::Acquire);
        let (start, count) = (tail as usize % N, (head - tail) as usize);
        let before_wrap = count.min(N - start);
        for part in [start..start + before_wrap, 0..count - before_wrap] {
            into.extend(
                self.words[part]
                    .iter()
                    .map(|word| word.load(Ordering::Relaxed)),
            );
        }
        self.tail.0.store(head, Ordering::Release);
    }
}
