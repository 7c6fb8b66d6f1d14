//! The lanes of devices' tracks. Perfetto gives wrong lengths to slices that overlap on one lane, so
//! a span that would goes on another lane of the same name.

use std::collections::{HashMap, TryReserveError};

use super::track_pool::{PooledTrack, TrackPool};
use crate::id_map::IdMap;
use crate::model::{RangeEnd, TraceEvent};

/// A lane is known by a number of the format's choosing.
#[derive(Default)]
pub(super) struct DeviceLanes {
    /// By name: an index into `tracks`.
    numbers: HashMap<Box<str>, usize>,
    tracks: Vec<Track>,
    /// The track of each open span, and its lane unless that is the first.
    busy: IdMap<(usize, Option<PooledTrack>)>,
}

struct Track {
    /// It takes all spans of a queue that does one thing at a time.
    first_lane: u64,
    /// `None` while that has a span.
    free_from: Option<u64>,
    other_lanes: TrackPool,
}

impl DeviceLanes {
    /// A lane of `track` that is free from the span's start on. A new one takes the number `unused`,
    /// and comes with its group in a [`TrackPool`].
    pub(super) fn occupy(
        &mut self,
        track: &str,
        span: &TraceEvent<'_>,
        unused: u64,
    ) -> Result<(u64, Option<usize>), TryReserveError> {
        self.busy.try_reserve()?;
        let number = self.numbers.get(track).copied().unwrap_or_else(|| {
            self.numbers.insert(track.into(), self.tracks.len());
            self.tracks.push(Track {
                first_lane: unused,
                free_from: Some(0),
                other_lanes: TrackPool::default(),
            });
            self.tracks.len() - 1
        });
        let track = &mut self.tracks[number];
        let other_lane = match track.free_from.take_if(|it| *it <= span.time) {
            Some(_) => None,
            None => match track.other_lanes.take(span.time) {
                None => Some(track.other_lanes.add(unused)?),
                free => free,
            },
        };
        self.busy.insert(span.id.0, (number, other_lane));
        let (lane, group) = other_lane.map_or((track.first_lane, 0), |it| (it.uuid, it.group));
        Ok((lane, (lane == unused).then_some(group)))
    }

    /// The lane that the range was on, if it is a device's span.
    #[inline]
    pub(super) fn vacate(&mut self, end: &RangeEnd<'_>) -> Option<u64> {
        if self.busy.is_empty() {
            return None;
        }
        let (number, other_lane) = self.busy.remove(end.begun_by.0)?;
        let track = &mut self.tracks[number];
        match other_lane {
            Some(lane) => track.other_lanes.give_back(lane, end.time),
            None => track.free_from = Some(end.time),
        }
        Some(other_lane.map_or(track.first_lane, |lane| lane.uuid))
    }
}
