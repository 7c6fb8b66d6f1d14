//! The values of a field that rows are told apart by.

use std::cmp::Ordering;
use std::fmt;

use annotate_trace::model::{FieldValue, Number};
use indexmap::IndexSet;

use crate::source::as_float;

/// Further texts share [`Value::Other`].
pub(crate) const MOST_VALUES: usize = 10_000;
/// With more numbers than this, all fall into buckets.
pub(crate) const MOST_NUMBERS: usize = 256;
/// The buckets are made wider until there are no more than this, or each is a power of ten.
const MOST_BUCKETS: usize = 24;
/// A float holds so many digits of a bucket's bounds.
const MOST_DIGITS: u32 = 15;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    /// The range has no such field.
    #[default]
    None,
    Text(Box<str>),
    Whole(i128),
    /// By its bits. It is finite, and not whole.
    Float(u64),
    Bucket(Bucket),
    Other,
}

/// The numbers from `digits × 10^exponent` up to the next such, away from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    digits: i64,
    exponent: i16,
    /// Whether it reaches to ten times its start.
    is_decade: bool,
}

impl Value {
    /// For people, to whom an empty cell would say nothing.
    pub(crate) fn shown(&self) -> String {
        match self {
            Self::None => "(none)".to_owned(),
            _ => self.to_string(),
        }
    }

    /// A text that spells a whole number is that number, as for `--where`.
    fn of(value: FieldValue<'_>) -> Self {
        match value {
            FieldValue::Text(text) => match text.parse::<i64>() {
                Ok(number) if number.to_string() == text => Self::Whole(number.into()),
                _ => Self::Text(text.into()),
            },
            FieldValue::Bool(value) => Self::Text(value.to_string().into()),
            FieldValue::Number(Number::Unsigned(value)) => Self::Whole(value.into()),
            FieldValue::Number(Number::Signed(value)) => Self::Whole(value.into()),
            FieldValue::Number(number) => match as_float(number) {
                float if !float.is_finite() => Self::Text(float.to_string().into()),
                float if float.fract() == 0.0 && float.abs() < 1e19 => Self::Whole(float as i128),
                float => Self::Float(float.to_bits()),
            },
        }
    }

    /// For a bucket, the end that is nearer to 0.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Whole(value) => Some(value as f64),
            Self::Float(bits) => Some(f64::from_bits(bits)),
            Self::Bucket(it) => Some(scaled(it.digits, it.exponent)),
            _ => None,
        }
    }

    /// The bucket of a number, by so many of its first digits, or with 0 only by their count.
    fn rounded(&self, precision: u32) -> Self {
        let (all, exponent): (i128, i16) = match *self {
            Self::Whole(value) if value != 0 => (value, 0),
            Self::Bucket(it) => (it.digits.into(), it.exponent),
            Self::Float(bits) => {
                let text = format!("{:e}", f64::from_bits(bits));
                let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
                let decimals = mantissa.split_once('.').map_or(0, |it| it.1.len());
                (
                    mantissa.replace('.', "").parse().unwrap_or(1),
                    exponent.parse().unwrap_or(0) - decimals as i16,
                )
            }
            _ => return self.clone(),
        };
        let surplus = all.unsigned_abs().ilog10() as i16 + 1 - precision.max(1) as i16;
        let scale = 10_i128.pow(surplus.unsigned_abs().into());
        Self::Bucket(Bucket {
            digits: match (precision, surplus) {
                (0, _) => all.signum(),
                (_, 0..) => all / scale,
                _ => all * scale,
            } as i64,
            exponent: exponent + surplus,
            is_decade: precision == 0,
        })
    }

    /// Numbers ascend, and come before the rest, which are all equal.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let place = |it: &Self| it.number().unwrap_or(f64::INFINITY);
        place(self).total_cmp(&place(other))
    }
}

