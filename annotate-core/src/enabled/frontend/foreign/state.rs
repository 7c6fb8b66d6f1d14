//! What a front end in another crate needs to keep its state as the library keeps its own.

use std::fmt;
use std::sync::Mutex;

use crate::enabled::runtime::ReentryGuard;
use crate::enabled::sys::fork::PerProcess;
use crate::enabled::sys::report;

/// A value under a lock. A forked child begins with a new one.
pub struct ProcessLocal<T: 'static>(PerProcess<Mutex<T>>);

impl<T: Default> ProcessLocal<T> {
    pub const fn new() -> Self {
        Self(PerProcess::new())
    }

    /// `None` inside the library, where this thread may hold the lock already.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let _reentry = ReentryGuard::from_outside()?;
        Some(work(&mut self.0.lock()))
    }
}

/// A line on stderr that is written the first time only.
pub struct Warning(report::Once);

impl Warning {
    pub const fn new() -> Self {
        Self(report::Once::new())
    }

    pub fn warn(&self, message: fmt::Arguments<'_>) {
        self.0.warn(message);
    }
}
