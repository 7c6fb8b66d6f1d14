//! The page's plots: what each shows, and its caption.

use annotate_trace::summary::{OTHER_NAMES, POLL_SUFFIX, SummaryRow};
use anyhow::Result;

use super::LEAST_CALLS;
use crate::analysis::breakdown::{self, Part, Question, Samples};
use crate::analysis::stragglers::{Group, Survey, heat};
use crate::analysis::summaries::Sum;
use crate::commands::report::{drift, sort_parts};
use crate::present::page::{Cut, Figure, Figures, Finding, Page, plots};
use crate::present::{amount, count, time};
use crate::source::Sources;

const MOST_RANGES: usize = 6;
const MOST_COUNTERS: usize = 8;
const MOST_INTERVALS: usize = 60;

/// Adds the large ranges and the counters of a trace with so many rows. Returns the rows of those ranges.
pub(super) fn add_courses(
    page: &mut Page,
    sources: &Sources,
    rows: usize,
    length: u64,
) -> Result<Vec<SummaryRow>> {
    let intervals = (breakdown::MOST_CELLS / 2 / rows.max(1)).clamp(1, MOST_INTERVALS);
    let interval = length / intervals as u64 + 1;
    let question = Question {
        interval: Some(interval),
        keeps_lengths: true,
        ..Question::default()
    };
    let mut found = breakdown::find(sources, question)?;
    sort_parts(&mut found.parts, None);
    page.findings
        .extend(drift(&found, None).ok().map(|text| Finding {
            section: "ranges",
            is_trouble: true,
            text: Cut(text),
        }));
    let middle = |number: u64| (number as f64 + 0.5) * interval as f64;
    let is_large = |course: &&[Part]| {
        let (name, finished) = (
            &course[0].row.name,
            course.iter().map(|it| it.row.calls - it.row.unfinished),
        );
        finished.sum::<u64>() >= LEAST_CALLS
            && !name.ends_with(POLL_SUFFIX)
            && !name.starts_with(OTHER_NAMES)
    };
    let mut large = Vec::new();
    for course in found.courses().filter(is_large).take(MOST_RANGES) {
        let Some(row) = Sum::of_rows(course.iter().map(|it| it.row.clone())).row() else {
            continue;
        };
        let lengths = Vec::from_iter(course.iter().flat_map(|it| it.lengths.iter().copied()));
        let point = |it: &Part| {
            (
                middle(it.interval),
                it.row.p50.as_nanos() as f64,
                it.row.max.as_nanos() as f64,
            )
        };
        let figures = vec![
            Figure {
                caption: Cut("Calls by their length. Both axes are logarithmic.".to_owned()),
                plot: plots::distribution(&lengths)?,
            },
            Figure {
                caption: Cut(format!(
                    "The median call (line) and the slowest (dots) of each {}.",
                    time(interval)
                )),
                plot: plots::course_of_times(&Vec::from_iter(course.iter().map(point)), length)?,
            },
        ];
        page.ranges.push(Figures {
            name: Cut(row.name.clone()),
            about: Cut(format!(
                "{}, {} in all",
                count(row.calls as usize, "call"),
                row.lengths()[0]
            )),
            figures,
        });
        large.push(row);
    }
    for ((_, name), intervals) in found.counters.0.iter().take(MOST_COUNTERS) {
        let points = Vec::from_iter(
            intervals
                .iter()
                .map(|(&at, it)| (middle(at), it.mean(), it.most)),
        );
        let Some(all) = intervals.values().copied().reduce(Samples::and) else {
            continue;
        };
        page.counters.push(Figures {
            name: Cut(name.clone()),
            about: Cut(format!(
                "{}, from {} to {}",
                count(all.count as usize, "sample"),
                amount(all.least),
                amount(all.most)
            )),
            figures: vec![Figure {
                caption: Cut(format!(
                    "The mean (line) and the largest sample (dots) of each {}.",
                    time(interval)
                )),
                plot: plots::course_of_counter(&points, length)?,
            }],
        });
    }
    Ok(large)
}

pub(super) fn heat_map(
    sources: &Sources,
    survey: &Survey,
    group: &Group,
) -> Result<Option<Figure>> {
    let Some(heat) = heat(sources, survey, group)? else {
        return Ok(None);
    };
    let processes = Vec::from_iter(group.members.iter().map(|&it| &survey.members[it].process));
    let has_ranks = processes.iter().all(|it| it.rank().is_some());
    let numbers = processes.iter().map(|it| {
        it.rank()
            .filter(|_| has_ranks)
            .unwrap_or(it.info.pid.into())
    });
    let (plot, strongest) =
        plots::heat_map(&Vec::from_iter(numbers.zip(heat.means)), heat.per_column)?;
    let caption = format!(
        "The time in {}, by {} (down) and call (across). The strongest colour is {}. Where several share a row, it has their longest.",
        survey.rows.key(heat.row).name,
        if has_ranks { "rank" } else { "pid" },
        time(strongest),
    );
    Ok(Some(Figure {
        caption: Cut(caption),
        plot,
    }))
}
