//! The tables under the headline, each as text and as JSON.

use std::cmp::Reverse;

use annotate_trace::summary::Length;
use serde_json::{Value, json};

use super::names::Names;
use crate::analysis::stragglers::{Group, Spread, spreads};
use crate::present::{Align, DIM, PLAIN, Table, Text, time};

/// For each group, the median and the worst self time of each row.
pub(super) fn of_peers(names: &Names<'_>, groups: &[Group]) -> (Text, Value) {
    let (mut text, mut values) = (Text::default(), Vec::new());
    for group in groups {
        let points = &group.verdict.meeting_points;
        let mut spreads = spreads(names.survey, &group.members);
        spreads.sort_by_key(|it| points.contains(&it.row));
        let is_threads = names.survey.members[group.members[0]].thread.is_some();
        if !spreads.is_empty() {
            let title = match groups.len() > 1 || is_threads {
                true => Text::default().heading(names.group(group), ""),
                false => Text::default(),
            };
            let plural = if is_threads { "threads" } else { "processes" };
            text = text.then(title.table(spread_table(names, group, &spreads, plural)));
        }
        let spreads = spreads.iter().map(|it| {
            json!({
                "domain": names.survey.rows.key(it.row).domain,
                "name": names.row(it.row),
                "members": it.owners,
                "median_self_ns": it.median.nanos,
                "worst_self_ns": it.worst.nanos,
                "unfinished": it.median.is_bound || it.worst.is_bound,
                "worst": names.member(it.worst_member),
            })
        });
        values.push(json!({
            "title": names.group(group),
            "members": Vec::from_iter(group.members.iter().map(|&it| names.member(it))),
            "meeting_points": Vec::from_iter(points.iter().map(|&row| names.row(row))),
            "ranges": Vec::from_iter(spreads),
        }));
    }
    (text, values.into())
}

fn spread_table(names: &Names<'_>, group: &Group, spreads: &[Spread], plural: &str) -> Table {
    let mut table = Table::new(&[
        ("domain", Align::Left),
        ("name", Align::Left),
        (plural, Align::Right),
        ("median self", Align::Right),
        ("worst self", Align::Right),
        ("over", Align::Right),
        ("worst", Align::Left),
    ]);
    for spread in spreads {
        let (style, suffix) = match group.verdict.meeting_points.contains(&spread.row) {
            true => (DIM, " (meeting point)"),
            false => (PLAIN, ""),
        };
        let sign = match (spread.worst.is_bound, spread.median.is_bound) {
            (true, false) => "≥ ",
            _ => "",
        };
        let cells = [
            names.survey.rows.key(spread.row).domain.clone(),
            names.row(spread.row) + suffix,
            spread.owners.to_string(),
            spread.median.to_string(),
            spread.worst.to_string(),
            format!("{sign}+{}", time(spread.worst.nanos - spread.median.nanos)),
            names.member(spread.worst_member).to_owned(),
        ];
        table.row(style, cells);
    }
    table.limited()
}

/// Each thread's busy share, the busiest first.
pub(super) fn of_threads(names: &Names<'_>) -> (Text, Value) {
    let mut table = Table::new(&[
        ("thread", Align::Left),
        ("busy", Align::Right),
        ("in ranges", Align::Right),
        ("most in", Align::Left),
    ]);
    let mut threads = Vec::from_iter(names.survey.members.iter().enumerate());
    threads.sort_by_key(|(_, it)| Reverse(it.profile.busy_share().to_bits()));
    let mut values = Vec::new();
    for (at, member) in threads {
        let (rows, share) = (&member.profile.rows, member.profile.busy_share());
        let most = rows.iter().max_by_key(|(_, times)| times.self_time);
        let most = most.map_or(String::new(), |(&row, _)| names.row(row));
        let in_ranges = Length {
            nanos: member.profile.in_ranges,
            is_bound: rows.values().any(|it| it.is_bound),
        };
        let percent = format!("{:.0}%", 100.0 * share);
        let cells = [names.member(at), &percent, &in_ranges.to_string(), &most];
        table.row(PLAIN, cells);
        values.push(json!({
            "process": member.process.label(),
            "rank": member.process.rank(),
            "thread": member.thread,
            "busy": share,
            "busy_ns": in_ranges.nanos,
            "unfinished": in_ranges.is_bound,
            "name": most,
        }));
    }
    match values.is_empty() {
        true => (Text::default(), values.into()),
        false => (table.limited().into(), values.into()),
    }
}
