//! `ANNOTATE_CAPTURE`: which calls of which range are captured.

/// From the start of call `first` of the range `name` to the end of call `last`, counted from 0.
#[derive(Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) name: String,
    pub(crate) first: u64,
    /// `None` leaves the window open.
    pub(crate) last: Option<u64>,
}

impl Window {
    pub(crate) const VARIABLE: &str = "ANNOTATE_CAPTURE";

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        Self::try_parse(text).ok_or_else(|| {
            "expected NAME, NAME:N, NAME:N.. or NAME:N..M with N less than M, as in step:10..20"
                .to_owned()
        })
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (name, calls) = match text.rsplit_once(':') {
            // A `::` belongs to the name.
            Some((name, calls)) if !name.ends_with(':') => (name.trim(), calls),
            _ => (text, "0"),
        };
        let number = |text: &str| text.trim().parse::<u64>().ok();
        let (first, last) = match calls.split_once('.') {
            None => (number(calls)?, number(calls)),
            Some((first, end)) => match end.strip_prefix('.')?.trim() {
                "" => (number(first)?, None),
                end => (number(first)?, Some(number(end)?.checked_sub(1)?)),
            },
        };
        (!name.is_empty() && last.is_none_or(|last| first <= last)).then(|| Self {
            name: name.to_owned(),
            first,
            last,
        })
    }
}
