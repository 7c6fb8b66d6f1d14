//! `ANNOTATE_TRACE`, `ANNOTATE_SUMMARY` and a `Recording`'s path: where an output goes.

use std::ffi::OsStr;
use std::path::Path;

use annotate_trace::file_kind::{FileKind, is_gzip};
use annotate_trace::quantity::{parse_duration, parse_size};

use super::Lookup;
use super::pattern::PathPattern;
use super::value::{switch, unwrapped};

/// Words that people give as a setting, and hardly ever mean as a file's name.
const NOT_FILE_NAMES: [&str; 19] = [
    "all", "auto", "chrome", "csv", "default", "disable", "disabled", "enable", "enabled", "json",
    "n", "null", "pb", "perfetto", "pftrace", "protobuf", "table", "text", "y",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SummaryTarget {
    Stderr,
    Stdout,
    File(PathPattern),
}

/// A trace's path that the program gave. No word is a keyword there.
pub(crate) fn trace_path_from_code(path: &Path) -> Result<PathPattern, String> {
    trace_path(&unwrapped(path.as_os_str()), &super::variable)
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
        _ if is_setting(&word) => Err(format!("{EXPECTED}; {}", as_file_name(value))),
        _ => trace_path(value, lookup).map(Some),
    }
}

pub(super) fn parse_summary(
    value: &OsStr,
    lookup: Lookup<'_>,
) -> Result<Option<SummaryTarget>, String> {
    const EXPECTED: &str =
        "expected 1, stderr, stdout, or a path such as app.txt, app.csv or app.json";
    let word = value.to_string_lossy().to_ascii_lowercase();
    match (switch(&word), word.as_str()) {
        (Some(false), _) => Ok(None),
        (Some(true), _) | (_, "stderr") => Ok(Some(SummaryTarget::Stderr)),
        (_, "-" | "stdout") => Ok(Some(SummaryTarget::Stdout)),
        _ if is_setting(&word) => Err(format!("{EXPECTED}; {}", as_file_name(value))),
        _ => Ok(Some(SummaryTarget::File(summary_path(value, lookup)?))),
    }
}

/// A number may be meant as a level, a file descriptor, a count of rows, a period or a size.
fn is_setting(word: &str) -> bool {
    // A longer one is a job's id or a date.
    if let Ok(number) = word.parse::<i128>() {
        return number < 1000;
    }
    word.trim_matches(|it: char| it.is_ascii_digit()) == "."
        || parse_duration(word).is_ok()
        || parse_size(word).is_ok()
        || NOT_FILE_NAMES.contains(&word)
}

fn as_file_name(value: &OsStr) -> String {
    format!("for a file of that name, write ./{}", value.display())
}

fn trace_path(value: &OsStr, lookup: Lookup<'_>) -> Result<PathPattern, String> {
    let pattern = PathPattern::parse(value, lookup)?;
    let problem = match pattern.kind() {
        Some(FileKind::Compressed) => {
            "annotate compresses a trace only with gzip: use .pftrace.gz or .json.gz"
        }
        Some(FileKind::Csv) => "a trace is .pftrace or .json; ANNOTATE_SUMMARY writes CSV",
        Some(FileKind::Foreign) => {
            "annotate does not write that format: a trace is .pftrace or .json"
        }
        Some(FileKind::Protobuf | FileKind::Json) | None => return Ok(pattern),
    };
    Err(problem.to_owned())
}

fn summary_path(value: &OsStr, lookup: Lookup<'_>) -> Result<PathPattern, String> {
    const NOT_COMPRESSED: &str = "annotate does not compress a summary: leave out that extension";
    let pattern = PathPattern::parse(value, lookup)?;
    let problem = match pattern.kind() {
        _ if is_gzip(&pattern.path_for_format()) => NOT_COMPRESSED,
        Some(FileKind::Compressed) => NOT_COMPRESSED,
        Some(FileKind::Protobuf) => {
            "a summary is .csv, .json or .txt; ANNOTATE_TRACE writes a trace"
        }
        Some(FileKind::Foreign) => {
            "annotate does not write that format: a summary is .csv, .json or .txt"
        }
        Some(FileKind::Csv | FileKind::Json) | None => return Ok(pattern),
    };
    Err(problem.to_owned())
}
