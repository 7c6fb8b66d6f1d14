//! The variables that ask for a trace or a summary.

use std::ffi::OsStr;

use annotate_trace::encoder::TraceOptions;
use annotate_trace::format::Lanes;
use annotate_trace::quantity::{parse_duration, parse_size};
use annotate_trace::text::lower_case;

use crate::enabled::config::{Lookup, PathPattern, Reader, switch};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) trace: Option<PathPattern>,
    pub(super) trace_options: TraceOptions,
    pub(super) summary: Option<SummaryTarget>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SummaryTarget {
    Stderr,
    Stdout,
    File(PathPattern),
}

impl Settings {
    pub(super) fn read(reader: &Reader<'_>) -> Self {
        Self {
            trace: reader.path("ANNOTATE_TRACE", |value| parse_trace(value, reader.lookup)),
            trace_options: TraceOptions {
                lanes: option(reader, "ANNOTATE_LANES", Lanes::parse),
                min_duration: option(reader, "ANNOTATE_MIN_DURATION", parse_duration),
                max_size: option(reader, "ANNOTATE_MAX_SIZE", parse_max_size),
            },
            summary: reader.path("ANNOTATE_SUMMARY", |value| {
                parse_summary(value, reader.lookup)
            }),
        }
    }
}

/// A value that has a default, for which `off` stands too.
fn option<T: Default>(reader: &Reader<'_>, name: &str, parse: fn(&str) -> Result<T, String>) -> T {
    let value = reader.text(name, |text| match switch(text) {
        Some(false) => Ok(T::default()),
        _ => parse(text),
    });
    value.unwrap_or_default()
}

fn parse_max_size(text: &str) -> Result<u64, String> {
    let options = TraceOptions {
        max_size: parse_size(text)?,
        ..TraceOptions::default()
    };
    options.check().map(|()| options.max_size)
}

fn parse_trace(value: &OsStr, lookup: Lookup<'_>) -> Result<Option<PathPattern>, String> {
    const EXPECTED: &str = "expected a path, such as app.pftrace or app.json";
    let word = lower_case(value);
    match (switch(&word), word.as_str()) {
        (Some(true), _) => Err(EXPECTED.to_owned()),
        (Some(false), _) => Ok(None),
        (_, "-" | "stdout" | "stderr") => Err(format!(
            "{EXPECTED}; /dev/stdout and /dev/stderr get JSON, among the program's own output"
        )),
        _ => PathPattern::parse(value, lookup).map(Some),
    }
}

fn parse_summary(value: &OsStr, lookup: Lookup<'_>) -> Result<Option<SummaryTarget>, String> {
    let word = lower_case(value);
    match (switch(&word), word.as_str()) {
        (Some(false), _) => Ok(None),
        (Some(true), _) | (_, "stderr") => Ok(Some(SummaryTarget::Stderr)),
        (_, "-" | "stdout") => Ok(Some(SummaryTarget::Stdout)),
        _ => Ok(Some(SummaryTarget::File(PathPattern::parse(
            value, lookup,
        )?))),
    }
}

#[cfg(test)]
mod tests;
