//! The length of each peer's calls of one row, for a picture of peers against steps.

use anyhow::Result;

use super::Group;
use super::calls::{Call, CallSink, OrderedCalls};
use super::peers::spreads;
use super::rows::RowId;
use super::survey::Survey;
use crate::source::Sources;

const MOST_COLUMNS: u64 = 60;

pub(crate) struct Heat {
    pub(crate) row: RowId,
    /// How many calls share a column.
    pub(crate) per_column: u64,
    /// By member and column: the mean length of those calls, in nanoseconds.
    pub(crate) means: Vec<Vec<f64>>,
}

/// Of the row in which the worst peer loses its time, or else of that in which the peers differ most.
pub(crate) fn heat(sources: &Sources, survey: &Survey, group: &Group) -> Result<Option<Heat>> {
    let calls = |row| {
        group
            .members
            .iter()
            .map(|&it| survey.members[it].profile.times(row).calls)
            .max()
            .unwrap_or(0)
    };
    let mut rows = Vec::from_iter(spreads(survey, &group.members).iter().map(|it| it.row));
    rows.sort_by_key(|it| group.verdict.meeting_points.contains(it));
    let lost_in = group.verdict.behind.first().and_then(|it| it.place.row());
    let Some(row) = lost_in.into_iter().chain(rows).find(|&row| calls(row) > 1) else {
        return Ok(None);
    };
    let (per_column, chosen) = (calls(row).div_ceil(MOST_COLUMNS), [row]);
    let means = survey.read_again(sources, &group.members, |_| {
        let sums = Vec::new();
        OrderedCalls::new(&survey.rows, &chosen, Columns { per_column, sums })
    })?;
    Ok(Some(Heat {
        row,
        per_column,
        means,
    }))
}

struct Columns {
    per_column: u64,
    /// The time in each column's calls, and their number.
    sums: Vec<(f64, u64)>,
}

impl CallSink for Columns {
    type Output = Vec<f64>;

    fn take(&mut self, call: Call) {
        let length = (call.end - call.start) as f64;
        match self.sums.last_mut().filter(|it| it.1 < self.per_column) {
            Some(sum) => *sum = (sum.0 + length, sum.1 + 1),
            None => self.sums.push((length, 1)),
        }
    }

    fn finish(self) -> Vec<f64> {
        let sums = self.sums.into_iter();
        sums.map(|(time, calls)| time / calls as f64).collect()
    }
}
