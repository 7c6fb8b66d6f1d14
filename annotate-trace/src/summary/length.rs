//! A length of time that says whether it is fully known.

use std::fmt;
use std::time::Duration;

/// How long something took, or at least took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Length {
    /// In nanoseconds.
    pub nanos: u64,
    /// Whether it is only a lower bound, as for a range that was not seen to end.
    pub is_bound: bool,
}

impl fmt::Display for Length {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_bound { "≥ " } else { "" };
        write!(out, "{sign}{}", readable(Duration::from_nanos(self.nanos)))
    }
}

/// Three significant digits and a unit.
pub fn readable(time: Duration) -> String {
    const UNITS: [(f64, &str); 5] = [
        (1e3, "µs"),
        (1e6, "ms"),
        (1e9, "s"),
        (6e10, "min"),
        (3.6e12, "h"),
    ];
    in_units(time.as_nanos() as f64, "ns", &UNITS)
}

/// `larger` has the sizes and names of the units above the `least`.
pub(super) fn in_units(amount: f64, least: &str, larger: &[(f64, &str); 5]) -> String {
    if amount < 1e3 {
        return format!("{amount} {least}");
    }
    let fitting = larger.iter().find(|(size, _)| amount / size < 999.5);
    let (size, unit) = fitting.unwrap_or(&larger[larger.len() - 1]);
    let value = amount / size;
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::{Duration, readable};

    #[test]
    fn times_have_three_digits() {
        for (nanos, expected) in [
            (0, "0 ns"),
            (999, "999 ns"),
            (1000, "1.00 µs"),
            (9996, "10.0 µs"),
            (123_456, "123 µs"),
            (999_600, "1.00 ms"),
            (59_000_000_000, "59.0 s"),
            (1_200_000_000_000, "20.0 min"),
            (3_600_000_000_000_000_000, "1000000 h"),
        ] {
            assert_eq!(readable(Duration::from_nanos(nanos)), expected);
        }
    }
}
