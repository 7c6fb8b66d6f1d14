//! Whether a row's calls become slower or quicker as a run goes on.

use super::Part;

/// A change of less than this share is none.
pub(crate) const LEAST_DRIFT: f64 = 0.1;

pub(crate) struct Drift {
    /// The typical call in the first third of its intervals, and in the last, in nanoseconds.
    pub(crate) early: u64,
    pub(crate) late: u64,
    /// Whether the change matters, and most intervals of the two thirds lie apart.
    pub(crate) is_clear: bool,
}

impl Drift {
    /// `course` has the intervals of one row in order. `None` if there are too few. Medians, so that
    /// neither a warm-up nor a spike is a drift.
    pub(crate) fn of(course: &[Part]) -> Option<Self> {
        let finished = course.iter().filter(|it| it.row.unfinished < it.row.calls);
        let medians = Vec::from_iter(finished.map(|it| it.row.p50.as_nanos() as u64));
        let third = Some(medians.len() / 3).filter(|&it| it >= 2)?;
        let [early, late] = [&medians[..third], &medians[medians.len() - third..]].map(|it| {
            let mut sorted = it.to_vec();
            sorted.sort_unstable();
            [
                sorted[third / 4],
                sorted[(third - 1) / 2],
                sorted[third - 1 - third / 4],
            ]
        });
        let mut drift = Self {
            early: early[1],
            late: late[1],
            is_clear: late[0] > early[2] || late[2] < early[0],
        };
        drift.is_clear &= drift.change().abs() > LEAST_DRIFT;
        Some(drift)
    }

    pub(crate) fn change(&self) -> f64 {
        self.late as f64 / self.early.max(1) as f64 - 1.0
    }
}
