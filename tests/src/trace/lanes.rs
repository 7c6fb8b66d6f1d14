//! Pairs the beginnings and ends that a reader finds, and checks that they nest.

use std::collections::HashMap;

use super::{Arguments, Ending, Kind, Slice};

/// Tells one stack of ranges in a file from the others.
pub(super) type LaneId = (Kind, u32, u64);

#[derive(Default)]
struct Lane {
    open: Vec<(u64, Slice)>,
    latest: i64,
}

pub(super) struct Lanes<'a> {
    lanes: HashMap<LaneId, Lane>,
    begun: u64,
    visit: &'a mut dyn FnMut(u64, Slice),
}

impl<'a> Lanes<'a> {
    pub(super) fn new(visit: &'a mut dyn FnMut(u64, Slice)) -> Self {
        Self {
            lanes: HashMap::new(),
            begun: 0,
            visit,
        }
    }

    /// Opens a range, or passes on a mark.
    pub(super) fn begin(&mut self, id: LaneId, mut slice: Slice) {
        self.begun += 1;
        let order = self.begun;
        let lane = self.advance(id, slice.start);
        slice.depth = lane.open.len();
        if slice.kind == Kind::Mark {
            slice.end = Some(slice.start);
            (self.visit)(order, slice);
        } else {
            lane.open.push((order, slice));
        }
    }

    pub(super) fn end(&mut self, id: LaneId, time: i64, arguments: Arguments) {
        let open = self.advance(id, time).open.pop();
        let (order, mut slice) = open.unwrap_or_else(|| panic!("a stray end on {id:?} at {time}"));
        slice.end = Some(time);
        slice.add_arguments(arguments);
        (self.visit)(order, slice);
    }

    pub(super) fn innermost(&self, id: LaneId) -> Option<&Slice> {
        Some(&self.lanes.get(&id)?.open.last()?.1)
    }

    pub(super) fn finish(self, ending: Ending) {
        for (order, slice) in self.lanes.into_values().flat_map(|lane| lane.open) {
            assert_eq!(ending, Ending::Cut, "{slice:?} never ends");
            (self.visit)(order, slice);
        }
    }

    fn advance(&mut self, id: LaneId, time: i64) -> &mut Lane {
        let lane = self.lanes.entry(id).or_default();
        let latest = std::mem::replace(&mut lane.latest, time);
        assert!(time >= latest, "{id:?} goes back from {latest} to {time}");
        lane
    }
}
