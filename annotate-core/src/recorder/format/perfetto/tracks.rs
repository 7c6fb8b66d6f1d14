//! The tracks of one file: the process, its threads, and theirs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::SystemTime;

use super::super::protobuf::Message;
use super::super::{Moment, Thread, grown_to};
use super::schema::{PACKET, packet, process, thread, track, tree};
use crate::catalog::{DomainInfo, stable_hash};
use crate::os;

/// The sequence of everything that is on no thread's lane. Its timestamps are absolute.
pub(super) const SHARED_SEQUENCE: u64 = 1;

pub(super) struct Tracks {
    /// Added to a monotonic time, it gives the wall clock's. It is fixed, so that setting the clock
    /// does not bend the timeline.
    pub(super) wall_offset: u64,
    /// Every track is described at this time. Perfetto then reads all of one process's together,
    /// and keeps processes apart that share a pid.
    described_at: u64,
    process: u64,
    last_uuid: u64,
    /// By label.
    counters: Vec<Option<u64>>,
    /// By the number of the start/end range that is open on it.
    busy: HashMap<u64, u64>,
    /// By domain: when each track fell free, and its uuid.
    free: Vec<BinaryHeap<Reverse<(u64, u64)>>>,
}

impl Tracks {
    pub(super) fn new(out: &mut Message, title: &str) -> Self {
        let (wall, monotonic) = read_both_clocks();
        let (host, pid) = (os::host_name(), std::process::id());
        // Files that are joined must not share a uuid.
        let uuid = stable_hash(format!("{host} {pid} {wall} {monotonic}").as_bytes()) >> 2 | 1;
        let tracks = Self {
            wall_offset: wall.wrapping_sub(monotonic),
            described_at: wall,
            process: uuid,
            last_uuid: uuid,
            counters: Vec::new(),
            busy: HashMap::new(),
            free: Vec::new(),
        };
        out.nested(PACKET, |first| {
            first.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            first.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        });
        tracks.claim_pid(out, pid, title);
        let (identity, offset) = (
            os::process_identity().unwrap_or_default(),
            tracks.wall_offset,
        );
        let description = format!("{identity} CLOCK_MONOTONIC is {offset} ns behind these times.");
        tracks.describe(out, uuid, |fields| {
            fields.string(track::DESCRIPTION, &description);
            fields.nested(track::PROCESS, |fields| {
                fields
                    .uint(process::PID, pid.into())
                    .string(process::LABEL, &host);
                fields.string(process::NAME, title);
            });
        });
        tracks
    }

    /// Of the joined processes that share a pid, Perfetto tells only every second one from the one
    /// before by its uuid. It always does by their parents, so each gets an invented parent.
    fn claim_pid(&self, out: &mut Message, pid: u32, title: &str) {
        const ABOVE_REAL_PIDS: u64 = 1 << 30;
        let parent = ABOVE_REAL_PIDS | ((self.process >> 1) % ABOVE_REAL_PIDS);
        out.nested(PACKET, |fields| {
            fields.uint(packet::TIMESTAMP, self.described_at);
            fields.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            fields.nested(packet::PROCESS_TREE, |fields| {
                fields.nested(tree::PROCESS, |fields| {
                    fields
                        .uint(tree::PID, pid.into())
                        .uint(tree::PARENT, parent);
                    // The first word names the process. Alone, it would be cut at a space.
                    fields.string(tree::WORD, title).string(tree::WORD, "");
                });
            });
        });
    }

    pub(super) fn new_uuid(&mut self) -> u64 {
        self.last_uuid += 1;
        self.last_uuid
    }

    pub(super) fn describe_thread(&self, out: &mut Message, uuid: u64, of: &Thread) {
        self.describe(out, uuid, |fields| {
            fields.nested(track::THREAD, |fields| {
                fields.uint(thread::PID, std::process::id().into());
                fields
                    .uint(thread::TID, of.id)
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
        of: (&Thread, &DomainInfo),
    ) {
        let name = format!("{} [{}]", of.0.name, of.1.name);
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, parent)
                .string(track::NAME, &name);
            // A track that may be merged with its siblings cannot be renamed.
            fields.uint(track::SIBLING_MERGING, track::NEVER_MERGED);
        });
    }

    pub(super) fn of_counter(&mut self, out: &mut Message, sample: &Moment<'_>) -> u64 {
        let label_number = sample.label_number as usize;
        if let Some(uuid) = *grown_to(&mut self.counters, label_number) {
            return uuid;
        }
        let uuid = self.new_uuid();
        let name = format!("{} {}", sample.name(), sample.label.domain.name);
        self.describe(out, uuid, |fields| {
            fields
                .uint(track::PARENT_UUID, self.process)
                .string(track::NAME, &name);
            fields.nested(track::COUNTER, |_| {});
        });
        *self.counters[label_number].insert(uuid)
    }

    /// A track of the range's domain that is free from its start on.
    pub(super) fn occupy(&mut self, out: &mut Message, range: &Moment<'_>) -> u64 {
        let domain = range.label.domain;
        let free = grown_to(&mut self.free, domain.number.into());
        let is_free_in_time = free
            .peek()
            .is_some_and(|earliest| earliest.0.0 < range.time);
        let uuid = match is_free_in_time.then(|| free.pop()).flatten() {
            Some(Reverse((_, uuid))) => uuid,
            None => {
                let uuid = self.new_uuid();
                self.describe(out, uuid, |fields| {
                    fields
                        .uint(track::PARENT_UUID, self.process)
                        .string(track::NAME, domain.name);
                });
                uuid
            }
        };
        self.busy.insert(range.number, uuid);
        uuid
    }

    /// The track that the range was on.
    pub(super) fn vacate(&mut self, start: &Moment<'_>, time: u64) -> Option<u64> {
        let uuid = self.busy.remove(&start.number)?;
        grown_to(&mut self.free, start.label.domain.number.into()).push(Reverse((time, uuid)));
        Some(uuid)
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

/// The wall clock and the monotonic one at one moment: the best of a few tries.
fn read_both_clocks() -> (u64, u64) {
    let timed = |_| {
        let (before, wall, after) = (
            os::monotonic_nanos(),
            SystemTime::now(),
            os::monotonic_nanos(),
        );
        let wall = wall
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        (
            after - before,
            (wall.as_nanos() as u64, before.midpoint(after)),
        )
    };
    (0..3).map(timed).min().unwrap_or_default().1
}
