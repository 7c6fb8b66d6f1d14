//! Perfetto's protobuf trace.
//!
//! Each lane, which is one domain on one thread, is a sequence with a default track and a clock
//! that counts from its last event. So the two ends of a range take about 25 bytes together.
//! Times are the wall clock's, so that the files of many hosts can be joined with `cat`.

mod interning;
mod schema;
mod tracks;

use self::interning::{Defined, Ids};
use self::schema::{PACKET, annotation, clock, defaults, event, packet, snapshot};
use self::tracks::{SHARED_SEQUENCE, Tracks};
use super::protobuf::Message;
use super::{Ending, Format, Moment, Thread, grown_to};
use crate::catalog::DomainInfo;
use crate::event::Number;

pub(super) struct Perfetto {
    out: Message,
    tracks: Tracks,
    ids: Ids,
    /// By buffer.
    threads: Vec<ThreadTracks>,
    last_sequence: u64,
    defined_in_shared_sequence: Defined,
}

#[derive(Default)]
struct ThreadTracks {
    serial: u64,
    uuid: u64,
    /// By domain.
    lanes: Vec<Lane>,
}

#[derive(Default)]
struct Lane {
    thread_serial: u64,
    /// The buffer's next thread takes it over, which keeps it to a byte or two.
    sequence: u64,
    /// The monotonic time that its clock shows.
    time: u64,
    defined: Defined,
}

impl Lane {
    /// Begins a packet at `time`.
    #[inline(always)]
    fn stamp(&mut self, packet: &mut Message, time: u64) {
        packet.uint(packet::TIMESTAMP, time.wrapping_sub(self.time));
        packet.uint(packet::SEQUENCE_ID, self.sequence);
        self.time = time;
    }
}

impl Perfetto {
    pub(super) fn new() -> Self {
        let mut out = Message::default();
        let tracks = Tracks::new(&mut out);
        out.nested(PACKET, |packet| {
            tie_clocks(packet.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE))
        });
        Self {
            out,
            tracks,
            ids: Ids::default(),
            threads: Vec::new(),
            last_sequence: SHARED_SEQUENCE,
            defined_in_shared_sequence: Defined::default(),
        }
    }

    #[inline(always)]
    fn lane<'a>(threads: &'a mut [ThreadTracks], of: &Thread, domain: u16) -> Option<&'a mut Lane> {
        let lane = threads
            .get_mut(of.buffer)?
            .lanes
            .get_mut(usize::from(domain))?;
        (lane.thread_serial == of.serial).then_some(lane)
    }

    #[cold]
    fn open_lane(&mut self, thread: &Thread, domain: &DomainInfo) {
        let tracks = grown_to(&mut self.threads, thread.buffer);
        if tracks.serial != thread.serial {
            (tracks.serial, tracks.uuid) = (thread.serial, self.tracks.new_uuid());
            self.tracks
                .describe_thread(&mut self.out, tracks.uuid, thread);
        }
        let uuid = self
            .tracks
            .add_child(&mut self.out, tracks.uuid, domain.name);
        let lane = grown_to(&mut tracks.lanes, domain.number.into());
        if lane.sequence == 0 {
            self.last_sequence += 1;
            lane.sequence = self.last_sequence;
        }
        lane.thread_serial = thread.serial;
        lane.time = self.tracks.wall_offset.wrapping_neg();
        lane.defined = Defined::default();
        self.out.nested(PACKET, |packet| {
            packet.uint(packet::SEQUENCE_ID, lane.sequence);
            packet.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
            packet.nested(packet::DEFAULTS, |fields| {
                fields.uint(defaults::CLOCK_ID, clock::OF_SEQUENCE);
                fields.nested(defaults::TRACK_EVENT, |fields| {
                    fields.uint(event::TRACK_UUID, uuid);
                });
            });
            tie_clocks(packet);
        });
    }

    #[inline(never)]
    fn on_lane(&mut self, thread: &Thread, moment: &Moment<'_>, event_type: u64) {
        let domain = moment.label.domain;
        if Self::lane(&mut self.threads, thread, domain.number).is_none() {
            self.open_lane(thread, domain);
        }
        let Some(lane) = Self::lane(&mut self.threads, thread, domain.number) else {
            return;
        };
        self.out.nested(PACKET, |packet| {
            lane.stamp(packet, moment.time);
            self.ids
                .write_event(packet, &mut lane.defined, moment, |fields| {
                    write_payload(fields.uint(event::TYPE, event_type), moment.payload);
                });
        });
    }

    /// Writes a packet of the shared sequence.
    fn at(&mut self, time: u64, fill: impl FnOnce(&mut Message, &mut Ids, &mut Defined)) {
        self.out.nested(PACKET, |packet| {
            packet.uint(
                packet::TIMESTAMP,
                time.wrapping_add(self.tracks.wall_offset),
            );
            packet.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE);
            fill(packet, &mut self.ids, &mut self.defined_in_shared_sequence);
        });
    }
}

