//! Some calls of one range, as `ANNOTATE_CAPTURE` and `--during` name them.

use std::fmt;

/// From the start of call `first` of the range `name` to the end of call `last`. Calls count from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// That of the range.
    pub name: String,
    /// The call with which they begin.
    pub first: u64,
    /// `None` if they never end.
    pub last: Option<u64>,
}

impl Steps {
    /// Reads `NAME`, `NAME:N`, `NAME:N..` or `NAME:N..M`, in which call `M` is the first that is left out.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::try_parse(text).ok_or_else(|| {
            "expected NAME, NAME:N, NAME:N.. or NAME:N..M with N less than M, as in step:10..20"
                .to_owned()
        })
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (name, calls) = match text.rsplit_once(':') {
            // A `::` belongs to the name.
            Some((name, calls)) if !name.ends_with(':') => (name.trim(), calls),
            _ => (text.trim(), "0"),
        };
        let number = |text: &str| text.trim().parse::<u64>().ok();
        let (first, last) = match calls.split_once('.') {
            None => (number(calls)?, number(calls)),
            Some((first, end)) => (
                match first.trim() {
                    "" => 0,
                    first => number(first)?,
                },
                match end.strip_prefix('.')?.trim() {
                    "" => None,
                    end => Some(number(end)?.checked_sub(1)?),
                },
            ),
        };
        (!name.is_empty() && last.is_none_or(|last| first <= last)).then(|| Self {
            name: name.to_owned(),
            first,
            last,
        })
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}..", self.name, self.first)?;
        (self.last).map_or(Ok(()), |last| write!(out, "{}", u128::from(last) + 1))
    }
}
