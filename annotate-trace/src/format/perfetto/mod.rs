//! Perfetto's protobuf trace.
//!
//! Each lane, which is one domain on one thread, is a sequence with a default track and a clock
//! that counts from its last event. So the two ends of a range take about 25 bytes together.
//! Times are the wall clock's, so that the files of many hosts can be joined with `cat`.

mod arguments;
mod interning;
pub mod schema;
mod tracks;

pub use self::tracks::{DEVICE_LANE, ENDS_WITH_EMPTY_PACKET};

use self::arguments::{write_arguments, write_end, write_plain_end};
use self::interning::{Defined, Ids};
use self::schema::{PACKET, clock, defaults, event, packet, snapshot};
use self::tracks::{SHARED_SEQUENCE, Tracks};
use super::nesting::Nesting;
use super::protobuf::{Message, Snippet};
use super::usual::Usual;
use super::{FIRST_NEGATIVE, Format, Lanes, LeftOut};
use crate::list::{grown_to, reset};
use crate::model::{
    DomainId, EventSink, LabelInfo, Number, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent,
};

#[derive(Default)]
pub(super) struct Perfetto {
    out: Message,
    tracks: Tracks,
    ids: Ids,
    layout: Lanes,
    /// By thread.
    threads: Vec<ThreadTracks>,
    last_sequence: u64,
    plain_end: Snippet,
    /// That of the start/end ranges.
    usual: Usual,
    defined_in_shared_sequence: Defined,
    has_left_out_deep_events: bool,
    is_out_of_memory: bool,
}

#[derive(Default)]
struct ThreadTracks {
    serial: u64,
    uuid: u64,
    thread_time_uuid: u64,
    /// By domain.
    lanes: Vec<Option<Box<Lane>>>,
}

#[derive(Default)]
struct Lane {
    thread_serial: u64,
    uuid: u64,
    title: String,
    /// The field that names its sequence. The next thread with the same index takes the sequence
    /// over, which keeps its number to a byte or two.
    sequence: Snippet,
    /// The monotonic time that its clock shows.
    time: u64,
    defined: Defined,
    nesting: Nesting,
}

impl Lane {
    /// Writes a packet at `time`.
    fn write(
        &mut self,
        out: &mut Message,
        time: u64,
        fill: impl FnOnce(&mut Message, &mut Defined),
    ) {
        let elapsed = self.advance_to(time);
        out.nested(PACKET, |packet| {
            packet
                .uint(packet::TIMESTAMP, elapsed)
                .snippet(&self.sequence);
            fill(packet, &mut self.defined);
        });
    }

    /// The same for an event that is encoded already.
    #[inline(always)]
    fn write_prepared(&mut self, out: &mut Message, time: u64, event: &Snippet) {
        let timestamp = (packet::TIMESTAMP, self.advance_to(time));
        out.short_nested(PACKET, timestamp, [&self.sequence, event]);
    }

    #[inline(always)]
    fn advance_to(&mut self, time: u64) -> u64 {
        time.wrapping_sub(std::mem::replace(&mut self.time, time))
    }
}

impl Perfetto {
    pub(super) fn new(process: &ProcessInfo, layout: Lanes, remark: Option<&str>) -> Self {
        let mut out = Message::default();
        let mut tracks = Tracks::new(&mut out, process, remark);
        out.nested(PACKET, |packet| {
            tie_clocks(packet.uint(packet::SEQUENCE_ID, SHARED_SEQUENCE))
        });
        if layout == Lanes::Thread {
            tracks.label_process(&mut out, Lanes::THREAD_LABEL);
        }
        Self {
            out,
            tracks,
            ids: Ids::new(layout),
            layout,
            last_sequence: SHARED_SEQUENCE,
            plain_end: Snippet::new(write_plain_end).unwrap_or_default(),
            usual: Usual::on_no_thread(),
            ..Self::default()
        }
    }

