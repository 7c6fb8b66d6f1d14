//! When the calls that are kept apart, and the ranges inside them, may have waited.

use annotate_trace::model::{EventId, RangeId};
use foldhash::HashMap;

use super::{CallTree, NodeId};
use crate::analysis::ranges::{Range, Stretch};

/// A stretch in which a range had no event.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    /// The range's beginning.
    pub(crate) range: EventId,
    pub(crate) stretch: Stretch,
    /// How much of the stretch it may have waited for. Nothing tells where in the stretch that was.
    pub(crate) nanos: u64,
}

/// Takes in those ranges of one process.
#[derive(Default)]
pub(super) struct Waits {
    started: Vec<Started>,
    /// By the id of a future.
    polls: HashMap<RangeId, Cover>,
    /// By the id of any parent: its polls and its children.
    children: HashMap<RangeId, Cover>,
}

/// A start/end range. Its polls and children may come later in the file.
struct Started {
    node: NodeId,
    begun_by: EventId,
    id: RangeId,
    parent: Option<RangeId>,
    stretch: Stretch,
}

impl Waits {
    pub(super) fn add(&mut self, range: &Range, node: NodeId, tree: &mut CallTree) {
        if range.site.is_device {
            return;
        }
        if let Some(parent) = range.parent.and_then(RangeId::get) {
            self.children
                .entry(parent)
                .or_default()
                .add(range.stretch());
            if range.is_poll {
                self.polls.entry(parent).or_default().add(range.stretch());
            }
        }
        if range.thread.is_none() {
            self.started.push(Started {
                node,
                begun_by: range.begun_by,
                id: range.id,
                parent: range.parent,
                stretch: range.stretch(),
            });
        } else if let Some(cpu) = range.self_cpu() {
            let wait = Wait {
                range: range.begun_by,
                stretch: range.longest_alone,
                nanos: (range.self_time.nanos - cpu).min(range.longest_alone.length()),
            };
            tree.nodes[node].add_wait(Some(wait));
        }
    }

    pub(super) fn end_process(self, tree: &mut CallTree) {
        let none = Cover::default();
        for range in self.started {
            let stretch =
                (self.children.get(&range.id).unwrap_or(&none)).longest_gap(range.stretch);
            let node = &mut tree.nodes[range.node];
            node.add_wait(Some(Wait {
                range: range.begun_by,
                stretch,
                nanos: stretch.length(),
            }));
            let polls = range
                .parent
                .and_then(|it| self.polls.get(&it))
                .unwrap_or(&none);
            // An awaited future runs only in its parent's polls. A spawned one begins or ends outside them.
            let running = match polls.holds(range.stretch.from) && polls.holds(range.stretch.to) {
                true => polls.0.iter().map(|it| it.overlap(range.stretch)).sum(),
                false => range.stretch.length(),
            };
            node.most_running = node.most_running.saturating_add(running);
        }
    }
}

/// Stretches in order, which do not overlap. Of very many, those that are nearest become one.
#[derive(Default)]
struct Cover(Vec<Stretch>);

impl Cover {
    const MOST: usize = 64;

    fn add(&mut self, mut new: Stretch) {
        let first = self.0.partition_point(|it| it.to < new.from);
        let end = self.0.partition_point(|it| it.from <= new.to);
        for touched in self.0.drain(first..end) {
            (new.from, new.to) = (new.from.min(touched.from), new.to.max(touched.to));
        }
        self.0.insert(first, new);
        if self.0.len() > Self::MOST
            && let Some(at) =
                (1..self.0.len()).min_by_key(|&at| self.0[at].from - self.0[at - 1].to)
        {
            self.0[at - 1].to = self.0.remove(at).to;
        }
    }

    fn holds(&self, time: u64) -> bool {
        self.0.iter().any(|it| (it.from..=it.to).contains(&time))
    }

    fn longest_gap(&self, within: Stretch) -> Stretch {
        let froms = [within.from]
            .into_iter()
            .chain(self.0.iter().map(|it| it.to));
        let tos = self.0.iter().map(|it| it.from).chain([within.to]);
        let gaps = froms.zip(tos).map(|(from, to)| Stretch {
            from: from.max(within.from),
            to: to.min(within.to),
        });
        gaps.max_by_key(|it| it.length()).unwrap_or(within)
    }
}
