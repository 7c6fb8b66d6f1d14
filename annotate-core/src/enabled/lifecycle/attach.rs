//! Attaching backends for the rest of the process's life.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{exit, pools};
use crate::enabled::backend;
use crate::enabled::config::FlightSettings;
use crate::enabled::sys::os;

/// Starts the flight recorder, for the rest of the process's life.
pub(crate) fn attach_flight(settings: FlightSettings) -> io::Result<()> {
    stay_until_exit();
    backend::pools::start_flight(settings)?;
    pools::follow_pools();
    Ok(())
}

/// It calls the loader, so no lock of ours may be held.
pub(crate) fn stay_until_exit() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Ordering::Relaxed) {
        os::pin_module();
        exit::register();
    }
}
