//! Domains and counters, spelled out for a tool that takes only text.

use std::io::Write;

use crate::enabled::catalog::{DomainInfo, Label};
use annotate_trace::model::Number;

/// The parts of `domain:name`, or of `name` alone in the default domain.
pub(crate) fn qualified<'a>(domain: &DomainInfo, name: &'a str) -> [&'a str; 3] {
    if domain.is_default() {
        ["", "", name]
    } else {
        [domain.name, ":", name]
    }
}

/// Lends the two parts of `name = value`, for the mark that stands for a counter's sample.
pub(crate) fn with_sample(counter: &Label, value: Number, call: &dyn Fn(&str, &str)) {
    const LONGEST: usize = " = -2.2250738585072014e-308".len();
    let mut buffer = [0; LONGEST];
    let mut free = &mut buffer[..];
    let _ = match value {
        Number::Unsigned(value) => write!(free, " = {value}"),
        Number::Signed(value) => write!(free, " = {value}"),
        Number::Float(value) => write!(free, " = {value:?}"),
    };
    let length = LONGEST - free.len();
    call(
        counter.name.unwrap_or_default(),
        str::from_utf8(&buffer[..length]).unwrap_or_default(),
    );
}
