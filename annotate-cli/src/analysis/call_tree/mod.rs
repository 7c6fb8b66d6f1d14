//! The call tree: a node for each path of names from a root, across domains, threads and awaits.

mod builder;
mod cpu_time;
mod samples;
mod waits;

use std::cmp::Ordering;
use std::iter;
use std::sync::Arc;

use annotate_trace::summary::{
    DurationHistogram, Measure, OTHER_NAMES, SummaryRow, Totals, other_names,
};
use foldhash::{HashMap, HashSet};

use super::ranges::{Range, Site};

pub(crate) use builder::{Calls, read_all, read_tree};
pub(crate) use cpu_time::CpuTime;
pub(crate) use samples::{Function, ITSELF, NO_RANGE, Placed};
pub(crate) use waits::Wait;

/// Past either limit, a node's further children share one node, with all that is inside them.
/// Static names have more room, and each always gets one node.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 1000;

/// An index into the tree's nodes.
pub(crate) type NodeId = usize;

/// The parent of the ranges that have none.
pub(crate) const ROOT: NodeId = 0;

/// How a child differs from its siblings.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) site: Arc<Site>,
    /// The number of a call that is kept apart from the others of its site.
    pub(crate) call: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Node {
    pub(crate) step: Step,
    pub(crate) parent: NodeId,
    /// 1 for a child of the root.
    pub(crate) depth: usize,
    pub(crate) children: Vec<NodeId>,
    /// A future's self time is that of its polls.
    ranges: Totals,
    /// The polls whose future is not in the trace.
    polls: Totals,
    /// Of its time, that whose events were lost.
    lost_time: u64,
    /// Of its time, about how much had an [opaque](Self::is_opaque) child open.
    covered: u64,
    /// Whether its ranges are start/end ranges.
    is_on_no_thread: bool,
    has_polls: bool,
    /// Whether a call that is kept apart is this node or one above it.
    is_in_call: bool,
    /// This and the next are known only in such a call.
    pub(crate) longest_wait: Option<Wait>,
    /// The most time for which its start/end ranges can have run.
    most_running: u64,
    /// Whether it stands for all that is past the limits.
    is_shared: bool,
    /// Those of its self time. The root has those outside every range.
    samples: samples::Samples,
}

impl Node {
    /// Its ranges, with their name and place.
    pub(crate) fn totals(&self) -> Totals {
        let mut measures = self.counted().measures;
        measures[Measure::SelfCpu].sum = self.ranges.measures[Measure::SelfCpu]
            .sum
            .min(self.self_time());
        self.step.site.describe(Totals {
            measures,
            self_time: self.self_time(),
            ..self.counted().clone()
        })
    }

    pub(crate) fn calls(&self) -> u64 {
        self.counted().calls()
    }

    pub(crate) fn total(&self) -> u64 {
        self.counted().total
    }

    /// Whether any of its calls is unfinished.
    pub(crate) fn is_bound(&self) -> bool {
        self.counted().bounds.count() > 0
    }

    pub(crate) fn self_time(&self) -> u64 {
        self.ranges.self_time
    }

    /// `None` unless all its calls were measured.
    pub(crate) fn measure(&self, measure: Measure) -> Option<u64> {
        let measured = self.counted().measures[measure];
        (measured.calls > 0 && measured.calls == self.calls()).then_some(measured.sum)
    }

    /// Whether nothing tells when its ranges ran, as for a future without `polls`.
    pub(crate) fn is_opaque(&self) -> bool {
        self.is_on_no_thread && !self.has_polls && !self.step.site.is_device
    }

    /// The most self time that it can have without counting an opaque child's again.
    fn uncovered(&self) -> u64 {
        self.total().saturating_sub(self.covered)
    }

    fn add_self_time(&mut self, time: u64, cpu: u64) {
        let Totals {
            self_time,
            measures,
            ..
        } = &mut self.ranges;
        *self_time = self_time.saturating_add(time);
        measures[Measure::SelfCpu].sum = measures[Measure::SelfCpu].sum.saturating_add(cpu);
    }

    fn add_wait(&mut self, wait: Option<Wait>) {
        self.longest_wait = self
            .longest_wait
            .into_iter()
            .chain(wait)
            .max_by_key(|it| it.nanos);
    }

    fn counted(&self) -> &Totals {
        match self.ranges.calls() {
            0 => &self.polls,
            _ => &self.ranges,
        }
    }
}

pub(crate) struct CallTree {
    /// A parent comes before its children.
    nodes: Vec<Node>,
    by_step: HashMap<(NodeId, Step), NodeId>,
    /// The static sites that have a node.
    static_sites: HashSet<Arc<Site>>,
    /// By [`Step::call`].
    calls: HashMap<usize, NodeId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
            by_step: HashMap::default(),
            static_sites: HashSet::default(),
            calls: HashMap::default(),
        }
    }
}

