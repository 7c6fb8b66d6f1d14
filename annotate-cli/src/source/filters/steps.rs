//! `--during`: the time in which a process made some calls of one name.

use std::collections::BinaryHeap;
use std::fmt;

use crate::source::window::Window;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Steps {
    pub(super) name: String,
    /// Calls count from 0, in the order in which they began.
    pub(super) first: usize,
    end: Option<usize>,
}

impl Steps {
    /// The forms are those of `ANNOTATE_CAPTURE`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        const EXPECTED: &str =
            "expected NAME:FIRST..END, NAME:FIRST.., NAME:CALL or NAME, such as step:10..20";
        let split = text
            .rsplit_once(':')
            .filter(|(name, _)| !name.ends_with(':'));
        let (name, calls) = split.unwrap_or((text, "0"));
        let number = |text: &str| {
            text.trim()
                .parse::<u32>()
                .map(|it| it as usize)
                .or(Err(EXPECTED))
        };
        let (first, end) = match calls.trim().split_once("..") {
            None => (number(calls)?, Some(number(calls)? + 1)),
            Some((first, end)) => (
                if first.is_empty() { 0 } else { number(first)? },
                (!end.is_empty()).then(|| number(end)).transpose()?,
            ),
        };
        match name.trim() {
            "" => Err(EXPECTED.to_owned()),
            _ if end.is_some_and(|end| end <= first) => {
                Err("its end is the first call that is left out, so it has no calls".to_owned())
            }
            name => Ok(Self {
                name: name.to_owned(),
                first,
                end,
            }),
        }
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self.end.map(|it| it.to_string()).unwrap_or_default();
        write!(out, "{}:{}..{end}", self.name, self.first)
    }
}

/// One process's calls of that name. They come in any order.
#[derive(Default)]
pub(super) struct StepCounter {
    pub(super) calls: usize,
    /// The start and the end of those that may matter.
    earliest: BinaryHeap<(u64, u64)>,
}

impl StepCounter {
    pub(super) fn add(&mut self, steps: &Steps, start: u64, end: u64) {
        self.calls += 1;
        self.earliest.push((start, end));
        if self.earliest.len() > steps.end.unwrap_or(steps.first + 1) {
            self.earliest.pop();
        }
    }

    /// `None` if it never made the first.
    pub(super) fn window(self, steps: &Steps) -> Option<Window> {
        let calls = self.earliest.into_sorted_vec();
        Some(Window {
            from: calls.get(steps.first)?.0,
            to: steps
                .end
                .and_then(|end| calls.get(end - 1))
                .map_or(u64::MAX, |it| it.1),
            keeps_open: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Steps;

    #[test]
    fn steps_are_written_as_a_capture_window_is() {
        for (text, name, first, end) in [
            ("step:10..20", "step", 10, Some(20)),
            (" step : 1.. ", "step", 1, None),
            ("step:..5", "step", 0, Some(5)),
            ("Model::step:3", "Model::step", 3, Some(4)),
            ("Model::step", "Model::step", 0, Some(1)),
        ] {
            let name = name.to_owned();
            assert_eq!(Steps::parse(text), Ok(Steps { name, first, end }));
        }
        for text in [":1", "step:", "step:5..5", "step:-1", "step:1-5"] {
            assert!(Steps::parse(text).is_err(), "{text}");
        }
    }
}
