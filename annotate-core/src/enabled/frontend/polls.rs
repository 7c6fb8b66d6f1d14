//! A push/pop range round each poll, inside one range for the whole: `polls` and `wrap!`.

use std::pin::Pin;
use std::task::{Context, Poll};

use annotate_trace::model::RangeId;

use super::guard::Guard;
use super::site::Site;
use crate::enabled::runtime::{Keys, StartEndRange};
use crate::enabled::sys::own_memory::OwnBox;

/// The ranges of one call of a function with `polls`.
#[derive(Debug)]
pub struct Polls {
    whole: StartEndRange,
    site: &'static Site,
    /// The keys are evaluated once, for the whole range.
    keys: Option<OwnBox<Keys>>,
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
        Polls {
            whole: self.start(),
            site: self,
            keys: None,
        }
    }

    #[inline]
    pub fn polls_with(&'static self, fill: impl FnOnce(&mut Keys)) -> Polls {
        let mut saved = None;
        let whole = self.start_with(|keys| {
            fill(keys);
            saved = keys.saved();
        });
        Polls {
            whole,
            site: self,
            keys: saved,
        }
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
        self.site.enter_poll(self.keys.as_deref(), &self.whole)
    }
}

impl LazyPolls {
    #[inline]
    fn new(site: &'static Site, keys: Option<OwnBox<Keys>>, stage: Stage) -> Self {
        let whole = StartEndRange::UNHEARD;
        let polls = Polls { whole, site, keys };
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
        let Polls { whole, site, keys } = &mut self.polls;
        *whole = match keys {
            Some(saved) => site.start_with(|keys| keys.repeat(saved)),
            None => site.start(),
        };
        self.stage = Stage::Started;
    }

    /// Ends the whole range. Later polls have none.
    #[inline]
    pub(crate) fn finish(&mut self) {
        self.polls.whole = StartEndRange::UNHEARD;
        self.stage = Stage::Finished;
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
        let _range = self.polls.enter();
        // SAFETY: `future` is never moved out, and `Polled` has no `Drop` or `Unpin` of its own.
        unsafe { self.map_unchecked_mut(|polled| &mut polled.future) }.poll(context)
    }
}
