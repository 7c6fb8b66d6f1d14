//! `report --by process` and `report --by thread`.

use anyhow::Result;

use crate::analysis::stragglers::{Spread, spreads, stragglers};
use crate::analysis::summaries::{Summary, Unit, sorted_rows, summarize};
use crate::commands::FormatArgument;
use crate::commands::rows::{summary_cells, summary_columns};
use crate::present::{Align, Answer, DIM, PLAIN, Records, Table, count, headline, some_of, time};
use crate::source::Sources;

pub(super) fn print(sources: &Sources, unit: Unit, format: &FormatArgument) -> Result<()> {
    let (mut summaries, notes) = summarize(sources, unit)?;
    summaries.retain(|summary| !summary.rows.is_empty());
    summaries.sort_by_key(|summary| summary.process.rank());
    format.print(Answer {
        headline: None,
        table: &|| table(&summaries, unit),
        records: &|| records(&summaries),
        members: Vec::new(),
        notes: &notes,
    })
}

fn records(summaries: &[Summary]) -> Records {
    let rows = summaries.iter().flat_map(
        |Summary {
             process,
             thread,
             rows,
             ..
         }| {
            let whose = move || {
                [
                    process.label().into(),
                    process.rank().into(),
                    thread.clone().into(),
                ]
            };
            sorted_rows(rows)
                .into_iter()
                .map(move |row| summary_cells(&row, whose()))
        },
    );
    Records {
        columns: summary_columns(&["process", "rank", "thread"]),
        rows: rows.collect(),
    }
}

fn table(summaries: &[Summary], unit: Unit) -> String {
    let spreads = spreads(summaries);
    if spreads.is_empty() {
        return "No range has self time, which only those on a thread have.\n".to_owned();
    }
    let (noun, plural) = match unit {
        Unit::Process => ("process", "processes"),
        Unit::Thread => ("thread", "threads"),
    };
    let names = names(summaries);
    let mut table = Table::new(&[
        ("domain", Align::Left),
        ("name", Align::Left),
        (plural, Align::Right),
        ("median self", Align::Right),
        ("worst self", Align::Right),
        ("over", Align::Right),
        ("worst", Align::Left),
    ]);
    let (shown, rest) = Table::room_for(spreads.len());
    for spread in &spreads[..shown] {
        let (worst, worst_time) = spread.worst();
        let (style, suffix) = if spread.is_waiting {
            (DIM, " (waiting)")
        } else {
            (PLAIN, "")
        };
        let cells = [
            spread.domain.to_owned(),
            format!("{}{suffix}", spread.name),
            spread.times.len().to_string(),
            time(spread.median),
            time(worst_time),
            format!("+{}", time(worst_time - spread.median)),
            names[worst].clone(),
        ];
        table.row(style, cells);
    }
    let compared = summaries
        .iter()
        .filter(|it| unit == Unit::Process || it.thread.is_some())
        .count();
    let verdict = match compared {
        1 => headline(format_args!("There is only one {noun}.")),
        _ => verdict(&spreads, &names, &count(compared, noun)),
    };
    format!("{verdict}\n{table}{rest}")
}

/// `all` is such as `4 processes`.
fn verdict(spreads: &[Spread<'_>], names: &[String], all: &str) -> String {
    let stragglers = stragglers(spreads, names.len());
    let Some((worst, others)) = stragglers.split_first() else {
        let waits = spreads
            .iter()
            .find(|it| it.is_waiting && it.worst().1 / 2 > it.median)
            .map(|it| {
                let (worst, extra) = (&names[it.worst().0], time(it.worst().1 - it.median));
                headline(format_args!(
                    "{worst} spends {extra} more in {}, which is taken for waiting.",
                    it.name
                ))
            });
        return headline(format_args!(
            "Of {all}, none has notably more work than the median."
        )) + &waits.unwrap_or_default();
    };
    let mut text = headline(format_args!(
        "Of {all}, {} is behind: it works {} longer than the median, {} of that in {}.",
        names[worst.summary],
        time(worst.extra_work),
        time(worst.most_in.1),
        spreads[worst.most_in.0].name,
    ));
    let close = others
        .iter()
        .filter(|other| other.extra_work >= worst.extra_work / 2)
        .map(|other| {
            let (name, range) = (&names[other.summary], spreads[other.most_in.0].name);
            format!("{name} ({}, most in {range})", time(other.extra_work))
        });
    let close = Vec::from_iter(close);
    if !close.is_empty() {
        text += &headline(format_args!(
            "Also over the median, by work or by waiting: {}.",
            some_of(&close)
        ));
    }
    text
}

/// The shortest names that tell the summaries apart.
fn names(summaries: &[Summary]) -> Vec<String> {
    let mut labels = Vec::from_iter(
        summaries
            .iter()
            .map(|it| (it.process.rank(), it.process.label())),
    );
    labels.dedup();
    let has_own_ranks = labels
        .windows(2)
        .all(|pair| pair[0].0.is_some() && pair[0].0 != pair[1].0);
    let names = summaries.iter().map(
        |Summary {
             process, thread, ..
         }| {
            let process = match process.rank() {
                Some(rank) if has_own_ranks => format!("rank {rank}"),
                _ => process.label(),
            };
            match thread {
                Some(thread) if labels.len() == 1 => thread.clone(),
                Some(thread) => format!("{thread} of {process}"),
                None => process,
            }
        },
    );
    names.collect()
}