/// A power of ten is no exact float, so the product would be off in its last digit.
fn scaled(digits: i64, exponent: i16) -> f64 {
    format!("{digits}e{exponent}").parse().unwrap_or(0.0)
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: f64| match value.abs() {
            1e-6..1e15 => value.to_string(),
            _ => format!("{value:e}"),
        };
        match *self {
            Self::None => Ok(()),
            Self::Text(ref text) => out.write_str(text),
            Self::Whole(value) => write!(out, "{value}"),
            Self::Float(bits) => out.write_str(&number(f64::from_bits(bits))),
            Self::Bucket(Bucket {
                digits,
                exponent,
                is_decade,
            }) => {
                let far = if is_decade {
                    10 * digits
                } else {
                    digits + digits.signum()
                };
                let [near, far] = [digits, far].map(|it| number(scaled(it, exponent)));
                match digits > 0 {
                    true => write!(out, "[{near}, {far})"),
                    false => write!(out, "({far}, {near}]"),
                }
            }
            Self::Other => out.write_str(annotate_trace::summary::OTHER_NAMES),
        }
    }
}

/// The values that have come up, each with its number.
pub(super) struct Values {
    pub(super) all: IndexSet<Value, foldhash::fast::RandomState>,
    /// That of new numbers, once there have been too many to keep each. It only falls.
    precision: Option<u32>,
    /// How many numbers have come up since it last fell.
    numbers: usize,
    /// The number of the latest. If that is a text, it spares the next call an allocation.
    latest: usize,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            all: [Value::None, Value::Other].into_iter().collect(),
            precision: None,
            numbers: 0,
            latest: Self::NONE,
        }
    }
}

impl Values {
    pub(super) const NONE: usize = 0;
    pub(super) const OTHER: usize = 1;

    pub(super) fn add_field(&mut self, value: FieldValue<'_>) -> usize {
        match (value, &self.all[self.latest]) {
            (FieldValue::Text(text), Value::Text(latest)) if text == &**latest => {}
            _ => self.latest = self.add(Value::of(value)),
        }
        self.latest
    }

    pub(super) fn add(&mut self, mut value: Value) -> usize {
        if let Value::Bucket(it) = value {
            let own = it.digits.unsigned_abs().ilog10() + 1;
            self.precision = Some(self.precision.unwrap_or(own).min(own));
        }
        if let Some(precision) = self.precision {
            value = value.rounded(precision);
        }
        if let Some(known) = self.all.get_index_of(&value) {
            return known;
        }
        if self.all.len() >= MOST_VALUES + 2 {
            return Self::OTHER;
        }
        self.numbers += usize::from(!matches!(value, Value::Text(_)));
        let number = self.all.insert_full(value).0;
        if self.numbers > MOST_NUMBERS {
            (self.precision, self.numbers) = (Some(self.fitting_precision().max(2)), 0);
        }
        number
    }

    /// The highest that makes no more than [`MOST_BUCKETS`], or else 0.
    fn fitting_precision(&self) -> u32 {
        let numbers = self
            .all
            .iter()
            .filter(|it| matches!(it, Value::Whole(_) | Value::Float(_) | Value::Bucket(_)));
        let are_few = |&precision: &u32| {
            foldhash::HashSet::from_iter(numbers.clone().map(|it| it.rounded(precision))).len()
                <= MOST_BUCKETS
        };
        (1..=self.precision.unwrap_or(MOST_DIGITS))
            .rfind(are_few)
            .unwrap_or(0)
    }

    /// What each stands for in the end. If one number is in a bucket, all are.
    pub(super) fn settled(&self) -> Vec<Value> {
        let precision = self.precision.map(|_| self.fitting_precision());
        let settle =
            |it: &Value| precision.map_or_else(|| it.clone(), |precision| it.rounded(precision));
        self.all.iter().map(settle).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Value;

    #[test]
    fn a_bucket_holds_its_numbers() {
        for (value, expected) in [
            (
                Value::Whole(1299),
                ["[1200, 1300)", "[1000, 2000)", "[1000, 10000)"],
            ),
            (Value::Whole(7), ["[7, 7.1)", "[7, 8)", "[1, 10)"]),
            (
                Value::Whole(-99),
                ["(-100, -99]", "(-100, -90]", "(-100, -10]"],
            ),
            (
                Value::Float(0.3_f64.to_bits()),
                ["[0.3, 0.31)", "[0.3, 0.4)", "[0.1, 1)"],
            ),
            (Value::Whole(0), ["0"; 3]),
        ] {
            assert_eq!([2, 1, 0].map(|it| value.rounded(it).to_string()), expected);
            assert_eq!(
                [2, 1, 0].map(|it| value.rounded(2).rounded(it).to_string()),
                expected
            );
        }
    }
}
