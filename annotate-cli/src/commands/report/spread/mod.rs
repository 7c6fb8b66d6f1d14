//! `report --by process` and `report --by thread`.

mod names;
mod tables;
mod wording;

use annotate_trace::summary::MAX_ROWS;
use anyhow::Result;
use serde_json::{Value, json};

use self::names::Names;
use crate::analysis::stragglers::{Behind, Group, Survey, Verdict, groups, judge};
use crate::analysis::summaries::{Summary, Unit, shared_rows, sorted_rows, summarize};
use crate::commands::FormatArgument;
use crate::commands::columns::Column;
use crate::commands::rows::{summary_cells, summary_columns};
use crate::present::{Answer, Format, PLAIN, Records, Text};
use crate::source::Sources;

/// What the table says, as text and as JSON's members.
#[derive(Default)]
pub(in crate::commands) struct Findings {
    pub(in crate::commands) headline: Option<String>,
    pub(in crate::commands) text: Text,
    members: Vec<(&'static str, Value)>,
}

pub(super) fn print(
    sources: &Sources,
    unit: Unit,
    order: Column,
    format: &FormatArgument,
) -> Result<()> {
    // Each takes reads of its own, so only what the format holds is worked out.
    let (mut findings, mut summaries, mut notes) = (Findings::default(), Vec::new(), Vec::new());
    if format.format != Format::Csv {
        let survey = Survey::of(sources, unit)?;
        notes = sources.notes();
        if (survey.members.iter()).any(|it| it.profile.rows.len() > MAX_ROWS) {
            notes.push(shared_rows());
        }
        findings = match unit {
            Unit::Process => of_processes(&survey, &judge(sources, &survey)?),
            Unit::Thread => of_threads(survey),
        };
    }
    if !format.format.is_for_people() || sources.summaries().next().is_some() {
        (summaries, notes) = summarize(sources, unit)?;
        summaries.sort_by_key(|summary| summary.process.rank());
    }
    format.print(Answer {
        headline: findings.headline,
        text: &|| findings.text.clone(),
        records: &|| records(&summaries, order),
        members: findings.members,
        notes: &notes,
    })
}

pub(in crate::commands) fn of_processes(survey: &Survey, groups: &[Group]) -> Findings {
    let names = Names::new(survey, groups);
    let mut behind = Vec::from_iter(groups.iter().flat_map(|group| {
        let behind = group.verdict.behind.iter();
        behind.map(move |it| (group, it))
    }));
    behind.sort_by_key(|(_, it)| std::cmp::Reverse(it.lost.nanos));
    let (headline, evidence) = wording::verdict(&names, groups, &behind);
    let text = evidence
        .iter()
        .fold(Text::default(), |text, line| text.line(PLAIN, line));
    let (tables, peers) = tables::of_peers(&names, groups);
    let behind = behind.iter().map(|(_, it)| behind_as_json(survey, it));
    Findings {
        headline: Some(headline),
        text: text.then(tables),
        members: vec![
            ("behind", behind.collect()),
            ("evidence", evidence.into()),
            ("peers", peers),
        ],
    }
}

fn behind_as_json(survey: &Survey, behind: &Behind) -> Value {
    let process = |member: usize| &survey.members[member].process;
    json!({
        "process": process(behind.member).label(),
        "rank": process(behind.member).rank(),
        "name": behind.place.row().map(|row| &survey.rows.key(row).name),
        "lost_ns": behind.lost.nanos,
        "computing_ns": behind.computing,
        "workers": Vec::from_iter(behind.workers.iter().map(|&it| process(it).label())),
    })
}

fn of_threads(mut survey: Survey) -> Findings {
    survey.members.retain(|it| it.thread.is_some());
    let groups = groups(&survey).into_iter().map(|members| Group {
        members,
        are_workers: false,
        verdict: Verdict::default(),
    });
    // A thread with no peer has nothing to be compared with.
    let groups = Vec::from_iter(groups.filter(|it| it.members.len() > 1));
    let names = Names::new(&survey, &groups);
    let (shares, threads) = tables::of_threads(&names);
    let (tables, peers) = tables::of_peers(&names, &groups);
    Findings {
        headline: Some(wording::busy_shares(&survey)),
        text: shares.then(tables),
        members: vec![("threads", threads), ("peers", peers)],
    }
}

fn records(summaries: &[Summary], order: Column) -> Records {
    let rows = summaries.iter().flat_map(|summary| {
        let whose = move || {
            [
                summary.process.label().into(),
                summary.process.rank().into(),
                summary.thread.clone().into(),
            ]
        };
        let mut rows = sorted_rows(&summary.rows);
        rows.sort_by(|a, b| order.compare(a, b));
        rows.into_iter()
            .map(move |row| summary_cells(&row, whose()))
    });
    Records {
        columns: summary_columns(&["process", "rank", "thread"]),
        rows: rows.collect(),
    }
}
