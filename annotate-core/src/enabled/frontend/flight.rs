//! The flight recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};

use crate::enabled::backend::pools;
use crate::enabled::config::{self, FlightSettings};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::{lifecycle, runtime};

/// Returns the file that the flight recorder really has.
pub(crate) fn start_flight(size: Option<u64>, file: Option<&Path>) -> io::Result<Option<PathBuf>> {
    let _reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    lifecycle::attach_flight(FlightSettings::from_code(size, file).map_err(invalid)?)?;
    Ok(pools::flight_path())
}

pub(crate) fn dump(path: &Path) -> io::Result<()> {
    let reentry = ReentryGuard::enter();
    lifecycle::ensure_started();
    runtime::poll_streams(&reentry);
    let pattern = config::trace_path_from_code(path)
        .map_err(|problem| invalid(format!("{}: {problem}", path.display())))?;
    pools::dump(&pattern)
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
