//! A strict, streaming reader of the Perfetto protobuf that the recorder writes.

mod schema;
mod sequence;

use std::collections::HashMap;
use std::io::{self, BufRead};

use prost::Message;

use self::schema::{Packet, TrackDescriptor, TrackEvent};
use self::sequence::Sequence;
use super::lanes::Lanes;
use super::{ALL_DOMAINS, Ending, Kind, Number, Sample, Slice, Trace};

/// `Trace.packet`: field 1, with a length.
const PACKET_TAG: u8 = 0x0A;

/// The label of a process whose slices have their domains as their categories.
pub(super) const THREAD_LANES: &str =
    "each thread has one lane and a slice's category is its domain";

pub(super) fn read(mut input: impl BufRead, ending: Ending, lanes: &mut Lanes<'_>) -> Trace {
    let mut reader = Reader::default();
    let mut sequences = HashMap::<u32, Sequence>::new();
    let mut bytes = Vec::new();
    while !input.fill_buf().unwrap().is_empty() {
        if let Err(error) = next_packet(&mut input, &mut bytes) {
            assert_eq!(ending, Ending::Cut, "the last packet: {error}");
            break;
        }
        let mut packet = Packet::decode(&*bytes).unwrap();
        let sequence = sequences.entry(packet.sequence).or_default();
        let time = sequence.advance(&mut packet);
        if let Some(track) = packet.track {
            reader.describe(track);
        }
        if let Some(event) = packet.event {
            assert_ne!(packet.sequence, 0, "Perfetto drops {event:?}");
            reader.take(&event, time.expect("a timestamp"), sequence, lanes);
        }
    }
    reader.trace
}

/// Whether a label of a process says what its trace lacks.
pub(super) fn is_note(label: &str) -> bool {
    label.ends_with(" are left out")
}

/// A lane's track is named `THREAD [DOMAIN]`.
pub(super) fn domain_of_lane(lane: &str, thread: &str) -> String {
    let domain = lane
        .strip_prefix(&format!("{thread} ["))
        .and_then(|rest| rest.strip_suffix(']'));
    domain
        .unwrap_or_else(|| panic!("{lane:?} is no lane of {thread:?}"))
        .to_owned()
}

fn next_packet(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut byte = [0];
    input.read_exact(&mut byte)?;
    assert_eq!(byte, [PACKET_TAG], "between packets");
    let mut length = 0;
    for shift in (0..32).step_by(7) {
        input.read_exact(&mut byte)?;
        length |= usize::from(byte[0] & 0x7F) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    bytes.resize(length, 0);
    input.read_exact(bytes)
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Track {
    name: String,
    pid: u32,
    tid: Option<u32>,
    is_counter: bool,
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    tracks: HashMap<u64, Track>,
    has_thread_lanes: bool,
}

impl Reader {
    fn describe(&mut self, descriptor: TrackDescriptor) {
        let mut name = descriptor.name;
        let (pid, tid) = if let Some(process) = descriptor.process {
            self.trace.processes.insert(process.pid, process.name);
            self.has_thread_lanes |= process.labels.iter().any(|label| label == THREAD_LANES);
            for label in process.labels {
                if is_note(&label) && !self.trace.left_out.contains(&label) {
                    self.trace.left_out.push(label);
                }
            }
            (process.pid, None)
        } else if let Some(thread) = descriptor.thread {
            let id = (thread.pid, thread.tid);
            self.trace.threads.insert(id, thread.name);
            (thread.pid, Some(thread.tid))
        } else {
            let parent = self.track(descriptor.parent.expect("a track has a parent"));
            if let Some(tid) = parent.tid.filter(|_| descriptor.counter.is_none()) {
                name = domain_of_lane(&name, &self.trace.threads[&(parent.pid, tid)]);
            }
            (parent.pid, parent.tid)
        };
        let track = Track {
            name,
            pid,
            tid,
            is_counter: descriptor.counter.is_some(),
        };
        if let Some(earlier) = self.tracks.insert(descriptor.uuid, track.clone()) {
            assert_eq!(earlier, track, "one uuid for two tracks");
        }
    }

    fn take(&mut self, event: &TrackEvent, time: i64, sequence: &Sequence, lanes: &mut Lanes<'_>) {
        let uuid = sequence.track_of(event);
        let track = self.track(uuid);
        assert_eq!(track.is_counter, event.kind == schema::COUNTER, "{track:?}");
        let range = track.tid.map_or(Kind::StartEnd, |_| Kind::PushPop);
        let lane = (range, track.pid, uuid);
        let slice = |kind| {
            let mut slice = Slice {
                kind,
                domain: track.name.clone(),
                pid: track.pid,
                tid: track.tid,
                start: time,
                ..sequence.slice(event)
            };
            if self.has_thread_lanes {
                assert!(
                    track.tid.is_none() || track.name == ALL_DOMAINS,
                    "{track:?}"
                );
                slice.domain = slice.category.take().expect("a category");
            }
            slice.add_arguments(sequence.arguments(event));
            slice.check_device_lane(&track.name);
            slice
        };
        match event.kind {
            schema::BEGIN => lanes.begin(lane, slice(range)),
            schema::INSTANT => lanes.begin(lane, slice(Kind::Mark)),
            schema::END => lanes.end(lane, time, sequence.arguments(event)),
            schema::COUNTER => {
                let integer = event.integer_value.map(|n| Number::Integer(n.into()));
                let value = integer.or(event.float_value.map(Number::Float));
                let sample = Sample {
                    counter: track.name.clone(),
                    pid: track.pid,
                    time,
                    value: value.expect("a sample has a value"),
                };
                self.trace.samples.push(sample);
            }
            _ => panic!("unknown type of {event:?}"),
        }
    }

    fn track(&self, uuid: u64) -> &Track {
        let track = self.tracks.get(&uuid);
        track.unwrap_or_else(|| panic!("track {uuid:#x} was never described"))
    }
}
