//! ROCTx under rocprofv3 or rocprof-sys, which can abort the process on an end that they cannot pair.
//!
//! Both miss a push or start that is made while they are paused, and their stack for a thread dies
//! among that thread's destructors. rocprof-sys also misses a pop while paused, and pairs a stop by
//! thread and order, not by id.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use super::Roctx;
use crate::enabled::backend::{Backend, BackendEvent};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::sys::fork::{PerProcess, lock};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::types::intern::leak;
use annotate_trace::model::Number;

const PAUSED: usize = 1 << (usize::BITS - 1);

pub(super) struct SdkTool {
    roctx: &'static Roctx,
    is_rocprof_sys: bool,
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
        let _reentry = ReentryGuard::enter();
        TOOL_STACK_IS_GONE.set(true);
        if let Some(roctx) = self.0.get() {
            roctx.with_stack(|stack| stack.close_all(&roctx.api));
        }
    }
}

/// Under rocprof-sys, the dynamic name of each open start/end range, for the mark at its end.
fn dynamic_names() -> MutexGuard<'static, BTreeMap<u64, String>> {
    static NAMES: PerProcess<Mutex<BTreeMap<u64, String>>> = PerProcess::new();
    lock(NAMES.get_or_init(|_| Mutex::default()))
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

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        self.while_heard(|| {
            self.roctx.push(range);
            // A tool that began paused has yet to make its stack.
            if !self.roctx.awaits_first_resume.load(Ordering::Relaxed) {
                let _ = CLOSE_AT_THREAD_EXIT.try_with(|closer| closer.0.set(Some(self.roctx)));
            }
        })
        .is_some()
    }

    fn pop(&self, domain: &'static DomainInfo) {
        self.roctx.with_stack(|stack| stack.end_newest(domain));
        self.settle();
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        if !self.is_rocprof_sys {
            return self.while_heard(|| self.roctx.start(range))?;
        }
        self.roctx
            .api
            .mark(range.label.domain, range.name, " (start)");
        let range_id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        if range.label.name.is_none() {
            dynamic_names().insert(range_id, range.name.to_owned());
        }
        Some(range_id)
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        if !self.is_rocprof_sys {
            return self.roctx.end(label, range_id);
        }
        let dynamic_name = || dynamic_names().remove(&range_id).unwrap_or_default().into();
        let name = label.name.map_or_else(dynamic_name, Cow::Borrowed);
        self.roctx.api.mark(label.domain, &name, " (end)");
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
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