    #[inline(always)]
    fn lane<'a>(
        threads: &'a mut [ThreadTracks],
        of: &ThreadInfo,
        domain: DomainId,
    ) -> Option<&'a mut Lane> {
        let lane = threads
            .get_mut(of.index)?
            .lanes
            .get_mut(domain.index())?
            .as_deref_mut()?;
        (lane.thread_serial == of.serial).then_some(lane)
    }

    #[cold]
    fn open_lane(&mut self, thread: &ThreadInfo, label: &LabelInfo) {
        let tracks = grown_to(&mut self.threads, thread.index);
        if tracks.serial != thread.serial {
            (tracks.serial, tracks.uuid) = (thread.serial, self.tracks.new_uuid());
            self.tracks
                .describe_thread(&mut self.out, tracks.uuid, thread);
            tracks.thread_time_uuid = self.tracks.add_thread_time(&mut self.out, tracks.uuid);
        }
        let (uuid, title) = (self.tracks.new_uuid(), self.layout.title(label));
        self.tracks
            .describe_lane(&mut self.out, uuid, tracks.uuid, thread, title);
        let lane = grown_to(&mut tracks.lanes, label.domain.index()).get_or_insert_default();
        if lane.thread_serial == 0 {
            self.last_sequence += 1;
            let field =
                Snippet::new(|packet| _ = packet.uint(packet::SEQUENCE_ID, self.last_sequence));
            lane.sequence = field.unwrap_or_default();
        }
        (lane.thread_serial, lane.uuid) = (thread.serial, uuid);
        title.clone_into(&mut lane.title);
        lane.time = self.tracks.wall_offset.wrapping_neg();
        (lane.defined, lane.nesting) = (Defined::for_lane(uuid), Nesting::default());
        self.out.nested(PACKET, |packet| {
            packet.snippet(&lane.sequence);
            packet.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
            packet.nested(packet::DEFAULTS, |fields| {
                fields.uint(defaults::CLOCK_ID, clock::OF_SEQUENCE);
                fields.nested(defaults::TRACK_EVENT, |fields| {
                    fields.uint(event::TRACK_UUID, uuid);
                    fields.uint(event::THREAD_TIME_TRACK, tracks.thread_time_uuid);
                });
            });
            tie_clocks(packet);
        });
    }

    #[inline(never)]
    fn on_lane(&mut self, thread: &ThreadInfo, event: &TraceEvent<'_>, event_type: u64) {
        let domain = event.label.domain;
        if Self::lane(&mut self.threads, thread, domain).is_none() {
            self.open_lane(thread, event.label);
        }
        let Some(lane) = Self::lane(&mut self.threads, thread, domain) else {
            return;
        };
        let is_too_deep = lane.nesting.is_full();
        if event_type == event::BEGIN {
            lane.nesting.push(event);
        }
        if is_too_deep {
            return self.note_deep_event();
        }
        lane.write(&mut self.out, event.time, |packet, defined| {
            self.ids.write_event(packet, defined, event, |fields| {
                write_arguments(fields.uint(event::TYPE, event_type), event);
            });
        });
    }

    #[cold]
    fn note_deep_event(&mut self) {
        if !std::mem::replace(&mut self.has_left_out_deep_events, true) {
            self.note(LeftOut::TooDeep);
        }
    }

    #[inline(never)]
    fn pop_with_arguments(out: &mut Message, lane: &mut Lane, end: &RangeEnd<'_>) {
        let cpu = lane
            .nesting
            .take_cpu(end)
            .map(|cpu| (event::THREAD_TIME, cpu));
        let mut usual = lane.nesting.usual;
        lane.write(out, end.time, |packet, _| {
            write_end(packet, cpu, end, &mut usual)
        });
        lane.nesting.usual = usual;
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

    fn note_text(&mut self, left_out: &str) {
        self.tracks.label_process(&mut self.out, left_out);
    }

    fn has_left_out_deep_events(&self) -> bool {
        self.has_left_out_deep_events
    }

    fn is_out_of_memory(&self) -> bool {
        self.is_out_of_memory
    }

    fn finish(&mut self) {
        self.out.nested(PACKET, |_| {});
    }
}

impl EventSink for Perfetto {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if range.payload.is_none()
            && range.details.is_none()
            && !range.is_long
            && let Some(lane) = Self::lane(&mut self.threads, thread, range.label.domain)
            && let Some(begin) = self.ids.begin(&lane.defined, range.label.id)
            && !lane.nesting.is_full()
        {
            lane.nesting.push(range);
            lane.write_prepared(&mut self.out, range.time, begin);
        } else {
            self.on_lane(thread, range, event::BEGIN);
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let Some(lane) = Self::lane(&mut self.threads, thread, domain) else {
            return;
        };
        if !lane.nesting.pop() {
            return;
        }
        if lane.nesting.is_plain(&end) {
            lane.write_prepared(&mut self.out, end.time, &self.plain_end);
        } else {
            Self::pop_with_arguments(&mut self.out, lane, &end);
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let Ok(track) = self.tracks.occupy(&mut self.out, range) else {
            self.is_out_of_memory = true;
            return;
        };
        self.at(range.time, |packet, ids, defined| {
            ids.write_event(packet, defined, range, |fields| {
                fields
                    .uint(event::TYPE, event::BEGIN)
                    .uint(event::TRACK_UUID, track);
                write_arguments(fields, range);
            });
        });
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let Some(track) = self.tracks.vacate(start, &end) else {
            return;
        };
        let mut usual = self.usual;
        self.at(end.time, |packet, _, _| {
            write_end(packet, Some((event::TRACK_UUID, track)), &end, &mut usual);
        });
        self.usual = usual;
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.on_lane(thread, mark, event::INSTANT);
    }

    fn counter(&mut self, _: &ThreadInfo, sample: &TraceEvent<'_>) {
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

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        let tracks = grown_to(&mut self.threads, thread.index);
        if tracks.serial != thread.serial {
            return;
        }
        self.tracks
            .describe_thread(&mut self.out, tracks.uuid, thread);
        for lane in tracks.lanes.iter().flatten() {
            if lane.thread_serial == thread.serial {
                self.tracks.describe_lane(
                    &mut self.out,
                    lane.uuid,
                    tracks.uuid,
                    thread,
                    &lane.title,
                );
            }
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        reset(&mut self.threads, thread.index);
    }
}

/// Says that the sequence's clock, the wall clock and the boot clock all start at 0. Real readings
/// would run backwards where one file is joined to another, which Perfetto refuses.
///
/// Perfetto 58 relates every file to the trace through the boot clock. Without it, it reports an
/// error, and drops the events of all but the first file of a zip.
fn tie_clocks(packet: &mut Message) {
    packet.nested(packet::CLOCK_SNAPSHOT, |fields| {
        fields.uint(snapshot::PRIMARY_CLOCK, clock::REALTIME);
        for id in [clock::REALTIME, clock::OF_SEQUENCE, clock::BOOTTIME] {
            fields.nested(snapshot::CLOCK, |fields| {
                fields.uint(clock::ID, id).uint(clock::TIMESTAMP, 0);
                if id == clock::OF_SEQUENCE {
                    fields.uint(clock::IS_INCREMENTAL, 1);
                }
            });
        }
    });
}
