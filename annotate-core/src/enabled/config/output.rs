//! `ANNOTATE_TRACE`, `ANNOTATE_SUMMARY` and a `Recording`'s path: where an output goes.

use std::ffi::OsStr;
use std::path::Path;

use super::Lookup;
use super::pattern::PathPattern;
use super::value::{switch, unwrapped};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SummaryTarget {
    Stderr,
    Stdout,
    File(PathPattern),
}

/// A trace's path that the program gave. No word is a keyword there.
pub(crate) fn trace_path_from_code(path: &Path) -> Result<PathPattern, String> {
    PathPattern::parse(&unwrapped(path.as_os_str()), &super::variable)
}

pub(super) fn parse_trace(
    value: &OsStr,
    lookup: Lookup<'_>,
) -> Result<Option<PathPattern>, String> {
    const EXPECTED: &str = "expected a path, such as app.pftrace or app.json";
    let word = value.to_string_lossy().to_ascii_lowercase();
    match (switch(&word), word.as_str()) {
        (Some(true), _) => Err(EXPECTED.to_owned()),
        (Some(false), _) => Ok(None),
        (_, "-" | "stdout" | "stderr") => Err(format!(
            "{EXPECTED}; /dev/stdout and /dev/stderr get JSON, among the program's own output"
        )),
        _ => PathPattern::parse(value, lookup).map(Some),
    }
}

pub(super) fn parse_summary(
    value: &OsStr,
    lookup: Lookup<'_>,
) -> Result<Option<SummaryTarget>, String> {
    let word = value.to_string_lossy().to_ascii_lowercase();
    match (switch(&word), word.as_str()) {
        (Some(false), _) => Ok(None),
        (Some(true), _) | (_, "stderr") => Ok(Some(SummaryTarget::Stderr)),
        (_, "-" | "stdout") => Ok(Some(SummaryTarget::Stdout)),
        _ => Ok(Some(SummaryTarget::File(PathPattern::parse(
            value, lookup,
        )?))),
    }
}
