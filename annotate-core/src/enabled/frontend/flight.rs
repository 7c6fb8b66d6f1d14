//! The flight recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};

use crate::enabled::backend::pools;
use crate::enabled::config::FlightSettings;
use crate::enabled::lifecycle;
use crate::enabled::runtime::ReentryGuard;

/// Returns the file that the flight recorder really has.
pub(crate) fn start_flight(size: Option<u64>, file: Option<&Path>) -> io::Result<Option<PathBuf>> {
    let _reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    lifecycle::attach_flight(FlightSettings::from_code(size, file)?)?;
    Ok(pools::flight_path())
}
