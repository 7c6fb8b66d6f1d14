//! Numbers of fields and counters, whatever their type.

use std::cmp::Ordering;

use annotate_trace::model::Number;
use anyhow::{Context, Result};

pub(crate) fn as_float(number: Number) -> f64 {
    match number {
        Number::Unsigned(value) => value as f64,
        Number::Signed(value) => value as f64,
        Number::Float(value) => value,
    }
}

/// Two integers are compared exactly. `None` for a NaN.
pub(crate) fn compare(own: Number, other: Number) -> Option<Ordering> {
    let whole = |number| match number {
        Number::Unsigned(value) => Some(i128::from(value)),
        Number::Signed(value) => Some(value.into()),
        Number::Float(_) => None,
    };
    match whole(own).zip(whole(other)) {
        Some((own, other)) => Some(own.cmp(&other)),
        None => as_float(own).partial_cmp(&as_float(other)),
    }
}

/// A number in any of the forms that the formats write.
pub(crate) fn parse_number(text: &str) -> Result<Number> {
    (text.parse().map(Number::Unsigned))
        .or_else(|_| text.parse().map(Number::Signed))
        .or_else(|_| text.parse().map(Number::Float))
        .ok()
        .context("a number was expected")
}
