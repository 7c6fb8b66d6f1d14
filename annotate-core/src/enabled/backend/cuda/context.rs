//! The CUDA contexts whose streams have been timed.

use std::ffi::c_int;
use std::mem;
use std::sync::{Arc, Mutex};

use super::driver::{ContextHandle, Driver, Event, Result, StreamHandle};
use super::events::Events;
use crate::enabled::sys::fork::{self, PerProcess};
use crate::enabled::sys::os;

/// Nothing says when a context is destroyed, so beyond this many the oldest is forgotten.
const MAX_CONTEXTS: usize = 256;

static CONTEXTS: PerProcess<Mutex<Vec<Arc<Context>>>> = PerProcess::new();

pub(super) struct Context {
    handle: ContextHandle,
    /// No other context of the process has it.
    id: u64,
    pub(super) device: c_int,
    /// Names the clock of its spans. It is the host's time when the context was first seen.
    pub(super) clock: u64,
    is_primary: bool,
    /// Whether we have retained it, so that its last ranges outlast the program's release.
    is_held: Mutex<bool>,
    /// `None` after an error. No call that can block is made under the lock.
    events: Mutex<Option<Events>>,
}

impl Context {
    /// The stream's context, which is alive since the stream is.
    pub(super) fn of(driver: &Driver, stream: StreamHandle) -> Result<Arc<Self>> {
        let handle = driver.context_of(stream)?;
        let id = driver.context_id(handle)?;
        let mut all = CONTEXTS.lock();
        if let Some(known) = all.iter().find(|it| it.id == id) {
            return Ok(Arc::clone(known));
        }
        let device = driver.within(handle, || driver.device())?;
        let primary = driver.with_primary(device, |primary| Ok(Some(primary)))?;
        let new = Arc::new(Self {
            handle,
            id,
            device,
            clock: os::monotonic_nanos(),
            is_primary: primary == Some(handle),
            is_held: Mutex::new(false),
            events: Mutex::new(Some(Events::default())),
        });
        if let Some(dead) = all.iter().position(|old| old.handle == handle) {
            all.remove(dead).let_go(driver);
        }
        if all.len() == MAX_CONTEXTS {
            let oldest = all.iter().position(|it| !it.is_primary);
            all.remove(oldest.unwrap_or(0)).let_go(driver);
        }
        all.push(Arc::clone(&new));
        Ok(new)
    }

    /// Those that can be reached with no stream at hand.
    pub(super) fn all_primary() -> Vec<Arc<Self>> {
        let all = CONTEXTS.get().map(|all| fork::lock(all).clone());
        Vec::from_iter(all.into_iter().flatten().filter(|it| it.is_primary))
    }

    /// Retains a primary context until [`let_go`](Self::let_go). It is alive.
    pub(super) fn hold(&self, driver: &Driver) -> Result<()> {
        let mut is_held = fork::lock(&self.is_held);
        if self.is_primary && !*is_held {
            *is_held = driver.retain_primary(self.device)?.is_some();
        }
        Ok(())
    }

    pub(super) fn let_go(&self, driver: &Driver) {
        if mem::take(&mut *fork::lock(&self.is_held)) {
            driver.release_primary(self.device);
        }
    }

    /// As [`enter`](Self::enter), for a primary context that may have been released or reset.
    pub(super) fn enter_if_alive<T>(
        &self,
        driver: &Driver,
        calls: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        driver.with_primary(self.device, |primary| {
            match driver.context_id(primary)? == self.id {
                true => self.enter(driver, calls),
                false => Ok(None),
            }
        })
    }

    /// Runs `calls` with the context current. An error *retires* it, and from then on this gives `None`.
    pub(super) fn enter<T>(
        &self,
        driver: &Driver,
        calls: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if fork::lock(&self.events).is_none() {
            return Ok(None);
        }
        let result = driver.within(self.handle, calls);
        result.inspect_err(|_| {
            *fork::lock(&self.events) = None;
            self.let_go(driver);
        })
    }

    /// `None` once the context is retired.
    pub(super) fn with_events<T>(&self, work: impl FnOnce(&mut Events) -> T) -> Option<T> {
        fork::lock(&self.events).as_mut().map(work)
    }

    /// An event to record. The context is current.
    pub(super) fn take_event(&self, driver: &Driver) -> Result<Event> {
        let free = self.with_events(|events| events.free.pop()).flatten();
        free.map_or_else(|| driver.create_event(), Ok)
    }
}
