//! The rows that `top` shows, and their order.

use std::cmp::Ordering;
use std::collections::HashMap;

use annotate_trace::summary::{Measure, SummaryRow};
use annotate_trace::text::for_terminal;
use anyhow::Result;

use crate::analysis::call_tree::read_all;
use crate::analysis::summaries::{Unit, add_up, sorted_rows, summarize};
use crate::source::{ProcessLog, Selection, Sources};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    Name,
    Domain,
    Calls,
    /// An index into [`SummaryRow::times`].
    Time(usize),
    Measure(Measure),
}

impl Column {
    const TIMES: [&str; 6] = ["total", "self", "mean", "p50", "p99", "max"];
    pub(super) const TOTAL: Self = Self::Time(0);

    /// Those that have something to say of these rows, and the one that they are sorted by.
    pub(super) fn all_for(rows: &[&SummaryRow], sorted_by: Self) -> Vec<Self> {
        let telling = Measure::telling(rows);
        let is_shown = |it: &Measure| telling.contains(it) || sorted_by == Self::Measure(*it);
        let measures = Measure::ALL.into_iter().filter(is_shown).map(Self::Measure);
        let times = (0..Self::TIMES.len()).map(Self::Time);
        let first = [Self::Name, Self::Domain, Self::Calls].into_iter();
        first.chain(times).chain(measures).collect()
    }

    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Domain => "domain",
            Self::Calls => "calls",
            Self::Time(at) => Self::TIMES[at],
            Self::Measure(measure) => measure.heading(),
        }
    }

    pub(super) fn text(self, row: &SummaryRow) -> String {
        match self {
            Self::Name => for_terminal(&row.name),
            Self::Domain => for_terminal(&row.domain),
            Self::Calls => row.calls.to_string(),
            Self::Time(at) => row.lengths()[at].to_string(),
            Self::Measure(measure) => measure.text(row),
        }
    }

    /// Text goes by the alphabet, and numbers from the largest down.
    fn compare(self, a: &SummaryRow, b: &SummaryRow) -> Ordering {
        let by_column = match self {
            Self::Name => Ordering::Equal,
            Self::Domain => a.domain.cmp(&b.domain),
            Self::Calls => b.calls.cmp(&a.calls),
            Self::Time(at) => b.times()[at].cmp(&a.times()[at]),
            Self::Measure(measure) => b.measure(measure).cmp(&a.measure(measure)),
        };
        by_column.then_with(|| a.name.cmp(&b.name))
    }
}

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
            siblings.sort_by(|&a, &b| view.sorted_by.compare(&nodes[b].row, &nodes[a].row));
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
