//! The part of Perfetto's trace schema that the recorder may use.

use prost::Message;

#[derive(Message)]
pub(super) struct Packet {
    #[prost(message, optional, tag = 6)]
    pub clock_snapshot: Option<ClockSnapshot>,
    #[prost(uint64, optional, tag = 8)]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = 10)]
    pub sequence: u32,
    #[prost(message, optional, tag = 11)]
    pub event: Option<TrackEvent>,
    #[prost(message, optional, tag = 12)]
    pub interned: Option<InternedData>,
    #[prost(uint32, tag = 13)]
    pub sequence_flags: u32,
    #[prost(uint32, optional, tag = 58)]
    pub clock: Option<u32>,
    #[prost(message, optional, tag = 59)]
    pub defaults: Option<PacketDefaults>,
    #[prost(message, optional, tag = 60)]
    pub track: Option<TrackDescriptor>,
}

pub(super) const STATE_CLEARED: u32 = 1;

pub(super) const REALTIME: u32 = 1;
pub(super) const BOOTTIME: u32 = 6;

#[derive(Message)]
pub(super) struct ClockSnapshot {
    #[prost(message, repeated, tag = 1)]
    pub clocks: Vec<Clock>,
    #[prost(uint32, tag = 2)]
    pub primary: u32,
}

#[derive(Message)]
pub(super) struct Clock {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint64, tag = 2)]
    pub timestamp: u64,
    #[prost(bool, tag = 3)]
    pub is_incremental: bool,
}

#[derive(Message)]
pub(super) struct PacketDefaults {
    #[prost(message, optional, tag = 11)]
    pub event: Option<TrackEventDefaults>,
    #[prost(uint32, optional, tag = 58)]
    pub clock: Option<u32>,
}

#[derive(Message)]
pub(super) struct TrackEventDefaults {
    #[prost(uint64, optional, tag = 11)]
    pub track: Option<u64>,
}

#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint64, tag = 1)]
    pub uuid: u64,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, optional, tag = 3)]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = 4)]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, optional, tag = 5)]
    pub parent: Option<u64>,
    #[prost(bytes = "vec", optional, tag = 8)]
    pub counter: Option<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct ProcessDescriptor {
    #[prost(uint32, tag = 1)]
    pub pid: u32,
    #[prost(string, tag = 6)]
    pub name: String,
    #[prost(string, repeated, tag = 8)]
    pub labels: Vec<String>,
}

#[derive(Message)]
pub(super) struct ThreadDescriptor {
    #[prost(uint32, tag = 1)]
    pub pid: u32,
    #[prost(uint32, tag = 2)]
    pub tid: u32,
    #[prost(string, tag = 5)]
    pub name: String,
}

#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(uint64, repeated, packed = "false", tag = 3)]
    pub category_iids: Vec<u64>,
    #[prost(message, repeated, tag = 4)]
    pub annotations: Vec<Annotation>,
    #[prost(uint32, tag = 9)]
    pub kind: u32,
    #[prost(uint64, optional, tag = 10)]
    pub name_iid: Option<u64>,
    #[prost(uint64, optional, tag = 11)]
    pub track: Option<u64>,
    #[prost(string, repeated, tag = 22)]
    pub categories: Vec<String>,
    #[prost(string, optional, tag = 23)]
    pub name: Option<String>,
    #[prost(int64, optional, tag = 30)]
    pub integer_value: Option<i64>,
    #[prost(uint64, optional, tag = 34)]
    pub source_iid: Option<u64>,
    #[prost(double, optional, tag = 44)]
    pub float_value: Option<f64>,
}

pub(super) const BEGIN: u32 = 1;
pub(super) const END: u32 = 2;
pub(super) const INSTANT: u32 = 3;
pub(super) const COUNTER: u32 = 4;

#[derive(Message)]
pub(super) struct Annotation {
    #[prost(uint64, optional, tag = 1)]
    pub name_iid: Option<u64>,
    #[prost(bool, optional, tag = 2)]
    pub boolean: Option<bool>,
    #[prost(uint64, optional, tag = 3)]
    pub unsigned: Option<u64>,
    #[prost(int64, optional, tag = 4)]
    pub signed: Option<i64>,
    #[prost(double, optional, tag = 5)]
    pub float: Option<f64>,
    #[prost(string, optional, tag = 6)]
    pub text: Option<String>,
    #[prost(string, optional, tag = 10)]
    pub name: Option<String>,
}

#[derive(Message)]
pub(super) struct InternedData {
    #[prost(message, repeated, tag = 1)]
    pub categories: Vec<InternedText>,
    #[prost(message, repeated, tag = 2)]
    pub names: Vec<InternedText>,
    #[prost(message, repeated, tag = 3)]
    pub annotation_names: Vec<InternedText>,
    #[prost(message, repeated, tag = 4)]
    pub sources: Vec<SourceLocation>,
}

#[derive(Message)]
pub(super) struct InternedText {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(string, tag = 2)]
    pub text: String,
}

#[derive(Message)]
pub(super) struct SourceLocation {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(string, tag = 2)]
    pub file: String,
    #[prost(uint32, tag = 4)]
    pub line: u32,
}
