//! The CUDA contexts whose streams have been timed.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use super::driver::{ContextHandle, Driver, Event, Result, StreamHandle};
use super::events::Events;
use crate::enabled::sys::fork::{self, PerProcess};

/// Nothing says when a context is destroyed, so beyond this many the oldest is forgotten.
const MAX_CONTEXTS: usize = 256;

static CONTEXTS: PerProcess<Mutex<Vec<Arc<Context>>>> = PerProcess::new();

pub(super) struct Context {
    handle: ContextHandle,
    /// No other context of the process has it.
    id: u64,
    pub(super) device: c_int,
    /// Whether it is a primary context that we hold, which only a reset can destroy.
    is_retained: bool,
    /// `None` after an error. No call that can block is made under the lock.
    events: Mutex<Option<Events>>,
}

impl Context {
    /// The stream's context, which is alive since the stream is.
    pub(super) fn of(driver: &Driver, stream: StreamHandle) -> Result<Arc<Self>> {
        let handle = driver.context_of(stream)?;
        let id = driver.context_id(handle)?;
        let mut all = fork::lock(CONTEXTS.get_or_init(|_| Mutex::default()));
        if let Some(known) = all.iter().find(|it| it.id == id) {
            return Ok(Arc::clone(known));
        }
        let device = driver.within(handle, || driver.device())?;
        let new = Arc::new(Self {
            handle,
            id,
            device,
            is_retained: driver.retain_if_primary(handle, device)?,
            events: Mutex::new(Some(Events::default())),
        });
        all.retain(|old| old.handle != handle);
        if all.len() == MAX_CONTEXTS {
            let oldest = all.iter().position(|it| !it.is_retained);
            all.remove(oldest.unwrap_or(0));
        }
        all.push(Arc::clone(&new));
        Ok(new)
    }

    /// Those that can be reached with no stream at hand.
    pub(super) fn all_retained() -> Vec<Arc<Self>> {
        let all = CONTEXTS.get().map(|all| fork::lock(all).clone());
        Vec::from_iter(all.into_iter().flatten().filter(|it| it.is_retained))
    }

    /// For a retained context: whether its device has not been reset since.
    pub(super) fn is_alive(&self, driver: &Driver) -> Result<bool> {
        Ok(driver.is_primary_active(self.device)? && driver.context_id(self.handle)? == self.id)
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
        result.inspect_err(|_| *fork::lock(&self.events) = None)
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
