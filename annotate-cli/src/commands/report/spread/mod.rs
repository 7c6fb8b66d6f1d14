//! `report --by process` and `report --by thread`.

mod names;
mod tables;
mod wording;

use annotate_trace::summary::MAX_ROWS;
use annotate_trace::text::for_terminal;
use anyhow::Result;
use serde_json::{Value, json};

use self::names::Names;
use crate::analysis::stragglers::{Behind, Group, Survey, Verdict, groups, judge};
use crate::analysis::summaries::{Summary, Unit, shared_rows, sorted_rows, summarize};
use crate::commands::FormatArgument;
use crate::commands::rows::{summary_cells, summary_columns};
use crate::present::{Answer, Format, Records};
use crate::source::Sources;

/// What the table says, as text and as JSON's members.
#[derive(Default)]
struct Findings {
    headline: Option<String>,
    text: String,
    members: Vec<(&'static str, Value)>,
}

pub(super) fn print(sources: &Sources, unit: Unit, format: &FormatArgument) -> Result<()> {
    // Each takes reads of its own, so only what the format holds is worked out.
    let (mut findings, mut summaries, mut notes) = (Findings::default(), Vec::new(), Vec::new());
    if format.format != Format::Csv {
        let survey = Survey::of(sources, unit)?;
        notes = sources.notes();
        if (survey.members.iter()).any(|it| it.profile.rows.len() > MAX_ROWS) {
            notes.push(shared_rows());
        }
        findings = match unit {
            Unit::Process => of_processes(sources, &survey)?,
            Unit::Thread => of_threads(survey),
        };
    }
    if format.format != Format::Table || sources.summaries().next().is_some() {
        (summaries, notes) = summarize(sources, unit)?;
        summaries.sort_by_key(|summary| summary.process.rank());
    }
    format.print(Answer {
        headline: findings.headline,
        table: &|| findings.text.clone(),
        records: &|| records(&summaries),
        members: findings.members,
        notes: &notes,
    })
}

fn of_processes(sources: &Sources, survey: &Survey) -> Result<Findings> {
    let groups = judge(sources, survey)?;
    let names = Names::new(survey, &groups);
    let mut behind = Vec::from_iter(groups.iter().flat_map(|group| {
        let behind = group.verdict.behind.iter();
        behind.map(move |it| (group, it))
    }));
    behind.sort_by_key(|(_, it)| std::cmp::Reverse(it.lost.nanos));
    let (headline, evidence) = wording::verdict(&names, &groups, &behind);
    let mut text = String::from_iter(evidence.iter().map(|line| for_terminal(line) + "\n"));
    let (tables, peers) = tables::of_peers(&names, &groups);
    if !text.is_empty() && !tables.is_empty() {
        text.push('\n');
    }
    let behind = behind.iter().map(|(_, it)| behind_as_json(survey, it));
    Ok(Findings {
        headline: Some(headline),
        text: text + &tables,
        members: vec![
            ("behind", behind.collect()),
            ("evidence", evidence.into()),
            ("peers", peers),
        ],
    })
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
        text: [shares, tables].join("\n").trim_end().to_owned() + "\n",
        members: vec![("threads", threads), ("peers", peers)],
    }
}

fn records(summaries: &[Summary]) -> Records {
    let rows = summaries.iter().flat_map(|summary| {
        let whose = move || {
            [
                summary.process.label().into(),
                summary.process.rank().into(),
                summary.thread.clone().into(),
            ]
        };
        let rows = sorted_rows(&summary.rows).into_iter();
        rows.map(move |row| summary_cells(&row, whose()))
    });
    Records {
        columns: summary_columns(&["process", "rank", "thread"]),
        rows: rows.collect(),
    }
}
