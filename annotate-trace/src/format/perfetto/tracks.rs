//! The tracks of one file: the process, its threads, and theirs.

use std::collections::{HashMap, TryReserveError};

use super::schema::{PACKET, packet, process, thread, track, tree};
use super::track_pool::{PooledTrack, TrackPool};
use crate::format::protobuf::Message;
use crate::list::grown_to;
use crate::model::{EventId, LabelInfo, ProcessInfo, ThreadInfo, TraceEvent};
use crate::text::stable_hash;

/// The sequence of everything that is on no thread's lane. Its timestamps are absolute.
pub(super) const SHARED_SEQUENCE: u64 = 1;

pub(super) struct Tracks {
    /// Added to a monotonic time, it gives the wall clock's. It is fixed, so that setting the clock
    /// does not bend the timeline.
    pub(super) wall_offset: u64,
    /// Every track is described at this time. Perfetto then reads all of one process's together,
    /// and keeps processes apart that share a pid.
    described_at: u64,
    pid: u64,
    title: String,
    /// The labels of the process. The first is its host.
    labels: Vec<String>,
    /// The uuid of the process's track.
    process: u64,
    last_uuid: u64,
    /// By label.
    counters: Vec<Option<u64>>,
    /// The track of each open start/end range.
    busy: HashMap<EventId, PooledTrack>,
    /// By domain.
    pools: Vec<TrackPool>,
}

impl Tracks {
    pub(super) fn new(out: &mut Message, of: &ProcessInfo) -> Self {
        let ProcessInfo {
            pid,
            title,
            host,
            identity,
            ..
        } = of;
        let (wall, monotonic) = (of.began_wall, of.began_monotonic);
        // Files that are joined must not share a uuid.
        let uuid = stable_hash(&format!("{host} {pid} {wall} {monotonic}")) >> 2 | 1;
        let tracks = Self {
            wall_offset: wall.wrapping_sub(monotonic),
            described_at: wall,
            pid: (*pid).into(),
            title: title.clone(),
            labels: vec![host.clone()],
            process: uuid,
            last_uuid: uuid,
            counters: Vec::new(),
            busy: HashMap::new(),
            pools: Vec::new(),
        };
        out.nested(PACKET, |first| {
            first.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            first.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        });
        tracks.claim_pid(out, title);
        let offset = tracks.wall_offset;
        let description = format!("{identity} CLOCK_MONOTONIC is {offset} ns behind these times.");
        tracks.describe(out, uuid, |fields| {
            fields.string(track::DESCRIPTION, &description);
            fields.nested(track::PROCESS, |fields| {
                fields
                    .uint(process::PID, tracks.pid)
                    .string(process::LABEL, host);
                fields.string(process::NAME, title);
            });
        });
        tracks
    }

    /// Of the joined processes that share a pid, Perfetto tells only every second one from the one
    /// before by its uuid. It always does by their parents, so each gets an invented parent.
    fn claim_pid(&self, out: &mut Message, title: &str) {
        const ABOVE_REAL_PIDS: u64 = 1 << 30;
        let parent = ABOVE_REAL_PIDS | ((self.process >> 1) % ABOVE_REAL_PIDS);
        out.nested(PACKET, |fields| {
            fields.uint(packet::TIMESTAMP, self.described_at);
            fields.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            fields.nested(packet::PROCESS_TREE, |fields| {
                fields.nested(tree::PROCESS, |fields| {
                    fields.uint(tree::PID, self.pid).uint(tree::PARENT, parent);
                    // The first word names the process. Alone, it would be cut at a space.
                    fields.string(tree::WORD, title).string(tree::WORD, "");
                });
            });
        });
    }

    /// Adds to what the trace says of its process. Perfetto would put a lone label in the place of
    /// the first, so the earlier ones are repeated.
    pub(super) fn label_process(&mut self, out: &mut Message, label: &str) {
        self.labels.push(label.to_owned());
        self.describe(out, self.process, |fields| {
            fields.nested(track::PROCESS, |fields| {
                fields.uint(process::PID, self.pid);
                for label in &self.labels {
                    fields.string(process::LABEL, label);
                }
                fields.string(process::NAME, &self.title);
            });
        });
    }

    pub(super) fn new_uuid(&mut self) -> u64 {
        self.last_uuid += 1;
        self.last_uuid
    }

    pub(super) fn describe_thread(&self, out: &mut Message, uuid: u64, of: &ThreadInfo) {
        self.describe(out, uuid, |fields| {
            fields.nested(track::THREAD, |fields| {
                fields.uint(thread::PID, self.pid);
                fields
                    .uint(thread::TID, of.tid)
                    .string(thread::NAME, &of.name);
            });
        });
    }

    /// Perfetto's viewer shows a lane's own name and its thread's id, but not the thread's name.
    pub(super) fn describe_lane(
        &self,
        out: &mut Message,
        uuid: u64,
        parent: u64,
        thread: &ThreadInfo,
        title: &str,
    ) {
        let name = format!("{} [{title}]", thread.name);
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, parent)
                .string(track::NAME, &name);
            // A track that may be merged with its siblings cannot be renamed.
            fields.uint(track::SIBLING_MERGING, track::NEVER_MERGED);
        });
    }

    pub(super) fn of_counter(&mut self, out: &mut Message, sample: &TraceEvent<'_>) -> u64 {
        let label = sample.label.id.index();
        if let Some(uuid) = *grown_to(&mut self.counters, label) {
            return uuid;
        }
        let uuid = self.new_uuid();
        let name = format!("{} {}", sample.name(), sample.label.domain_name);
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, self.process)
                .string(track::NAME, &name);
            fields.nested(track::COUNTER, |_| {});
        });
        *self.counters[label].insert(uuid)
    }

    /// A track of the range's domain that is free from its start on.
    pub(super) fn occupy(
        &mut self,
        out: &mut Message,
        range: &TraceEvent<'_>,
    ) -> Result<u64, TryReserveError> {
        self.busy.try_reserve(1)?;
        let track = match grown_to(&mut self.pools, range.label.domain.index()).take(range.time) {
            Some(track) => track,
            None => self.add_to_pool(out, range.label)?,
        };
        self.busy.insert(range.id, track);
        Ok(track.uuid)
    }

    fn add_to_pool(
        &mut self,
        out: &mut Message,
        label: &LabelInfo,
    ) -> Result<PooledTrack, TryReserveError> {
        let uuid = self.new_uuid();
        let added = self.pools[label.domain.index()].add(uuid)?;
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, self.process)
                .string(track::NAME, &label.domain_name);
            // The first group is merged by its name, which is the default.
            if added.group > 0 {
                let key = format!("{}.{}", label.domain.0, added.group);
                fields
                    .uint(track::SIBLING_MERGING, track::MERGED_BY_KEY)
                    .string(track::MERGE_KEY, &key);
            }
        });
        Ok(added)
    }

    /// The track that the range was on.
    pub(super) fn vacate(&mut self, start: &TraceEvent<'_>, time: u64) -> Option<u64> {
        let track = self.busy.remove(&start.id)?;
        self.pools[start.label.domain.index()].give_back(track, time);
        Some(track.uuid)
    }

    fn describe(&self, out: &mut Message, uuid: u64, fill: impl FnOnce(&mut Message)) {
        out.nested(PACKET, |fields| {
            fields.uint(packet::TIMESTAMP, self.described_at);
            fields.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            fields.nested(packet::TRACK_DESCRIPTOR, |fields| {
                fill(fields.uint(track::UUID, uuid))
            });
        });
    }
}