impl Format for Perfetto {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.out.bytes
    }

    fn push(&mut self, thread: &Thread, range: &Moment<'_>) {
        if let (Some(_), None) = (range.label.name, range.payload)
            && let Some(lane) = Self::lane(&mut self.threads, thread, range.label.domain.number)
            && let Some(ids) = self.ids.known(&lane.defined, range.label_number)
        {
            self.out.nested(PACKET, |packet| {
                lane.stamp(packet, range.time);
                packet.nested(packet::TRACK_EVENT, |fields| {
                    fields.uint(event::TYPE, event::BEGIN).raw(&ids.references);
                });
            });
        } else {
            self.on_lane(thread, range, event::BEGIN);
        }
    }

    fn pop(&mut self, thread: &Thread, domain: u16, ending: Ending) {
        if let Some(lane) = Self::lane(&mut self.threads, thread, domain) {
            self.out.nested(PACKET, |packet| {
                lane.stamp(packet, ending.time);
                packet.nested(packet::TRACK_EVENT, |fields| write_end(fields, ending));
            });
        }
    }

    fn start(&mut self, range: &Moment<'_>) {
        let track = self.tracks.occupy(&mut self.out, range);
        self.at(range.time, |packet, ids, defined| {
            ids.write_event(packet, defined, range, |fields| {
                fields
                    .uint(event::TYPE, event::BEGIN)
                    .uint(event::TRACK_UUID, track);
                write_payload(fields, range.payload);
            });
        });
    }

    fn end(&mut self, start: &Moment<'_>, ending: Ending) {
        let Some(track) = self.tracks.vacate(start, ending.time) else {
            return;
        };
        self.at(ending.time, |packet, _, _| {
            packet.nested(packet::TRACK_EVENT, |fields| {
                write_end(fields.uint(event::TRACK_UUID, track), ending);
            });
        });
    }

    fn mark(&mut self, thread: &Thread, mark: &Moment<'_>) {
        self.on_lane(thread, mark, event::INSTANT);
    }

    fn counter(&mut self, _: &Thread, sample: &Moment<'_>) {
        let Some(value) = sample.payload else { return };
        let track = self.tracks.of_counter(&mut self.out, sample);
        self.at(sample.time, |packet, _, _| {
            packet.nested(packet::TRACK_EVENT, |fields| {
                fields
                    .uint(event::TYPE, event::COUNTER)
                    .uint(event::TRACK_UUID, track);
                match value {
                    Number::Signed(value) => {
                        fields.uint(event::COUNTER_VALUE, value.cast_unsigned())
                    }
                    Number::Unsigned(value @ ..FIRST_NEGATIVE) => {
                        fields.uint(event::COUNTER_VALUE, value)
                    }
                    Number::Unsigned(value) => {
                        fields.double(event::DOUBLE_COUNTER_VALUE, value as f64)
                    }
                    Number::Float(value) => fields.double(event::DOUBLE_COUNTER_VALUE, value),
                };
            });
        });
    }

    fn rename(&mut self, thread: &Thread) {
        let tracks = grown_to(&mut self.threads, thread.buffer);
        if tracks.serial == thread.serial {
            self.tracks
                .describe_thread(&mut self.out, tracks.uuid, thread);
        }
    }
}

/// Perfetto keeps integers as `i64`, and would show these as negative.
const FIRST_NEGATIVE: u64 = 1 << 63;

/// Says that the sequence's clock and the wall clock both start at 0. Real readings would run
/// backwards where one file is joined to another, which Perfetto refuses.
fn tie_clocks(packet: &mut Message) {
    packet.nested(packet::CLOCK_SNAPSHOT, |fields| {
        fields.uint(snapshot::PRIMARY_CLOCK, clock::REALTIME);
        fields.nested(snapshot::CLOCK, |fields| {
            fields
                .uint(clock::ID, clock::REALTIME)
                .uint(clock::TIMESTAMP, 0);
        });
        fields.nested(snapshot::CLOCK, |fields| {
            fields
                .uint(clock::ID, clock::OF_SEQUENCE)
                .uint(clock::TIMESTAMP, 0);
            fields.uint(clock::IS_INCREMENTAL, 1);
        });
    });
}

fn write_payload(fields: &mut Message, payload: Option<Number>) {
    let Some(payload) = payload else { return };
    fields.nested(event::ANNOTATION, |fields| {
        fields.string(annotation::NAME, "payload");
        match payload {
            Number::Unsigned(value @ ..FIRST_NEGATIVE) => fields.uint(annotation::UINT, value),
            Number::Unsigned(value) => fields.string(annotation::STRING, &value.to_string()),
            Number::Signed(value) => fields.uint(annotation::INT, value.cast_unsigned()),
            Number::Float(value) => fields.double(annotation::DOUBLE, value),
        };
    });
}

#[inline(always)]
fn write_end(fields: &mut Message, ending: Ending) {
    fields.uint(event::TYPE, event::END);
    if ending.is_unfinished {
        fields.nested(event::ANNOTATION, |fields| {
            fields
                .string(annotation::NAME, "unfinished")
                .uint(annotation::BOOL, 1);
        });
    }
}
