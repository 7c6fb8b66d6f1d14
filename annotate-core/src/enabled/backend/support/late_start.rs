//! A tool that starts at its first call, and loads libraries then while it holds a lock of its own.
//!
//! A constructor that called it meanwhile would wait for that lock and keep the loader's. So one
//! thread makes the first call, and the others wait here, where a constructor can give up.

use std::sync::{Mutex, MutexGuard};

use crate::enabled::backend::{Backend, BackendEvent};
use crate::enabled::catalog::{Cached, DomainInfo, Label};
use crate::enabled::sys::fork::{self, PerProcess};
use crate::types::intern::leak;
use annotate_trace::model::Number;

/// Wraps a vendor's backend, whose `prepare_to_pause` must start the tool. Each process calls that
/// once, before all else.
pub(crate) struct LateStart {
    backend: &'static dyn Backend,
    started: Cached<()>,
    switch: PerProcess<Mutex<Switch>>,
}

/// Where a pause or a resume goes.
enum Switch {
    /// The tool is still starting, and will be told the last of them.
    Held {
        paused: Option<bool>,
    },
    PassedOn,
}

impl LateStart {
    pub(crate) fn around(backend: &'static dyn Backend) -> &'static Self {
        leak(Self {
            backend,
            started: Cached::new(),
            switch: PerProcess::new(),
        })
    }

    /// The backend, once its tool has started.
    #[inline]
    fn started(&self) -> Option<&dyn Backend> {
        self.started.get_or_ask_tool(|| {
            self.backend.prepare_to_pause();
            let mut switch = self.switch();
            if let Switch::Held {
                paused: Some(paused),
            } = *switch
            {
                self.backend.set_paused(paused);
            }
            *switch = Switch::PassedOn;
            Some(())
        })?;
        Some(self.backend)
    }

    fn switch(&self) -> MutexGuard<'static, Switch> {
        let held = |_: Option<&_>| Mutex::new(Switch::Held { paused: None });
        fork::lock(self.switch.get_or_init(held))
    }
}

impl Backend for LateStart {
    fn name_thread(&self, name: &str) {
        if let Some(backend) = self.started() {
            backend.name_thread(name);
        }
    }

    fn thread_ended(&self) {
        self.backend.thread_ended();
    }

    fn forked(&self) {
        self.backend.forked();
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        self.started().is_some_and(|backend| backend.push(range))
    }

    fn pop(&self, domain: &'static DomainInfo) {
        self.backend.pop(domain);
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        self.started()?.start(range)
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        self.backend.end(label, range_id);
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        if let Some(backend) = self.started() {
            backend.mark(mark);
        }
    }

    fn counter(&self, label: &'static Label, value: Number) {
        if let Some(backend) = self.started() {
            backend.counter(label, value);
        }
    }

    fn prepare_to_pause(&self) {
        self.started();
    }

    fn set_paused(&self, paused: bool) {
        match &mut *self.switch() {
            Switch::Held { paused: last } => *last = Some(paused),
            Switch::PassedOn => self.backend.set_paused(paused),
        }
    }
}
