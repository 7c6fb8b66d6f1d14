//! ROCTx under rocprofv3 or rocprof-sys, which can abort the process on an end that they cannot pair.
//!
//! A paused tool misses a push or start, and before ROCm 7 a pop too. Its stack for a thread dies among
//! that thread's destructors.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::Roctx;
use crate::enabled::backend::support::unheard::RUN_UNHEARD;
use crate::enabled::backend::{Backend, BackendEvent};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::report;
use crate::types::intern::leak;
use annotate_trace::model::Number;

const PAUSED: usize = 1 << (usize::BITS - 1);

pub(super) struct SdkTool {
    roctx: &'static Roctx,
    hears_pops_in_a_pause: bool,
    /// [`PAUSED`], and the number of threads that are in a call which must not be missed.
    callers: AtomicUsize,
}

thread_local! {
    /// First touched after the tool has made its stack, and so destroyed before that stack is.
    static CLOSE_AT_THREAD_EXIT: CloseAtThreadExit = const { CloseAtThreadExit(Cell::new(None)) };
    static TOOL_STACK_IS_GONE: Cell<bool> = const { Cell::new(false) };
}

struct CloseAtThreadExit(Cell<Option<&'static Roctx>>);

impl Drop for CloseAtThreadExit {
    fn drop(&mut self) {
        TOOL_STACK_IS_GONE.set(true);
        if let Some((roctx, unheard)) = self.0.get().zip(RUN_UNHEARD.get()) {
            unheard(&|| roctx.with_stack(|stack| stack.close_all(&roctx.api)));
        }
    }
}

impl SdkTool {
    pub(super) fn over(roctx: &'static Roctx, hears_pops_in_a_pause: bool) -> &'static Self {
        leak(Self {
            roctx,
            hears_pops_in_a_pause,
            callers: AtomicUsize::new(0),
        })
    }

    /// Makes `calls` only if the tool will see them all.
    fn while_heard<R>(&self, calls: impl FnOnce() -> R) -> Option<R> {
        // The acquire pairs with a resume's release, and the release with a pause's acquire.
        let enter = |callers| (callers & PAUSED == 0).then_some(callers + 1);
        let heard = !TOOL_STACK_IS_GONE.get()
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

    /// Lets no further call in, and waits for those that have begun. `false` if one takes too long:
    /// a thread's first push needs the loader, which a constructor may hold while it waits to pause.
    fn stop_calls(&self) -> bool {
        const PATIENCE: Duration = Duration::from_secs(3);
        static BUSY: report::Once = report::Once::new();

        self.callers.fetch_or(PAUSED, Ordering::Relaxed);
        let began = Instant::now();
        while self.callers.load(Ordering::Acquire) != PAUSED {
            if began.elapsed() > PATIENCE {
                self.callers.fetch_and(!PAUSED, Ordering::Release);
                BUSY.warn(format_args!(
                    "roctx: a pause stops only the ranges: the profiler is busy on another thread, \
                     where it may be waiting for a library's constructor"
                ));
                return false;
            }
            thread::yield_now();
        }
        true
    }

    fn settle(&self) {
        let Self { roctx, .. } = self;
        let heard = self.while_heard(|| roctx.with_stack(|stack| stack.settle(&roctx.api)));
        if heard.is_none() && self.hears_pops_in_a_pause {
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

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        let is_heard = self.while_heard(|| self.roctx.push(range)).is_some();
        // A tool that began paused has yet to make its stack. This is outside `while_heard`, for
        // which a pause waits, since the first touch of the thread-local takes the loader's lock.
        if is_heard && !self.roctx.switch.awaits_first_resume() {
            let _ = CLOSE_AT_THREAD_EXIT.try_with(|closer| closer.0.set(Some(self.roctx)));
        }
        is_heard
    }

    fn pop(&self, domain: &'static DomainInfo) {
        self.roctx.with_stack(|stack| stack.end_newest(domain));
        self.settle();
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        self.while_heard(|| self.roctx.start(range))?
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        self.roctx.end(label, range_id);
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.roctx.mark(mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        self.roctx.counter(label, value);
    }

    fn prepare_to_pause(&self) {
        self.roctx.prepare_to_pause();
    }

    fn set_paused(&self, paused: bool) {
        if paused {
            if self.stop_calls() {
                self.roctx.set_paused(true);
            }
        } else {
            self.roctx.set_paused(false);
            self.callers.fetch_and(!PAUSED, Ordering::Release);
            self.settle();
        }
    }
}
