//! The rows that `top` shows, and their order.

use std::collections::HashMap;

use annotate_trace::summary::SummaryRow;
use anyhow::Result;

use crate::analysis::call_tree::read_all;
use crate::analysis::summaries::{Unit, add_up, sorted_rows, summarize};
use crate::commands::columns::Column;
use crate::source::{ProcessLog, Selection, Sources};

/// What a process did in one stretch of time.
pub(super) struct Rows {
    pub(super) process: String,
    /// The length of the stretch, in nanoseconds.
    pub(super) length: u64,
    pub(super) notes: Vec<String>,
    flat: Vec<Node>,
    tree: Vec<Node>,
}

struct Node {
    row: SummaryRow,
    /// The index of an earlier node.
    parent: Option<usize>,
}

/// What the user has chosen to see.
pub(super) struct View {
    pub(super) is_tree: bool,
    pub(super) sorted_by: Column,
    /// Part of a name or a domain, in any case.
    pub(super) filter: String,
}

impl Rows {
    pub(super) fn of(log: ProcessLog, selection: &Selection) -> Result<Self> {
        let (process, length) = (log.process().label(), log.window.to - log.window.from);
        let sources = Sources::of_logs(vec![log], selection)?;
        let (summaries, mut notes) = summarize(&sources, Unit::Process)?;
        let flat = sorted_rows(&add_up(&summaries)).into_iter();
        let (calls, mut tree, mut places) = (read_all(&sources)?, Vec::new(), HashMap::new());
        for id in calls.ids() {
            if let Some(row) = calls[id].totals().into_row() {
                let parent = places.get(&calls[id].parent).copied();
                places.insert(id, tree.len());
                tree.push(Node { row, parent });
            }
        }
        notes.extend(calls.note());
        Ok(Self {
            process,
            length,
            notes,
            flat: flat.map(|row| Node { row, parent: None }).collect(),
            tree,
        })
    }

    /// Each row after its depth, and before its children. A row that matches keeps its callers.
    pub(super) fn arranged(&self, view: &View) -> Vec<(usize, &SummaryRow)> {
        let nodes = if view.is_tree { &self.tree } else { &self.flat };
        let filter = view.filter.trim().to_lowercase();
        let matches = |text: &String| text.to_lowercase().contains(&filter);
        let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
        for (at, Node { row, parent }) in nodes.iter().enumerate().rev() {
            if matches(&row.name) || matches(&row.domain) || children.contains_key(&Some(at)) {
                children.entry(*parent).or_default().push(at);
            }
        }
        let mut last_first = |parent, depth| {
            let mut siblings = children.remove(&parent).unwrap_or_default();
            siblings.sort_by(|&a, &b| {
                let (a, b) = (&nodes[a].row, &nodes[b].row);
                view.sorted_by
                    .compare(b, a)
                    .then_with(|| b.name.cmp(&a.name))
            });
            Vec::from_iter(siblings.into_iter().map(|at| (depth, at)))
        };
        let (mut waiting, mut arranged) = (last_first(None, 0), Vec::new());
        while let Some((depth, at)) = waiting.pop() {
            arranged.push((depth, &nodes[at].row));
            waiting.extend(last_first(Some(at), depth + 1));
        }
        arranged
    }
}
