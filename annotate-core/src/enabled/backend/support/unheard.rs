//! The runtime's guard against re-entry, for a backend's code that the runtime does not call.

use std::sync::OnceLock;

/// Runs the work that it is given, whose ranges go unheard. It is set before any vendor attaches.
pub(crate) static RUN_UNHEARD: OnceLock<fn(&dyn Fn())> = OnceLock::new();
