//! The tracks of one file: the process, its threads, and theirs.

use std::collections::TryReserveError;
use std::fmt::Display;

use super::schema::{PACKET, counter, packet, process, thread, track, tree};
use crate::device::lane_title;
use crate::format::device_lanes::DeviceLanes;
use crate::format::protobuf::Message;
use crate::format::track_pool::{PooledTrack, TrackPool};
use crate::format::usual::MEASURED;
use crate::id_map::IdMap;
use crate::list::grown_to;
use crate::model::{Details, EventId, LabelInfo, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent};
use crate::text::stable_hash;

/// The sequence of everything that is on no thread's lane. Its timestamps are absolute.
pub(super) const SHARED_SEQUENCE: u64 = 1;

/// The words by which a process's track says that a cut can be told. The first release lacks them.
pub const ENDS_WITH_EMPTY_PACKET: &str = "A complete trace ends with an empty packet.";

/// The description of a device's lane, by which a reader knows it.
pub const DEVICE_LANE: &str = "Work on a device. Lengths are exact, and starts are estimates.";

#[derive(Default)]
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
    busy: IdMap<PooledTrack>,
    /// By domain.
    pools: Vec<TrackPool>,
    devices: DeviceLanes,
}

impl Tracks {
    pub(super) fn new(out: &mut Message, of: &ProcessInfo, remark: Option<&str>) -> Self {
        let (pid, host, identity) = (of.pid, &of.host, &of.identity);
        let (wall, monotonic) = (of.began_wall, of.began_monotonic);
        // Files that are joined must not share a uuid.
        let uuid = stable_hash(&format!("{host} {pid} {wall} {monotonic}")) >> 2 | 1;
        let tracks = Self {
            wall_offset: wall.wrapping_sub(monotonic),
            described_at: wall,
            pid: pid.into(),
            title: of.title.clone(),
            labels: vec![host.clone()],
            process: uuid,
            last_uuid: uuid,
            ..Self::default()
        };
        out.nested(PACKET, |first| {
            first.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            first.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        });
        tracks.claim_pid(out);
        let offset = tracks.wall_offset;
        let (remark, space) = remark.map_or(("", ""), |remark| (remark, " "));
        let description = format!(
            "{identity} CLOCK_MONOTONIC is {offset} ns behind these times. {remark}{space}{MEASURED} {ENDS_WITH_EMPTY_PACKET}"
        );
        tracks.describe(out, uuid, |fields| {
            tracks.write_process(fields.string(track::DESCRIPTION, &description));
        });
        tracks
    }

    /// Of the joined processes that share a pid, Perfetto tells only every second one from the one
    /// before by its uuid. It always does by their parents, so each gets an invented parent.
    fn claim_pid(&self, out: &mut Message) {
        const ABOVE_REAL_PIDS: u64 = 1 << 30;
        let parent = ABOVE_REAL_PIDS | ((self.process >> 1) % ABOVE_REAL_PIDS);
        self.write_packet(out, packet::PROCESS_TREE, &|fields| {
            fields.nested(tree::PROCESS, |fields| {
                fields.uint(tree::PID, self.pid).uint(tree::PARENT, parent);
                // The first word names the process. Alone, it would be cut at a space.
                fields
                    .string(tree::WORD, &self.title)
                    .string(tree::WORD, "");
            });
        });
    }

    /// Adds to what the trace says of its process. Perfetto would put a lone label in the place of
    /// the first, so the earlier ones are repeated.
    pub(super) fn label_process(&mut self, out: &mut Message, label: &str) {
        self.labels.push(label.to_owned());
        self.describe(out, self.process, |fields| self.write_process(fields));
    }

    fn write_process(&self, fields: &mut Message) {
        fields.nested(track::PROCESS, |fields| {
            fields.uint(process::PID, self.pid);
            for label in &self.labels {
                fields.string(process::LABEL, label);
            }
            fields.string(process::NAME, &self.title);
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

    /// The counter that gives a thread's slices their CPU time. The viewer does not draw it.
    pub(super) fn add_thread_time(&mut self, out: &mut Message, thread: u64) -> u64 {
        let uuid = self.new_uuid();
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, thread)
                .nested(track::COUNTER, |fields| {
                    fields.uint(counter::TYPE, counter::THREAD_TIME_NS);
                });
        });
        uuid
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

    /// The track of the range in which this one nests.
    fn owners_track(&self, details: Option<&Details>) -> Option<u64> {
        let owner = EventId(details?.track_owner()?.begun_by);
        Some(self.busy.get(owner.0)?.uuid)
    }

    /// Its owner's track or its device's, or else one of the range's domain that is free from its start on.
    pub(super) fn occupy(
        &mut self,
        out: &mut Message,
        range: &TraceEvent<'_>,
    ) -> Result<u64, TryReserveError> {
        if let Some(track) = self.owners_track(range.details) {
            return Ok(track);
        }
        if let Some(track) = range.device_track() {
            return self.occupy_device(out, track, range);
        }
        self.busy.try_reserve()?;
        let track = match grown_to(&mut self.pools, range.label.domain.index()).take(range.time) {
            Some(track) => track,
            None => self.add_to_pool(out, range.label)?,
        };
        self.busy.insert(range.id.0, track);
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
            self.name_pooled(fields, &label.domain_name, label.domain.0, added.group);
        });
        Ok(added)
    }

    #[inline(never)]
    fn occupy_device(
        &mut self,
        out: &mut Message,
        track: &str,
        span: &TraceEvent<'_>,
    ) -> Result<u64, TryReserveError> {
        let (uuid, added_to) = self.devices.occupy(track, span, self.last_uuid + 1)?;
        if let Some(group) = added_to {
            let (uuid, title) = (self.new_uuid(), lane_title(track));
            self.describe(out, uuid, |fields| {
                fields.string(track::DESCRIPTION, DEVICE_LANE);
                self.name_pooled(fields, &title, &title, group);
            });
        }
        Ok(uuid)
    }

    /// Describes a track in one group of a pool. No other pool has `key`.
    fn name_pooled(&self, fields: &mut Message, name: &str, key: impl Display, group: usize) {
        fields
            .uint(track::PARENT_UUID, self.process)
            .string(track::NAME, name);
        // The first group is merged by its name, which is the default.
        if group > 0 {
            fields
                .uint(track::SIBLING_MERGING, track::MERGED_BY_KEY)
                .string(track::MERGE_KEY, &format!("{key}.{group}"));
        }
    }

    /// The track that the range was on.
    pub(super) fn vacate(&mut self, start: &TraceEvent<'_>, end: &RangeEnd<'_>) -> Option<u64> {
        let Some(track) = self.busy.remove(start.id.0) else {
            return (self.devices.vacate(end)).or_else(|| self.owners_track(end.details));
        };
        self.pools[start.label.domain.index()].give_back(track, end.time);
        Some(track.uuid)
    }

    fn describe(&self, out: &mut Message, uuid: u64, fill: impl Fn(&mut Message)) {
        self.write_packet(out, packet::TRACK_DESCRIPTOR, &|fields| {
            fill(fields.uint(track::UUID, uuid));
        });
    }

    #[inline(never)]
    fn write_packet(&self, out: &mut Message, kind: u64, fill: &dyn Fn(&mut Message)) {
        out.nested(PACKET, |fields| {
            fields.uint(packet::TIMESTAMP, self.described_at);
            fields.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            fields.nested(kind, fill);
        });
    }
}
