//! Which ranges a written trace nests in their parents, and which get an arrow from them.

use std::cmp::Reverse;
use std::mem;

use annotate_trace::drawing::{Drawing, Flow};
use annotate_trace::format::MAX_DEPTH;
use annotate_trace::model::{EventId, RangeId};
use annotate_trace::text::stable_hash;
use foldhash::HashMap;

use super::ranges::{Range, RangeSink};
use crate::source::Process;

/// A parent's event lists its arrows, and must stay a packet that readers take.
const MAX_FLOWS_OUT: u64 = 1 << 20;

/// For one process: by their beginnings, the ranges that are drawn in a special way.
pub(crate) type Layout = HashMap<EventId, Placement>;

#[derive(Default)]
pub(crate) struct Placement {
    /// It lacks [`Drawing::inside`].
    pub(crate) arrows: Option<Box<Drawing>>,
    pub(crate) nest: Option<Nest>,
}

/// The place of a start/end range on a track that it shares.
#[derive(Clone, Copy)]
pub(crate) struct Nest {
    /// The beginning of the outermost range there.
    pub(crate) owner: EventId,
    /// A parent's is lower than its children's, and theirs go by time.
    pub(crate) order: usize,
    /// 0 for the owner.
    pub(crate) depth: u32,
    /// For the owner: how many ranges the track has, itself included.
    pub(crate) members: u32,
}

/// A range that is a parent or a child.
struct Related {
    begun_by: EventId,
    id: RangeId,
    parent: RangeId,
    start: u64,
    end: u64,
    can_nest: bool,
}

/// Works out a layout for each process of a file.
#[derive(Default)]
pub(crate) struct Planner {
    pub(crate) layouts: Vec<Layout>,
    related: Vec<Related>,
    /// With its first time, it keeps the ids of its flows from those of other processes.
    process_hash: u64,
}

impl RangeSink for Planner {
    type State = ();

    fn begin_process(&mut self, process: &Process) {
        let name = format!(
            "{} {:?} {}",
            process.label(),
            process.wall_offset,
            process.info.identity
        );
        self.process_hash = stable_hash(&name) >> 2;
    }

    fn end(&mut self, range: Range, (): ()) {
        // The viewer shows a poll on its thread, and arrows to each would hide the others.
        let parent = range.parent.filter(|_| !range.is_poll).unwrap_or_default();
        if range.id != RangeId::NONE || parent != RangeId::NONE {
            self.related.push(Related {
                begun_by: range.begun_by,
                id: range.id,
                parent,
                start: range.start,
                end: range.end(),
                can_nest: range.thread.is_none() && range.track.is_none() && !range.is_split,
            });
        }
    }

    fn end_process(&mut self) {
        let mut ranges = mem::take(&mut self.related);
        ranges.sort_unstable_by_key(|range| (range.start, Reverse(range.end), range.begun_by));
        let mut layout = Layout::default();
        let apart = nest_children(&ranges, &mut layout);
        let first_time = ranges.first().map_or(0, |range| range.start);
        add_arrows(apart, self.process_hash ^ first_time, &mut layout);
        self.layouts.push(layout);
    }
}

/// Each pair is a parent and its child.
fn add_arrows(mut pairs: Vec<(EventId, EventId)>, mut next_flow: u64, layout: &mut Layout) {
    pairs.sort_unstable();
    for family in pairs.chunk_by(|a, b| a.0 == b.0) {
        let first_of_parent = next_flow;
        for &(_, child) in family.iter().take(MAX_FLOWS_OUT as usize) {
            arrows_of(layout, child).flow_in = Some(Flow {
                id: next_flow,
                first_of_parent,
            });
            next_flow += 1;
        }
        arrows_of(layout, family[0].0).flows_out = first_of_parent..next_flow;
    }
}

fn arrows_of(layout: &mut Layout, range: EventId) -> &mut Drawing {
    layout
        .entry(range)
        .or_default()
        .arrows
        .get_or_insert_default()
}

/// Nests each child that lies within its parent, and after the sibling that was nested before it.
/// Returns each other child, after its parent. `ranges` are in the order of their starts.
fn nest_children(ranges: &[Related], layout: &mut Layout) -> Vec<(EventId, EventId)> {
    let mut apart = Vec::new();
    // By id: a range's place in `ranges`, and the time from which it has room for a child.
    let mut parents: HashMap<RangeId, (usize, u64)> = HashMap::default();
    for (order, child) in ranges.iter().enumerate() {
        if let Some((parent_order, free_from)) = parents.get_mut(&child.parent) {
            let parent = &ranges[*parent_order];
            let above = layout
                .get(&parent.begun_by)
                .and_then(|it| it.nest)
                .unwrap_or(Nest {
                    owner: parent.begun_by,
                    order: *parent_order,
                    depth: 0,
                    members: 1,
                });
            let fits = (*free_from..parent.end).contains(&child.start) && child.end <= parent.end;
            if fits && parent.can_nest && child.can_nest && above.depth + 1 < MAX_DEPTH {
                *free_from = child.end;
                layout
                    .entry(above.owner)
                    .or_default()
                    .nest
                    .get_or_insert(above)
                    .members += 1;
                layout.entry(child.begun_by).or_default().nest = Some(Nest {
                    order,
                    depth: above.depth + 1,
                    ..above
                });
            } else {
                apart.push((parent.begun_by, child.begun_by));
            }
        }
        if child.id != RangeId::NONE {
            parents.insert(child.id, (order, child.start));
        }
    }
    apart
}
