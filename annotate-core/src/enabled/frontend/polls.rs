//! The `polls` key: a push/pop range round each poll, inside the async function's own range.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::site::Site;
use crate::enabled::runtime::{Keys, StartEndRange};

#[derive(Debug)]
pub struct Polls {
    _whole: StartEndRange,
    site: &'static Site,
    /// The keys are evaluated once, for the whole range.
    keys: Option<Box<Keys>>,
}

impl Site {
    #[inline]
    pub fn polls(&'static self) -> Polls {
        Polls {
            _whole: self.start(),
            site: self,
            keys: None,
        }
    }

    #[inline]
    pub fn polls_with(&'static self, fill: impl FnOnce(&mut Keys)) -> Polls {
        let mut saved = None;
        let whole = self.start_with(|keys| {
            fill(keys);
            saved = Some(Box::new(keys.clone()));
        });
        Polls {
            _whole: whole,
            site: self,
            keys: saved,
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
        let _range = self.polls.site.enter_poll(self.polls.keys.as_deref());
        // SAFETY: `future` is never moved out, and `Polled` has no `Drop` or `Unpin` of its own.
        unsafe { self.map_unchecked_mut(|polled| &mut polled.future) }.poll(context)
    }
}
