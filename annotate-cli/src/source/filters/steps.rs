//! `--during`: the time in which a process made some calls of one name.

use std::collections::BinaryHeap;

use annotate_trace::steps::Steps;

use crate::source::window::Window;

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
        if self.earliest.len() as u64 - 1 > steps.last.unwrap_or(steps.first) {
            self.earliest.pop();
        }
    }

    /// `None` if it never made the first.
    pub(super) fn window(self, steps: &Steps) -> Option<Window> {
        let calls = self.earliest.into_sorted_vec();
        let call = |number: u64| calls.get(usize::try_from(number).ok()?);
        Some(Window {
            from: call(steps.first)?.0,
            to: steps.last.and_then(call).map_or(u64::MAX, |it| it.1),
            keeps_open: false,
        })
    }
}
