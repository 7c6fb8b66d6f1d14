//! The flight recorder: a pool that keeps the recent past, for the life of the process.

use std::io;
use std::path::PathBuf;

use annotate_trace::pool::attach::Word;
use annotate_trace::pool::layout::Layout;

#[cfg(target_os = "linux")]
use super::flight_file;
use super::memory::Memory;
use super::pool::{Pool, Role};
use super::{descriptor, registry};
use crate::enabled::config::{FlightSettings, PathPattern};
use crate::enabled::sys::report;

pub(super) fn open(settings: &FlightSettings) -> io::Result<()> {
    let layout = Layout::for_size(settings.size);
    let memory = match &settings.file {
        Some(pattern) => in_file(pattern, layout).map_err(|error| {
            let path = pattern.path();
            let message = format!("cannot use the flight file {}: {error}", path.display());
            io::Error::new(error.kind(), message)
        })?,
        None => Memory::private(layout).ok_or_else(no_memory)?,
    };
    let pool = Pool::for_this_process(Role::Flight, memory);
    let address = pool.address();
    registry::open(pool).ok_or_else(no_memory)?;
    descriptor::set(Word::FlightPool, address);
    #[cfg(target_os = "linux")]
    if settings.file.is_some() {
        flight_file::note_if_forked();
    }
    match flight_path() {
        Some(path) => report::log(format_args!("flight recorder: in {}", path.display())),
        None => report::log(format_args!("flight recorder: in private memory")),
    }
    Ok(())
}

/// For where there is no caller to tell. If the file fails, it uses private memory.
pub(super) fn open_or_warn(settings: &FlightSettings) {
    let Err(error) = open(settings) else { return };
    let in_memory = FlightSettings {
        size: settings.size,
        file: None,
    };
    if settings.file.is_some() && open(&in_memory).is_ok() {
        report::warn(format_args!(
            "{error}; the flight recorder uses private memory"
        ));
    } else {
        report::warn(format_args!("{error}"));
    }
}

fn no_memory() -> io::Error {
    let message = "there is no memory for the flight recorder";
    io::Error::new(io::ErrorKind::OutOfMemory, message)
}

#[cfg(target_os = "linux")]
fn in_file(pattern: &PathPattern, layout: Layout) -> io::Result<Memory> {
    flight_file::create(pattern, layout)
}

#[cfg(not(target_os = "linux"))]
fn in_file(_: &PathPattern, _: Layout) -> io::Result<Memory> {
    let message = "flight files are Linux only";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

/// The flight recorder's file, if it has one.
pub(crate) fn flight_path() -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    return flight_file::path();
    #[cfg(not(target_os = "linux"))]
    None
}
