//! `ANNOTATE_FLIGHT` and `ANNOTATE_FLIGHT_FILE`, and the same settings from code.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use annotate_trace::pool::layout::{DEFAULT_SIZE, MAX_SIZE, MIN_SIZE};
use annotate_trace::quantity::parse_size;

use super::Lookup;
use super::pattern::PathPattern;
use super::value::{invalid, switch};

#[derive(Debug, PartialEq)]
pub(crate) struct FlightSettings {
    pub(crate) size: u64,
    pub(crate) file: Option<PathPattern>,
}

impl FlightSettings {
    /// A file alone turns the flight recorder on, and a size of 0 turns it off.
    pub(super) fn from_variables(size: Option<u64>, file: Option<PathPattern>) -> Option<Self> {
        let size = size.or(file.as_ref().map(|_| DEFAULT_SIZE))?;
        (size > 0).then_some(Self { size, file })
    }

    pub(crate) fn from_code(size: Option<u64>, file: Option<&Path>) -> io::Result<Self> {
        Ok(Self {
            size: checked(size.unwrap_or(DEFAULT_SIZE)).map_err(invalid)?,
            file: file
                .map(|path| PathPattern::from_code(path, file_pattern))
                .transpose()?,
        })
    }
}

/// 0 stands for off.
pub(super) fn parse_flight(text: &str) -> Result<u64, String> {
    match switch(text) {
        Some(true) => Ok(DEFAULT_SIZE),
        Some(false) => Ok(0),
        None if text.contains(['/', '\\']) || text.ends_with(".flight") => {
            Err("expected 1 or a size; a path goes in ANNOTATE_FLIGHT_FILE".to_owned())
        }
        None => checked(parse_size(text)?),
    }
}

fn checked(size: u64) -> Result<u64, String> {
    if (MIN_SIZE..=MAX_SIZE).contains(&size) {
        return Ok(size);
    }
    let (least, most) = (MIN_SIZE / 1000, MAX_SIZE >> 30);
    Err(format!(
        "a flight recorder takes from {least}kB to {most}GiB, not {size} bytes"
    ))
}

pub(super) fn parse_flight_file(
    value: &OsStr,
    lookup: Lookup<'_>,
) -> Result<Option<PathPattern>, String> {
    match switch(&value.to_string_lossy()) {
        Some(true) => Err("expected a path, such as /dev/shm/app.%p.flight".to_owned()),
        Some(false) => Ok(None),
        None => file_pattern(value, lookup).map(Some),
    }
}

fn file_pattern(value: &OsStr, lookup: Lookup<'_>) -> Result<PathPattern, String> {
    let pattern = PathPattern::parse(value, lookup)?;
    if pattern.kind().is_some() || value.as_encoded_bytes().ends_with(b"/") {
        return Err(
            "a flight file has a format of its own: give it a name such as app.%p.flight"
                .to_owned(),
        );
    }
    if pattern.has_pid_in_folder() {
        return Err(
            "old flight files are cleared from one folder: put %p in the file's name".to_owned(),
        );
    }
    Ok(pattern)
}
