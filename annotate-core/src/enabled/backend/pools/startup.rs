//! Opening the pools that are asked for: at load, from code, and in a forked child.

use std::io;
use std::ops::Deref;
use std::sync::Mutex;

use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::attach::Word;

use super::pool::Role;
use super::{descriptor, flight, registry};
#[cfg(target_os = "linux")]
use super::{launcher, watcher};
use crate::enabled::backend::copies;
use crate::enabled::config::{Config, FlightSettings};
use crate::enabled::sys::fork::PerProcess;
use crate::types::intern::{AtomicRef, leak};

/// Those of the flight recorder that is running, for forked children.
static FLIGHT: AtomicRef<FlightSettings> = AtomicRef::new();
static OPENING: PerProcess<Mutex<()>> = PerProcess::new();

/// Returns whether there is a pool.
pub(crate) fn start_from_environment(config: &'static Config) -> bool {
    if let Some(settings) = &config.flight {
        FLIGHT.replace(None, settings);
        flight::open_or_warn(settings);
    }
    #[cfg(target_os = "linux")]
    launcher::open();
    #[cfg(not(target_os = "linux"))]
    if config.launcher.is_some() {
        crate::enabled::sys::report::warn(format_args!(
            "ANNOTATE_RUN is ignored: `annotate run` is Linux only"
        ));
    }
    registry::is_any_wanted()
}

/// Does nothing if the flight recorder is running. The module must be pinned.
pub(crate) fn start_flight(settings: FlightSettings) -> io::Result<()> {
    open_due_pools();
    let _lock = OPENING.lock();
    if registry::hold(Role::Flight).is_none() {
        let settings = leak(settings);
        FLIGHT.replace(FLIGHT.get(), settings);
        flight::open(settings)?;
    }
    Ok(())
}

/// The flight recorder's pool, if it is running.
pub(crate) fn flight_pool() -> Option<impl Deref<Target: PoolBytes + Sized>> {
    open_due_pools();
    registry::hold(Role::Flight)
}

/// A child makes its pools only at its first event, since most call `exec` before any.
pub(super) fn open_due_pools() {
    open_if_due(Role::Flight, || _ = FLIGHT.get().map(flight::open_or_warn));
    #[cfg(target_os = "linux")]
    if registry::is_due(Role::Launcher) {
        open_due_launcher_pool();
        // Later, another copy's set-up would fall inside the range that is about to begin.
        copies::have_others_join_launcher();
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn open_due_launcher_pool() {
    open_if_due(Role::Launcher, launcher::open);
}

fn open_if_due(role: Role, open: fn()) {
    if registry::is_due(role) {
        let _lock = OPENING.lock();
        if registry::is_due(role) {
            open();
            registry::settle(role);
        }
    }
}

/// It neither locks nor allocates.
pub(crate) fn after_fork_in_child() {
    descriptor::set(Word::FlightPool, 0);
    #[cfg(target_os = "linux")]
    watcher::forget_watcher_of_parent();
    registry::forget_pools_of_parent();
}