impl std::ops::Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl CallTree {
    /// Every node but the root.
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        1..self.nodes.len()
    }

    /// The node, its parent and so on, without the root.
    pub(crate) fn ancestor_ids(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        iter::successors(Some(id), |&id| Some(self[id].parent)).take(self[id].depth)
    }

    fn ancestry(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        self.ancestor_ids(id).map(|id| &self[id])
    }

    /// The names from the outermost to the node's own.
    pub(crate) fn path(&self, id: NodeId) -> Vec<&str> {
        let mut names = Vec::from_iter(self.ancestry(id).map(|node| &*node.step.site.name));
        names.reverse();
        names
    }

    /// The time of a node that its children do not explain. For a future it includes waiting.
    /// A device works beside the host, so its spans explain nothing.
    pub(crate) fn own_time(&self, id: NodeId) -> u64 {
        let children = self[id].children.iter().map(|&child| &self[child]);
        let children = children
            .filter(|it| !it.step.site.is_device)
            .map(Node::total);
        let node = &self[id];
        let known = node.total().saturating_sub(node.lost_time);
        let running = match node.covered {
            0 => node.self_time(),
            _ => node.self_time().min(node.uncovered()),
        };
        running.max(children.fold(known, u64::saturating_sub))
    }

    /// A future's polls include those of the futures that it awaits. Where those have no ranges for
    /// their own polls, this hands them the self time that does not fit outside them.
    fn hand_down_self_time(&mut self) {
        for id in self.ids() {
            let node = &self[id];
            let mut excess = node.self_time().saturating_sub(node.uncovered());
            if !node.is_on_no_thread || node.covered == 0 || excess == 0 {
                continue;
            }
            let heirs = Vec::from_iter(
                node.children
                    .iter()
                    .copied()
                    .filter(|&it| self[it].is_opaque()),
            );
            let mut totals: u128 = heirs.iter().map(|&it| u128::from(self[it].total())).sum();
            for heir in heirs {
                let total = u128::from(self[heir].total());
                let share = (u128::from(excess) * total)
                    .checked_div(totals)
                    .unwrap_or(0) as u64;
                (excess, totals) = (excess - share, totals - total);
                self.nodes[id].ranges.self_time -= share;
                self.nodes[heir].add_self_time(share, 0);
            }
        }
    }

    /// Every node but the root, each before its children, and those with the largest total first.
    pub(crate) fn in_order(&self) -> Vec<NodeId> {
        self.in_order_of(|_, _| Ordering::Equal)
    }

    /// The same, but siblings go by `compare` first.
    pub(crate) fn in_order_of(&self, compare: impl Fn(NodeId, NodeId) -> Ordering) -> Vec<NodeId> {
        let (mut ordered, mut waiting) = (Vec::new(), vec![ROOT]);
        while let Some(id) = waiting.pop() {
            ordered.push(id);
            let mut children = self[id].children.clone();
            children.sort_by(|&a, &b| compare(a, b).then(self[b].total().cmp(&self[a].total())));
            waiting.extend(children.into_iter().rev());
        }
        ordered.split_off(1)
    }

    /// What the tree lacks, if it has reached a limit.
    pub(crate) fn note(&self) -> Option<String> {
        self.nodes.iter().any(|node| node.is_shared).then(|| {
            format!(
                "past {MAX_NODES} paths or a depth of {MAX_DEPTH}, ranges share a row {OTHER_NAMES}"
            )
        })
    }

    /// A row for each site, whoever called it.
    pub(crate) fn rows_by_site(&self) -> Vec<SummaryRow> {
        let mut sites: HashMap<_, Totals> = HashMap::default();
        for node in self.ids().map(|id| &self[id]) {
            let site = sites.entry(&node.step.site);
            (site.and_modify(|it| it.add(&node.totals()))).or_insert_with(|| node.totals());
        }
        sites.into_values().filter_map(Totals::into_row).collect()
    }

    /// The tree of one of the calls that are kept apart. That call is its one outermost node.
    pub(crate) fn of_call(&self, call: usize) -> Self {
        let mut tree = Self::default();
        if let Some(top) = self.calls.get(&call).copied() {
            tree.add_subtree(self, top);
        }
        tree
    }

    /// The tree upside down: the nodes that `is_wanted`, under each its callers, and so on.
    pub(crate) fn callers_of(&self, is_wanted: impl Fn(&Site) -> bool) -> Self {
        let mut callers = Self::default();
        for id in self.ids().filter(|&id| is_wanted(&self[id].step.site)) {
            // A recursion is caused by whoever makes its outermost call, whose time includes the rest.
            let mut outwards = Vec::from_iter(self.ancestry(id));
            let is_same = |node: &&Node| node.step.site == self[id].step.site;
            let depth = outwards.iter().rposition(is_same).unwrap_or(0);
            let mut totals = self[id].totals();
            if depth > 0 {
                totals.total = 0;
                for measure in [Measure::Cpu, Measure::Allocations, Measure::AllocatedBytes] {
                    totals.measures[measure].sum = 0;
                }
            }
            let mut caller = ROOT;
            for node in outwards.split_off(depth) {
                let above = caller;
                caller = callers.child(above, &node.step);
                if caller != above {
                    callers.nodes[caller].ranges.add(&totals);
                }
            }
        }
        callers
    }

    /// The child of `parent` that has this name and place.
    pub(crate) fn find(&self, parent: NodeId, step: &Step) -> Option<NodeId> {
        self.by_step.get(&(parent, step.clone())).copied()
    }

    /// Adds `top` and all that is inside it, with no call kept apart.
    fn add_subtree(&mut self, other: &Self, top: NodeId) {
        let mut waiting = vec![(top, ROOT)];
        while let Some((id, parent)) = waiting.pop() {
            let node = &other[id];
            let own = if id == ROOT {
                ROOT
            } else {
                let site = Arc::clone(&node.step.site);
                self.child(parent, &Step { site, call: None })
            };
            let target = &mut self.nodes[own];
            target.is_shared |= node.is_shared;
            target.samples.add_all(&node.samples);
            target.add_wait(node.longest_wait);
            if own == parent {
                target.add_self_time(node.self_time(), node.ranges.measures[Measure::SelfCpu].sum);
            } else {
                target.ranges.add(&node.ranges);
                target.polls.add(&node.polls);
                target.lost_time = target.lost_time.saturating_add(node.lost_time);
                target.covered = target.covered.saturating_add(node.covered);
                target.is_on_no_thread |= node.is_on_no_thread;
                target.has_polls |= node.has_polls;
                target.most_running = target.most_running.saturating_add(node.most_running);
            }
            waiting.extend(node.children.iter().rev().map(|&child| (child, own)));
        }
    }

    /// `parent` itself, if that is shared.
    fn child(&mut self, parent: NodeId, step: &Step) -> NodeId {
        if let Some(id) = self.find(parent, step) {
            return id;
        }
        let above = &self[parent];
        // The calls that are kept apart have room of their own.
        let room = if above.is_in_call {
            2 * MAX_NODES
        } else {
            MAX_NODES
        };
        let has_room_for_static = self.nodes.len() < 4 * MAX_NODES && above.depth < MAX_DEPTH;
        let is_first = || !self.static_sites.contains(&step.site);
        match step.call {
            None if step.site.is_static && (has_room_for_static || is_first()) => {
                self.add_node(parent, step.clone())
            }
            None if above.is_shared => parent,
            None if self.nodes.len() > room || above.depth >= MAX_DEPTH => {
                self.shared_child(parent, step.site.is_device)
            }
            _ => self.add_node(parent, step.clone()),
        }
    }

    fn shared_child(&mut self, parent: NodeId, is_device: bool) -> NodeId {
        let site = Site {
            name: other_names(is_device),
            is_device,
            ..Site::default()
        };
        let step = Step {
            site: site.into(),
            call: None,
        };
        let id = self
            .find(parent, &step)
            .unwrap_or_else(|| self.add_node(parent, step));
        self.nodes[id].is_shared = true;
        id
    }

    fn add_node(&mut self, parent: NodeId, step: Step) -> NodeId {
        let id = self.nodes.len();
        self.by_step.insert((parent, step.clone()), id);
        if step.site.is_static {
            self.static_sites.insert(Arc::clone(&step.site));
        }
        self.calls.extend(step.call.map(|call| (call, id)));
        self.nodes[parent].children.push(id);
        self.nodes.push(Node {
            parent,
            depth: self[parent].depth + 1,
            is_in_call: self[parent].is_in_call || step.call.is_some(),
            step,
            ..Node::default()
        });
        id
    }

    /// Its self time is added apart from this.
    fn add_call(&mut self, id: NodeId, range: &Range) {
        let batch = DurationHistogram::batch_for(self.nodes.len());
        let node = &mut self.nodes[id];
        let totals = if range.is_poll {
            &mut node.polls
        } else {
            &mut node.ranges
        };
        totals.total = totals.total.saturating_add(range.length.nanos);
        totals.add_call(range.length, batch);
        (totals.measures).add_call(
            &range.usage,
            range.length.nanos,
            range.self_cpu().map(|_| 0),
            true,
        );
    }
}
