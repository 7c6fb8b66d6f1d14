//! ROCTx under rocprofv3 or rocprof-sys, which can abort the process on an end that they cannot pair.
//!
//! Both miss a push or start that is made while they are paused, and their stack for a thread dies
//! among that thread's destructors. rocprof-sys also misses a pop while paused, and pairs a stop by
//! thread and order, not by id.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::Roctx;
use crate::backend::{Backend, Occurrence};
use crate::catalog::{DomainInfo, Label};
use crate::event::Number;
use crate::intern::leak;
use crate::local::Inside;

const PAUSED: usize = 1 << (usize::BITS - 1);

pub(super) struct SdkTool {
    roctx: &'static Roctx,
    is_rocprof_sys: bool,
    /// [`PAUSED`], and the number of threads that are in a call which must not be missed.
    callers: AtomicUsize,
}

thread_local! {
    /// First touched after the tool has made its stack, and so destroyed before that stack is.
    static LAST_CHANCE: LastChance = const { LastChance(Cell::new(None)) };
    static TOO_LATE: Cell<bool> = const { Cell::new(false) };
}

struct LastChance(Cell<Option<&'static Roctx>>);

impl Drop for LastChance {
    fn drop(&mut self) {
        let _inside = Inside::enter();
        TOO_LATE.set(true);
        if let Some(roctx) = self.0.get() {
            roctx.with_stack(|stack| stack.close_all(&roctx.api));
        }
    }
}

impl SdkTool {
    pub(super) fn over(roctx: &'static Roctx, is_rocprof_sys: bool) -> &'static Self {
        leak(Self {
            roctx,
            is_rocprof_sys,
            callers: AtomicUsize::new(0),
        })
    }

    /// Makes `calls` only if the tool will see them all.
    fn while_heard<R>(&self, calls: impl FnOnce() -> R) -> Option<R> {
        // The acquire pairs with a resume's release, and the release with a pause's acquire.
        let enter = |callers| (callers & PAUSED == 0).then_some(callers + 1);
        let heard = !TOO_LATE.get()
            && self
                .callers
                .fetch_update(Ordering::Acquire, Ordering::Relaxed, enter)
                .is_ok();
        heard.then(|| {
            let result = calls();
            self.callers.fetch_sub(1, Ordering::Release);
            result
        })
    }

    fn settle(&self) {
        let Self { roctx, .. } = self;
        let heard = self.while_heard(|| roctx.with_stack(|stack| stack.settle(&roctx.api)));
        if heard.is_none() && !self.is_rocprof_sys {
            roctx.with_stack(|stack| stack.settle_top(&roctx.api));
        }
    }
}

impl Backend for SdkTool {
    fn name_thread(&self, name: &str) {
        self.roctx.name_thread(name);
    }

    fn thread_ended(&self) {
        self.settle();
        self.roctx.thread_ended();
    }

    fn forked(&self) {
        self.callers.fetch_and(PAUSED, Ordering::Relaxed);
        self.roctx.forked();
    }

    fn push(&self, range: &Occurrence<'_>) -> bool {
        self.while_heard(|| {
            self.roctx.push(range);
            // A tool that began paused has yet to make its stack.
            if !self.roctx.awaits_first_resume.load(Ordering::Relaxed) {
                let _ = LAST_CHANCE.try_with(|last| last.0.set(Some(self.roctx)));
            }
        })
        .is_some()
    }

    fn pop(&self, domain: &'static DomainInfo) {
        self.roctx.with_stack(|stack| stack.end_newest(domain));
        self.settle();
    }

    /// Under rocprof-sys the ticket is the address of a dynamic name's copy, for the second mark.
    fn start(&self, range: &Occurrence<'_>) -> Option<u64> {
        if !self.is_rocprof_sys {
            return self.while_heard(|| self.roctx.start(range))?;
        }
        self.roctx
            .api
            .mark(range.label.domain, range.name, " (start)");
        let copy = || Box::into_raw(Box::new(range.name.to_owned())).expose_provenance() as u64;
        Some(range.label.name.map_or_else(copy, |_| 0))
    }

    fn end(&self, label: &'static Label, ticket: u64) {
        if !self.is_rocprof_sys {
            return self.roctx.end(label, ticket);
        }
        let mark = |name: &str| self.roctx.api.mark(label.domain, name, " (end)");
        match label.name {
            Some(name) => mark(name),
            // SAFETY: `start` made this ticket from a box, and each ticket is ended once.
            None => mark(&unsafe {
                Box::<String>::from_raw(ptr::with_exposed_provenance_mut(ticket as usize))
            }),
        }
    }

    fn mark(&self, mark: &Occurrence<'_>) {
        self.roctx.mark(mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        self.roctx.counter(label, value);
    }

    fn set_paused(&self, paused: bool) {
        if paused {
            self.callers.fetch_or(PAUSED, Ordering::Relaxed);
            while self.callers.load(Ordering::Acquire) != PAUSED {
                thread::yield_now();
            }
            self.roctx.set_paused(true);
        } else {
            self.roctx.set_paused(false);
            self.callers.fetch_and(!PAUSED, Ordering::Release);
            self.settle();
        }
    }
}
