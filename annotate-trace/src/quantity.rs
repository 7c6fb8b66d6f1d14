//! Sizes and durations as people type them, such as `500M` and `1.5 ms`.

use std::time::Duration;

/// A smaller size without a unit is more likely meant as megabytes than as bytes.
const LEAST_BARE_SIZE: u64 = 10_000;

/// A number of bytes. `M` and `MB` are 1000², and `Mi` and `MiB` are 1024². Case is ignored.
pub fn parse_size(text: &str) -> Result<u64, String> {
    const EXPECTED: &str = "expected a size, such as 500M, 500MB or 0.5GiB";
    let (number, unit) = Decimal::split_off(text).ok_or(EXPECTED)?;
    let unit_bytes: u64 = match unit.strip_suffix('b').unwrap_or(&unit) {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "t" => 1_000_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        "ti" => 1 << 40,
        _ => return Err(EXPECTED.to_owned()),
    };
    let bytes = number.times(unit_bytes)?;
    if unit.is_empty() && (1..LEAST_BARE_SIZE).contains(&bytes) {
        return Err(format!("it needs a unit, as in {}M", text.trim()));
    }
    Ok(bytes)
}

/// A number and one of `ns`, `us` or `µs`, `ms`, `s`, `m` or `min`, and `h`. Case is ignored.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const EXPECTED: &str = "expected a duration, such as 10us, 1.5ms, 2s or 1m";
    let (number, unit) = Decimal::split_off(text).ok_or(EXPECTED)?;
    let unit_nanos = match unit.as_str() {
        "" if number.digits == 0 => 1,
        "" => {
            return Err(format!(
                "it needs a unit, as in {0}us or {0}ms",
                text.trim()
            ));
        }
        "ns" => 1,
        // The micro sign and the Greek letter look the same.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" | "sec" => 1_000_000_000,
        "m" | "min" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return Err(EXPECTED.to_owned()),
    };
    Ok(Duration::from_nanos(number.times(unit_nanos)?))
}

/// `digits` divided by `divisor`. A float would read `1.1ms` as a nanosecond too much.
struct Decimal {
    digits: u128,
    divisor: u128,
}

impl Decimal {
    /// The number with which `text` begins, and the rest in lower case.
    fn split_off(text: &str) -> Option<(Self, String)> {
        let text = text.trim();
        let unit = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        let number = text.strip_suffix(unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let number = Self {
            digits: format!("{whole}{fraction}").parse().ok()?,
            divisor: 10_u128.checked_pow(fraction.len().try_into().ok()?)?,
        };
        Some((number, unit.trim_start().to_ascii_lowercase()))
    }

    /// Rounded up, so that only zero gives zero.
    fn times(&self, unit: u64) -> Result<u64, &'static str> {
        let product = self.digits.checked_mul(unit.into());
        product
            .and_then(|product| product.div_ceil(self.divisor).try_into().ok())
            .ok_or("it is too large")
    }
}

#[cfg(test)]
mod tests {
    use super::{parse_duration, parse_size};

    #[test]
    fn sizes() {
        for (text, bytes) in [
            ("500M", 500_000_000),
            ("500MB", 500_000_000),
            (" 500 mb ", 500_000_000),
            ("0.5GiB", 1 << 29),
            (".5Gi", 1 << 29),
            ("1.1k", 1100),
            ("2\u{a0}TB", 2_000_000_000_000),
            ("500B", 500),
            ("1048576", 1 << 20),
            ("0", 0),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, nanos) in [
            ("10us", 10_000),
            ("10\u{b5}s", 10_000),
            ("10\u{3bc}s", 10_000),
            ("1.5 ms", 1_500_000),
            ("1.1MS", 1_100_000),
            ("2s", 2_000_000_000),
            ("1m", 60_000_000_000),
            ("0.5h", 1_800_000_000_000),
            ("0.1ns", 1),
            ("0", 0),
        ] {
            let parsed = parse_duration(text).map(|it| it.as_nanos());
            assert_eq!(parsed, Ok(nanos), "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_cause() {
        for text in ["", ".", "M", "-1m", "+1m", "1,5m", "1.2.3m", "1e3", "1m30s"] {
            assert!(parse_size(text).unwrap_err().starts_with("expected"));
            assert!(parse_duration(text).unwrap_err().starts_with("expected"));
        }
        for (error, cause) in [
            (parse_size("500").err(), "as in 500M"),
            (parse_size("0.5").err(), "as in 0.5M"),
            (parse_size("10ms").err(), "expected a size"),
            (parse_size("99999999T").err(), "too large"),
            (parse_duration("10").err(), "as in 10us or 10ms"),
            (parse_duration("10MB").err(), "expected a duration"),
            (parse_duration("99999999h").err(), "too large"),
        ] {
            assert!(error.unwrap().contains(cause), "{cause}");
        }
    }
}
