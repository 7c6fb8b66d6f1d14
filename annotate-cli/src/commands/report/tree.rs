//! `report --tree` and `report --callers`.

use std::cmp::Reverse;
use std::collections::HashSet;

use annotate_trace::summary::{Measure, POLL_SUFFIX, SummaryRow, overhead_note};
use anyhow::Result;

use crate::analysis::call_tree::{CallTree, NodeId, ROOT, read_all};
use crate::analysis::names;
use crate::analysis::row_identity::plain_name;
use crate::commands::FormatArgument;
use crate::commands::rows::{note_on_partial_measures, summary_cells, summary_columns};
use crate::present::{Align, Answer, PLAIN, Records, Table, branches, time};
use crate::source::Sources;

pub(in crate::commands) fn print(
    sources: &Sources,
    callers_of: Option<&str>,
    format: &FormatArgument,
) -> Result<()> {
    let mut tree = read_all(sources)?;
    if let Some(pattern) = callers_of {
        // Polls are folded into their future.
        let pattern = pattern.strip_suffix(POLL_SUFFIX).unwrap_or(pattern);
        let pattern = &*plain_name(pattern);
        let callers = tree.callers_of(|site| names::matches(pattern, &site.name));
        if callers.ids().next().is_none() {
            return Err(names::no_match(
                pattern,
                tree.ids().map(|id| &*tree[id].step.site.name),
            ));
        }
        tree = callers;
    }
    let mut notes = Vec::from_iter(sources.notes().into_iter().chain(tree.note()));
    let widened = callers_of.filter(|&name| plain_name(name) != name);
    notes.extend(widened.map(|name| {
        format!(
            "a tree has no row for {name} alone, so these are the callers of every {}",
            plain_name(name)
        )
    }));
    let rows = tree
        .in_order()
        .into_iter()
        .filter_map(|id| Some((id, tree[id].totals().into_row()?)));
    let rows = Vec::from_iter(rows);
    notes.extend(callers_of.map_or_else(|| overhead_note(&tree.rows_by_site()), |_| None));
    notes.extend(note_on_partial_measures(rows.iter().map(|(_, row)| row)));
    let records = || {
        let cells = rows.iter().map(|(id, row)| {
            let depth = tree[*id].depth as u64 - 1;
            summary_cells(row, [depth.into(), tree.path(*id).join(" > ").into()])
        });
        Records {
            columns: summary_columns(&["depth", "path"]),
            rows: cells.collect(),
        }
    };
    let table = || match callers_of {
        _ if rows.is_empty() => "No ranges were recorded.\n".to_owned(),
        Some(_) => table(&tree, &rows, "name, and its callers"),
        None => table(&tree, &rows, "name"),
    };
    format.print(Answer {
        headline: callers_of.and_then(|_| costliest_caller(&tree)),
        table: &table,
        records: &records,
        members: Vec::new(),
        notes: &notes,
    })
}

/// `callers` is a tree that is upside down.
fn costliest_caller(callers: &CallTree) -> Option<String> {
    let largest = |id: NodeId| {
        callers[id]
            .children
            .iter()
            .copied()
            .max_by_key(|&child| callers[child].total())
    };
    let callee = largest(ROOT)?;
    let (callee, caller) = (&callers[callee], &callers[largest(callee)?]);
    let called = callee.children.iter().map(|&child| callers[child].total());
    let from_top = called.fold(callee.total(), u64::saturating_sub);
    if from_top > caller.total() {
        let (name, time) = (&callee.step.site.name, time(from_top));
        return Some(format!(
            "Most of the time in {name}, {time}, is in calls that have no annotated caller."
        ));
    }
    Some(format!(
        "{} causes {:.0}% of the time in {}: {} in {} of its {} calls.",
        caller.step.site.name,
        100.0 * caller.total() as f64 / callee.total().max(1) as f64,
        callee.step.site.name,
        time(caller.total()),
        caller.calls(),
        callee.calls(),
    ))
}

fn table(tree: &CallTree, rows: &[(NodeId, SummaryRow)], heading: &str) -> String {
    let (room, rest) = Table::room_for(rows.len());
    let shown = largest(tree, if rest.is_empty() { usize::MAX } else { room });
    let rows = Vec::from_iter(rows.iter().filter(|(id, _)| shown.contains(id)));
    let measures = Measure::telling(&Vec::from_iter(rows.iter().map(|(_, row)| row)));
    let numbers = ["calls", "total", "self", "mean", "p99"].into_iter();
    let numbers = numbers.chain(measures.iter().map(|it| it.heading()));
    let texts = [(heading, Align::Left), ("domain", Align::Left)].into_iter();
    let mut table = Table::new(&Vec::from_iter(
        texts.chain(numbers.map(|it| (it, Align::Right))),
    ));
    let branches = branches(&Vec::from_iter(
        rows.iter().map(|(id, _)| tree[*id].depth - 1),
    ));
    for ((_, row), branch) in rows.into_iter().zip(branches) {
        let [total, self_time, mean, _, p99, _] = row.lengths();
        let times = [total, self_time, mean, p99].map(|it| it.to_string());
        let texts = [
            branch + &row.name,
            row.domain.clone(),
            row.calls.to_string(),
        ];
        let measures = measures.iter().map(|it| it.text(row));
        table.row(PLAIN, texts.into_iter().chain(times).chain(measures));
    }
    format!("{table}{rest}")
}

/// The nodes with the largest totals, and those above them: about `room` in all.
fn largest(tree: &CallTree, room: usize) -> HashSet<NodeId> {
    let mut ids = Vec::from_iter(tree.ids());
    ids.sort_by_key(|&id| Reverse(tree[id].total()));
    let mut shown = HashSet::from([ROOT]);
    for mut id in ids {
        while shown.insert(id) {
            id = tree[id].parent;
        }
        if shown.len() > room {
            break;
        }
    }
    shown
}
