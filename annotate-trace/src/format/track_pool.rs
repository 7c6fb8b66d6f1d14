//! The tracks for one domain's start/end ranges, or for the spans that overlap on one queue of a
//! device. Each holds one range at a time.
//!
//! Perfetto draws a group of tracks as one row, and searches the group for every event. So the
//! groups are kept small, and a range goes in the first one that has room.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, TryReserveError};

use crate::list::insert_in_order;

const TRACKS_PER_GROUP: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct PooledTrack {
    pub(super) uuid: u64,
    /// Counted from 0.
    pub(super) group: usize,
}

#[derive(Default)]
pub(super) struct TrackPool {
    count: usize,
    /// By group: when each free track fell free, and its uuid.
    free: Vec<BinaryHeap<Reverse<(u64, u64)>>>,
    /// In order.
    groups_with_free_tracks: Vec<usize>,
}

impl TrackPool {
    /// A track that has been free since before `time`.
    pub(super) fn take(&mut self, time: u64) -> Option<PooledTrack> {
        let fits = |&group: &usize| {
            let oldest = self.free[group].peek();
            oldest.is_some_and(|&Reverse((since, _))| since < time)
        };
        let group = self.groups_with_free_tracks.iter().copied().find(fits)?;
        let Reverse((_, uuid)) = self.free[group].pop()?;
        if self.free[group].is_empty() {
            self.groups_with_free_tracks.retain(|&it| it != group);
        }
        Some(PooledTrack { uuid, group })
    }

    /// Adds a track that is taken. It sets aside the memory that giving the track back needs.
    pub(super) fn add(&mut self, uuid: u64) -> Result<PooledTrack, TryReserveError> {
        let group = self.count / TRACKS_PER_GROUP;
        self.free.resize_with(group + 1, BinaryHeap::new);
        let (free, members) = (&mut self.free[group], self.count % TRACKS_PER_GROUP + 1);
        free.try_reserve(members - free.len())?;
        self.count += 1;
        Ok(PooledTrack { uuid, group })
    }

    pub(super) fn give_back(&mut self, track: PooledTrack, time: u64) {
        if self.free[track.group].is_empty() {
            insert_in_order(&mut self.groups_with_free_tracks, track.group, |&it| it);
        }
        self.free[track.group].push(Reverse((time, track.uuid)));
    }
}

#[cfg(test)]
mod tests {
    use super::TrackPool;

    #[test]
    fn ranges_return_to_the_first_group_after_a_burst() {
        let mut pool = TrackPool::default();
        let tracks = Vec::from_iter((0..3000).map(|uuid| pool.add(uuid).unwrap()));
        let groups = [1023, 1024, 2999].map(|at| tracks[at].group);
        assert_eq!(groups, [0, 1, 2]);
        for (time, &track) in (1..).zip(tracks.iter().rev()) {
            pool.give_back(track, time);
        }
        let mut group_at = |time| pool.take(time).map(|track| track.group);
        assert_eq!(
            [5000, 1500, 2, 2].map(&mut group_at),
            [Some(0), Some(1), Some(2), None]
        );
    }
}
