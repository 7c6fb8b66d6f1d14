//! What goes on the page: the answers of the other subcommands, and pictures of them.

mod findings;
mod flames;
mod pictures;

use annotate_trace::summary::{POLL_SUFFIX, SummaryRow, overhead_note};
use anyhow::Result;

use super::columns::{Column, distinct_names};
use super::report::{largest, number_columns, of_processes, rows_in_order, samples};
use super::rows::note_on_partial_measures;
use super::slowest::text_of_calls;
use crate::analysis::call_tree::{self, CallTree};
use crate::analysis::slow_calls::{self, Question};
use crate::analysis::stragglers::{Survey, judge};
use crate::analysis::summaries::{Total, Unit, sorted_rows};
use crate::names::plain_name;
use crate::present::page::{Cut, Finding, Grid, GridRow, Page, Section};
use crate::present::{Align, count, time};
use crate::source::Sources;

const MOST_ROWS: usize = 300;
const MOST_NOTES: usize = 12;
/// A row with fewer calls has no distribution, and no usual call.
const LEAST_CALLS: u64 = 5;
const SLOW_CALLS: usize = 3;

/// `names` are those of the sources.
pub(super) fn html(sources: &Sources, names: String) -> Result<String> {
    let mut total = Total::of(sources)?;
    let shared_rows = total.note.take();
    let (rows, mut tree) = (
        sorted_rows(&total.into_sums()),
        call_tree::read_all(sources)?,
    );
    let notes = [
        shared_rows,
        tree.note(),
        overhead_note(&rows),
        note_on_partial_measures(&rows),
    ];
    let notes = sources
        .notes()
        .into_iter()
        .chain(notes.into_iter().flatten());
    let length = sources.length();
    let mut page = Page {
        about: Cut(about(sources, &names, &rows, length)),
        title: Cut(names),
        notes: notes.take(MOST_NOTES).map(Cut).collect(),
        summary: summary(&rows),
        tree: call_tree(&tree),
        ..Page::default()
    };
    add_job(&mut page, sources)?;
    page.findings.extend(findings::failures(&rows));
    let pictured = pictures::add_courses(&mut page, sources, rows.len(), length)?;
    add_slowest(&mut page, sources, &pictured)?;
    page.findings
        .push(findings::most_time(&tree, sources.selection.why_empty()));
    add_samples(&mut page, &mut tree, sources);
    page.frames = flames::frames(&tree);
    page.findings.sort_by_key(|it| !it.is_trouble);
    page.html()
}

fn about(sources: &Sources, names: &str, rows: &[SummaryRow], length: u64) -> String {
    let who = match Vec::from_iter(sources.processes().map(|it| it.1))[..] {
        [one] if one.label() == names => "one process".to_owned(),
        [one] => one.label(),
        ref all => count(all.len(), "process"),
    };
    let ranges = count(rows.iter().map(|it| it.calls as usize).sum(), "range");
    let whole = format!("{ranges} in {} of {who}", time(length));
    match &sources.selection.left_out()[..] {
        [] => whole,
        left_out => format!("Of {who}, {ranges} were chosen: {}.", left_out.join("; ")),
    }
}

/// Each of `rows` has its name and its depth.
fn grid(rows: Vec<(&SummaryRow, String, usize)>, columns: &[Column], all: usize) -> Grid {
    let largest = rows
        .iter()
        .map(|it| it.0.total.as_nanos())
        .max()
        .unwrap_or(0)
        .max(1);
    let left_out = all - rows.len();
    let rows = rows.into_iter().map(|(row, name, depth)| GridRow {
        name: Cut(name),
        domain: Cut(row.domain.clone()),
        depth,
        percent: (100 * row.total.as_nanos() / largest) as u8,
        numbers: columns
            .iter()
            .map(|it| (it.text(row), it.number(row)))
            .collect(),
    });
    Grid {
        headings: columns.iter().map(|it| it.heading()).collect(),
        rows: rows.collect(),
        left_out,
    }
}

fn summary(all: &[SummaryRow]) -> Grid {
    let rows = Vec::from_iter(all.iter().take(MOST_ROWS));
    let mut columns = Column::telling(&rows, Column::TOTAL);
    columns.retain(|it| it.align() == Align::Right);
    let named = rows
        .iter()
        .zip(distinct_names(&rows))
        .map(|(&row, name)| (row, name, 0));
    grid(named.collect(), &columns, all.len())
}

fn call_tree(tree: &CallTree) -> Grid {
    let (all, shown) = (rows_in_order(tree, Column::TOTAL), largest(tree, MOST_ROWS));
    let rows = all
        .iter()
        .filter(|it| shown.contains(&it.0))
        .take(MOST_ROWS);
    let rows = Vec::from_iter(rows.map(|(id, row)| (row, row.name.clone(), tree[*id].depth - 1)));
    let columns = number_columns(&Vec::from_iter(rows.iter().map(|it| it.0)), Column::TOTAL);
    grid(rows, &columns, all.len())
}

fn add_samples(page: &mut Page, tree: &mut CallTree, sources: &Sources) {
    if !tree.has_samples() {
        return;
    }
    let stacks = sources.stacks();
    let sections = samples::sections(tree, &stacks);
    let lead = samples::headline(&sections);
    page.findings.push(Finding {
        section: "samples",
        is_trouble: false,
        text: Cut(lead.clone()),
    });
    page.samples = Some(Section {
        lead: Cut(lead),
        figure: None,
        text: samples::text(&sections),
    });
    tree.add_sampled_functions(&stacks);
}

fn add_job(page: &mut Page, sources: &Sources) -> Result<()> {
    if sources.processes().nth(1).is_none() {
        return Ok(());
    }
    let survey = Survey::of(sources, Unit::Process)?;
    let groups = judge(sources, &survey)?;
    let peers = groups
        .iter()
        .filter(|it| !it.are_workers && it.members.len() > 1);
    let Some(group) = peers.min_by_key(|it| it.verdict.behind.is_empty()) else {
        return Ok(());
    };
    let found = of_processes(&survey, &groups);
    let lead = found.headline.unwrap_or_default();
    page.findings.push(Finding {
        section: "job",
        is_trouble: !group.verdict.behind.is_empty(),
        text: Cut(lead.clone()),
    });
    page.job = Some(Section {
        lead: Cut(lead),
        figure: pictures::heat_map(sources, &survey, group)?,
        text: found.text,
    });
    Ok(())
}

/// For the one of `large` whose slowest call is furthest from its median.
fn add_slowest(page: &mut Page, sources: &Sources, large: &[SummaryRow]) -> Result<()> {
    let calls = large.iter().filter(|it| !it.name.ends_with(POLL_SUFFIX));
    // A range around the slow one has about the same excess, and more to say.
    let excess = |row: &SummaryRow| row.max.saturating_sub(row.p50);
    let most = calls.clone().map(excess).max().unwrap_or_default();
    let Some(row) = calls
        .filter(|it| excess(it) >= most.mul_f64(0.9))
        .max_by_key(|it| it.max)
    else {
        return Ok(());
    };
    let question = Question {
        pattern: &plain_name(&row.name),
        how_many: SLOW_CALLS,
        per: None,
    };
    let mut found = slow_calls::find(sources, question)?;
    found.find_surroundings(sources)?;
    page.findings.extend(findings::slowest(&row.name, &found));
    page.slowest = Some(Section {
        lead: Cut(super::slowest::headline(question, &found)),
        figure: None,
        text: text_of_calls(question, &found, sources),
    });
    Ok(())
}
