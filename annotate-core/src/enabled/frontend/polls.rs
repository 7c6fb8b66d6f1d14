//! A push/pop range round each poll, inside one range for the whole: `polls` and `wrap!`.

use std::pin::Pin;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};

use annotate_trace::model::RangeId;
use annotate_trace::usage::Outcome;

use super::guard::Guard;
use super::site::Site;
use crate::enabled::backend::copies::interface::FutureEnd;
use crate::enabled::runtime::{Keys, StartEndRange};
use crate::enabled::sys::own_memory::OwnBox;

/// The ranges of one call of a function with `polls`.
#[derive(Debug)]
pub struct Polls {
    whole: StartEndRange,
    site: &'static Site,
    /// The keys are evaluated once, for the whole range.
    keys: Option<OwnBox<Keys>>,
    /// How many polls have begun. Like the next, it is atomic only so that the future stays `Send`.
    count: AtomicU32,
    /// The number of the [`Outcome`] that it would have if it were dropped now.
    outcome: AtomicU8,
}

/// The ranges of one `wrap!`, whose whole range begins only with its first poll.
#[derive(Debug)]
pub struct LazyPolls {
    polls: Polls,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    NotStarted,
    Started,
    Finished,
}

impl Site {
    #[inline]
    pub fn polls(&'static self) -> Polls {
        Polls::new(self.start(), self, None)
    }

    #[inline]
    pub fn polls_with(&'static self, fill: impl FnOnce(&mut Keys)) -> Polls {
        let mut saved = None;
        let whole = self.start_with(|keys| {
            fill(keys);
            saved = keys.saved();
        });
        Polls::new(whole, self, saved)
    }

    #[inline]
    pub fn wrap(&'static self) -> LazyPolls {
        LazyPolls::new(self, None, Stage::NotStarted)
    }

    /// Keys that are unheard now cannot be evaluated later, so then there is no whole range.
    #[inline]
    pub fn wrap_with(&'static self, fill: impl FnOnce(&mut Keys)) -> LazyPolls {
        match self.save_keys(fill) {
            None => LazyPolls::new(self, None, Stage::Started),
            keys => LazyPolls::new(self, keys, Stage::NotStarted),
        }
    }
}

impl Polls {
    #[inline]
    fn new(whole: StartEndRange, site: &'static Site, keys: Option<OwnBox<Keys>>) -> Self {
        Self {
            whole,
            site,
            keys,
            count: AtomicU32::new(0),
            outcome: AtomicU8::new(Outcome::Cancelled as u8),
        }
    }

    #[inline]
    pub fn wrap<F: Future>(&self, future: F) -> Polled<'_, F> {
        Polled {
            polls: self,
            future,
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> RangeId {
        self.whole.id()
    }

    #[inline]
    fn enter(&self) -> Guard {
        (self.count).store(self.count.load(Relaxed).wrapping_add(1), Relaxed);
        // Only a panic keeps the poll from saying otherwise.
        self.expect(Outcome::Panicked);
        self.site.enter_poll(self.keys.as_deref(), &self.whole)
    }

    #[inline]
    fn expect(&self, outcome: Outcome) {
        self.outcome.store(outcome as u8, Relaxed);
    }

    #[inline]
    fn end(&mut self) {
        if self.whole.is_heard() {
            self.whole.end_slowly(Some(&FutureEnd {
                polls: *self.count.get_mut(),
                outcome: Outcome::numbered((*self.outcome.get_mut()).into()),
            }));
        }
    }
}

impl Drop for Polls {
    #[inline]
    fn drop(&mut self) {
        self.end();
    }
}

impl LazyPolls {
    #[inline]
    fn new(site: &'static Site, keys: Option<OwnBox<Keys>>, stage: Stage) -> Self {
        let polls = Polls::new(StartEndRange::UNHEARD, site, keys);
        Self { polls, stage }
    }

    /// Opens the range of one poll, and before the first the whole range.
    #[inline]
    pub(crate) fn enter(&mut self) -> Guard {
        match self.stage {
            Stage::NotStarted => self.start(),
            Stage::Started => {}
            Stage::Finished => return Guard::IDLE,
        }
        self.polls.enter()
    }

    #[inline]
    fn start(&mut self) {
        let Polls {
            whole, site, keys, ..
        } = &mut self.polls;
        *whole = match keys {
            Some(saved) => site.start_with(|keys| keys.repeat(saved)),
            None => site.start(),
        };
        self.stage = Stage::Started;
    }

    /// Follows each poll that returns. The one that `is_done` ends the whole range, and later ones have none.
    ///
    /// To drop an iterator or a stream before its end is no failure.
    #[inline]
    pub(crate) fn leave(&mut self, is_done: bool, is_future: bool) {
        self.polls.expect(outcome_if_dropped(is_done || !is_future));
        if is_done {
            self.polls.end();
            self.stage = Stage::Finished;
        }
    }
}

#[inline]
fn outcome_if_dropped(is_complete: bool) -> Outcome {
    if is_complete {
        Outcome::Completed
    } else {
        Outcome::Cancelled
    }
}

#[derive(Debug)]
pub struct Polled<'a, F> {
    polls: &'a Polls,
    future: F,
}

impl<F: Future> Future for Polled<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let polls = self.polls;
        let _range = polls.enter();
        // SAFETY: `future` is never moved out, and `Polled` has no `Drop` or `Unpin` of its own.
        let result = unsafe { self.map_unchecked_mut(|polled| &mut polled.future) }.poll(context);
        polls.expect(outcome_if_dropped(result.is_ready()));
        result
    }
}
