//! `report --tree` and `report --callers`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use annotate_trace::summary::{POLL_SUFFIX, SummaryRow, overhead_note};
use anyhow::Result;

use crate::analysis::call_tree::{CallTree, NodeId, ROOT, read_all};
use crate::commands::FormatArgument;
use crate::commands::columns::Column;
use crate::commands::rows::{note_on_partial_measures, summary_cells, summary_columns};
use crate::names::{self, plain_name};
use crate::present::{Align, Answer, PLAIN, Records, Table, branches, time};
use crate::source::Sources;

pub(in crate::commands) fn print(
    sources: &Sources,
    callers_of: Option<&str>,
    order: Column,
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
    let rows = rows_in_order(&tree, order);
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
        _ if rows.is_empty() => super::no_ranges(sources),
        Some(_) => table(&tree, &rows, "name, and its callers", order).into(),
        None => table(&tree, &rows, "name", order).into(),
    };
    format.print(Answer {
        headline: callers_of.and_then(|_| costliest_caller(&tree)),
        text: &table,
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

/// Each before its children.
pub(in crate::commands) fn rows_in_order(
    tree: &CallTree,
    order: Column,
) -> Vec<(NodeId, SummaryRow)> {
    let mut rows = HashMap::<_, _>::from_iter(
        tree.ids()
            .filter_map(|id| Some((id, tree[id].totals().into_row()?))),
    );
    let ids = tree.in_order_of(|a, b| match (rows.get(&a), rows.get(&b)) {
        (Some(a), Some(b)) => order.compare(a, b),
        (a, b) => b.is_some().cmp(&a.is_some()),
    });
    ids.into_iter()
        .filter_map(|id| Some((id, rows.remove(&id)?)))
        .collect()
}

/// The columns of numbers, of which a tree has room for fewer than a summary.
pub(in crate::commands) fn number_columns(rows: &[&SummaryRow], order: Column) -> Vec<Column> {
    let is_spared =
        |it: &Column| ["p50", "max", "unfinished"].contains(&it.heading()) && *it != order;
    let columns = Column::telling(rows, order).into_iter();
    columns
        .filter(|it| it.align() == Align::Right && !is_spared(it))
        .collect()
}

fn table(tree: &CallTree, all: &[(NodeId, SummaryRow)], heading: &str, order: Column) -> Table {
    let room = Some(Table::room_for(all.len())).filter(|&it| it < all.len());
    let shown = largest(tree, room.unwrap_or(usize::MAX));
    let (ids, rows): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|it| shown.contains(&it.0))
        .map(|it| (it.0, &it.1))
        .unzip();
    let numbers = number_columns(&rows, order);
    let texts = [(heading, Align::Left), ("domain", Align::Left)].into_iter();
    let mut table = Table::new(&Vec::from_iter(
        texts.chain(numbers.iter().map(|it| (it.heading(), Align::Right))),
    ));
    let branches = branches(&Vec::from_iter(ids.iter().map(|&id| tree[id].depth - 1)));
    for (row, branch) in rows.into_iter().zip(branches) {
        let texts = [branch + &row.name, row.domain.clone()].into_iter();
        table.row(PLAIN, texts.chain(numbers.iter().map(|it| it.text(row))));
    }
    table.among(all.len())
}

/// The nodes with the largest totals, and those above them: about `room` in all.
pub(in crate::commands) fn largest(tree: &CallTree, room: usize) -> HashSet<NodeId> {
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
