//! What `wrap!` gives.

use core::fmt;
use core::iter::FusedIterator;
use core::pin::Pin;
use core::task::{Context, Poll};

use crate::implementation::LazyPolls;

/// A future, an iterator or a stream with ranges round it, from [`wrap!`](crate::wrap).
#[must_use = "futures, iterators and streams do nothing until they are used"]
pub struct Wrapped<T> {
    /// First, so that it is dropped inside the whole range.
    inner: T,
    ranges: LazyPolls,
}

impl<T> Wrapped<T> {
    #[inline]
    pub(super) fn new(ranges: LazyPolls, inner: T) -> Self {
        Self { inner, ranges }
    }

    #[inline]
    fn project(self: Pin<&mut Self>) -> (Pin<&mut T>, &mut LazyPolls) {
        // SAFETY: `inner` is never moved out, and `Wrapped` has no `Drop` or `Unpin` of its own.
        let Self { inner, ranges } = unsafe { self.get_unchecked_mut() };
        // SAFETY: `self` is pinned, and so is `inner`, for the same reasons.
        (unsafe { Pin::new_unchecked(inner) }, ranges)
    }
}

/// Runs `poll` in a range, and ends the whole range after the result that `is_last`.
#[inline]
fn in_range<const IS_FUTURE: bool, R>(
    ranges: &mut LazyPolls,
    poll: impl FnOnce() -> R,
    is_last: fn(&R) -> bool,
) -> R {
    let result = {
        let _range = ranges.enter();
        poll()
    };
    ranges.leave(is_last(&result), IS_FUTURE);
    result
}

/// The same for the next item of an iterator.
#[inline]
fn next_in_range<T>(ranges: &mut LazyPolls, next: impl FnOnce() -> Option<T>) -> Option<T> {
    in_range::<false, _>(ranges, next, Option::is_none)
}

impl<T: Future> Future for Wrapped<T> {
    type Output = T::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T::Output> {
        let (inner, ranges) = self.project();
        in_range::<true, _>(ranges, || inner.poll(context), Poll::is_ready)
    }
}

impl<T: Iterator> Iterator for Wrapped<T> {
    type Item = T::Item;

    #[inline]
    fn next(&mut self) -> Option<T::Item> {
        next_in_range(&mut self.ranges, || self.inner.next())
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<T::Item> {
        next_in_range(&mut self.ranges, || self.inner.nth(n))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<T: DoubleEndedIterator> DoubleEndedIterator for Wrapped<T> {
    #[inline]
    fn next_back(&mut self) -> Option<T::Item> {
        next_in_range(&mut self.ranges, || self.inner.next_back())
    }

    #[inline]
    fn nth_back(&mut self, n: usize) -> Option<T::Item> {
        next_in_range(&mut self.ranges, || self.inner.nth_back(n))
    }
}

impl<T: ExactSizeIterator> ExactSizeIterator for Wrapped<T> {}

impl<T: FusedIterator> FusedIterator for Wrapped<T> {}

#[cfg(feature = "futures")]
impl<T: futures_core::Stream> futures_core::Stream for Wrapped<T> {
    type Item = T::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T::Item>> {
        let (inner, ranges) = self.project();
        let is_last = |item: &_| matches!(item, Poll::Ready(None));
        in_range::<false, _>(ranges, || inner.poll_next(context), is_last)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

#[cfg(feature = "futures")]
impl<T: futures_core::FusedStream> futures_core::FusedStream for Wrapped<T> {
    #[inline]
    fn is_terminated(&self) -> bool {
        self.inner.is_terminated()
    }
}

#[cfg(feature = "futures")]
impl<T: futures_core::FusedFuture> futures_core::FusedFuture for Wrapped<T> {
    #[inline]
    fn is_terminated(&self) -> bool {
        self.inner.is_terminated()
    }
}

impl<T: fmt::Debug> fmt::Debug for Wrapped<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Wrapped").field(&self.inner).finish()
    }
}
