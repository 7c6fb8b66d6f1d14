//! Builds the call tree of one file.
//!
//! A parent may come later in the file than its child. So a first read puts each range that names a
//! parent at the root, and notes where each id then lies. If any range did name one, a second read
//! puts it in its place.

use std::mem;

use annotate_trace::model::{EventId, RangeId};
use anyhow::Result;
use foldhash::HashMap;

use super::waits::Waits;
use super::{CallTree, NodeId, ROOT, Step};
use crate::analysis::ranges::{Range, RangeSink, Ranges};
use crate::source::{Sample, Source, Sources};

/// The calls that are kept apart: by their process's place in the file and their beginning, the
/// number that [`Step::call`] is to have.
pub(crate) type Calls = HashMap<(usize, EventId), usize>;

/// The tree of all files together.
pub(crate) fn read_all(sources: &Sources) -> Result<CallTree> {
    let mut all = CallTree::default();
    sources.for_each(
        |source| read_tree(source, &Calls::default()),
        |tree| {
            all.add_subtree(&tree, ROOT);
            Ok(())
        },
    )?;
    Ok(all)
}

pub(crate) fn read_tree(source: &mut Source<'_>, calls: &Calls) -> Result<CallTree> {
    let first = source.read(|| Ranges::new(Builder::new(calls, None)))?.sink;
    if !first.has_named_parents {
        return Ok(first.tree);
    }
    let mut first = Some(first);
    let second = source.read(|| Ranges::new(Builder::new(calls, first.take().map(Box::new))))?;
    let mut tree = second.sink.tree;
    tree.hand_down_self_time();
    Ok(tree)
}

/// Where a range lies.
#[derive(Clone, Copy, Default)]
struct Place {
    /// In the first read: the nearest parent that it or a range around it has named. Its path leads
    /// on from that range.
    below: RangeId,
    node: NodeId,
}

#[derive(Default)]
struct State {
    place: Place,
    /// Whether it adds to its node's calls. A poll of a known future does not.
    is_counted: bool,
}

struct Builder<'a> {
    calls: &'a Calls,
    tree: CallTree,
    /// How many processes have ended.
    process: usize,
    /// In the first read, the place of each range with an id. In the second, that of each parent so far.
    places: HashMap<RangeId, Place>,
    /// By process, in the first read.
    places_by_process: Vec<HashMap<RangeId, Place>>,
    has_named_parents: bool,
    /// In the second read, by parent: the latest end of an opaque child.
    covered_until: HashMap<RangeId, u64>,
    waits: Waits,
    /// In the second read.
    first: Option<Box<Self>>,
}

impl<'a> Builder<'a> {
    fn new(calls: &'a Calls, first: Option<Box<Self>>) -> Self {
        Self {
            calls,
            tree: CallTree::default(),
            process: 0,
            places: HashMap::default(),
            places_by_process: Vec::new(),
            has_named_parents: false,
            covered_until: HashMap::default(),
            waits: Waits::default(),
            first,
        }
    }

    /// Adds an opaque child's time to what covers its parent, but for what its siblings have covered.
    fn cover_parent(&mut self, range: &Range, node: NodeId) {
        if let Some(parent) = range.parent.and_then(RangeId::get)
            && self.first.is_some()
            && self.tree[node].is_opaque()
        {
            let until = self.covered_until.entry(parent).or_default();
            let new = range.end().saturating_sub(range.start.max(*until));
            *until = range.end().max(*until);
            let parent = self.tree[node].parent;
            let covered = &mut self.tree.nodes[parent].covered;
            *covered = covered.saturating_add(new);
        }
    }

    /// That of a parent. It is the root if the parent is not in the trace.
    fn place_of(&mut self, id: RangeId) -> Place {
        let Some(first) = &mut self.first else {
            self.has_named_parents |= id != RangeId::NONE;
            return Place {
                below: id,
                node: ROOT,
            };
        };
        // Each id is taken out as it is met, so that a circle of ids in a damaged file ends.
        let (mut unplaced, mut above) = (Vec::new(), id);
        while let Some(place) = first
            .places_by_process
            .get_mut(self.process)
            .and_then(|it| it.remove(&above))
        {
            unplaced.push((mem::replace(&mut above, place.below), place.node));
        }
        let mut place = self.places.get(&above).copied().unwrap_or_default();
        for (id, node) in unplaced.into_iter().rev() {
            let path = Vec::from_iter(first.tree.ancestry(node));
            for node in path.into_iter().rev() {
                place.node = self.tree.child(place.node, &node.step);
            }
            self.places.insert(id, place);
        }
        place
    }
}

impl RangeSink for Builder<'_> {
    type State = State;

    fn begin(&mut self, range: &Range, around: Option<&State>) -> State {
        let above = match range.parent {
            Some(parent) => self.place_of(parent),
            // The first release gave futures no parent, so they are at the root.
            None if range.is_poll => Place::default(),
            None => around.map(|around| around.place).unwrap_or_default(),
        };
        let step = Step {
            site: range.site.plain.as_ref().unwrap_or(&range.site).clone(),
            call: self.calls.get(&(self.process, range.begun_by)).copied(),
        };
        let has_future = range.is_poll && (above.node != ROOT || above.below != RangeId::NONE);
        let node = match step.call {
            None if has_future => above.node,
            _ => self.tree.child(above.node, &step),
        };
        match range.is_poll {
            true => self.tree.nodes[node].has_polls = true,
            false => self.tree.nodes[node].is_on_no_thread |= range.thread.is_none(),
        }
        State {
            place: Place { node, ..above },
            is_counted: node != above.node,
        }
    }

    fn end(&mut self, range: Range, State { place, is_counted }: State) {
        self.tree.nodes[place.node]
            .add_self_time(range.self_time.nanos, range.self_cpu().unwrap_or(0));
        let lost_time = &mut self.tree.nodes[place.node].lost_time;
        *lost_time = lost_time.saturating_add(range.lost_time);
        if is_counted {
            self.tree.add_call(place.node, &range);
            self.cover_parent(&range, place.node);
        }
        if self.tree[place.node].is_in_call {
            self.waits.add(&range, place.node, &mut self.tree);
        }
        if self.first.is_none() && range.id != RangeId::NONE {
            self.places.insert(range.id, place);
        }
    }

    fn sample(&mut self, sample: Sample, around: Option<&State>) {
        let node = around.map_or(ROOT, |it| it.place.node);
        self.tree.nodes[node].samples.add(self.process, sample);
    }

    fn end_process(&mut self) {
        let places = mem::take(&mut self.places);
        if self.first.is_none() {
            self.places_by_process.push(places);
        }
        self.covered_until.clear();
        mem::take(&mut self.waits).end_process(&mut self.tree);
        self.process += 1;
    }
}
