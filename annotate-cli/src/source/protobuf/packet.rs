//! The messages that the recorder writes, as plain structs.

use annotate_trace::format::schema::{
    annotation, defaults, event, interned, packet, process, thread, track,
};
use annotate_trace::model::{FieldValue, Number};
use anyhow::{Context, Result};

use super::wire::Value::{Bytes, Number as Bits};
use super::wire::{each_field, text, unknown_field};
use crate::source::arguments::Arguments;

#[derive(Default)]
pub(super) struct Packet<'a> {
    pub(super) timestamp: u64,
    pub(super) sequence: u64,
    pub(super) event: Option<&'a [u8]>,
    pub(super) interned: Option<&'a [u8]>,
    pub(super) defaults: Option<&'a [u8]>,
    pub(super) track: Option<&'a [u8]>,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self> {
        let mut found = Self::default();
        each_field(bytes, |number, value| {
            match (number, value) {
                (packet::TIMESTAMP, Bits(time)) => found.timestamp = time,
                (packet::SEQUENCE_ID, Bits(id)) => found.sequence = id,
                (packet::TRACK_EVENT, Bytes(message)) => found.event = Some(message),
                (packet::INTERNED_DATA, Bytes(message)) => found.interned = Some(message),
                (packet::DEFAULTS, Bytes(message)) => found.defaults = Some(message),
                (packet::TRACK_DESCRIPTOR, Bytes(message)) => found.track = Some(message),
                (packet::SEQUENCE_FLAGS | packet::CLOCK_SNAPSHOT | packet::PROCESS_TREE, _) => {}
                _ => return unknown_field(number),
            }
            Ok(())
        })?;
        Ok(found)
    }
}

/// An id of 0 means that there is none.
#[derive(Default)]
pub(super) struct Event<'a> {
    pub(super) kind: u64,
    pub(super) track: Option<u64>,
    pub(super) name_id: u64,
    pub(super) category_id: u64,
    pub(super) location_id: u64,
    /// For an event with no `name_id`.
    pub(super) name: &'a str,
    pub(super) sample: Option<Number>,
}

impl<'a> Event<'a> {
    /// Its annotations go to `arguments`.
    #[inline(always)]
    pub(super) fn decode(bytes: &'a [u8], arguments: &mut Arguments) -> Result<Self> {
        let mut found = Self::default();
        each_field(bytes, |number, value| {
            match (number, value) {
                (event::TYPE, Bits(kind)) => found.kind = kind,
                (event::NAME_IID, Bits(id)) => found.name_id = id,
                (event::SOURCE_LOCATION_IID, Bits(id)) => found.location_id = id,
                (event::CATEGORY_IID, Bits(id)) => found.category_id = id,
                (event::TRACK_UUID, Bits(uuid)) => found.track = Some(uuid),
                (event::NAME, Bytes(name)) => found.name = text(name)?,
                (event::ANNOTATION, Bytes(message)) => add_annotation(message, arguments)?,
                (event::COUNTER_VALUE, Bits(bits)) => {
                    found.sample = Some(Number::Signed(bits.cast_signed()));
                }
                (event::DOUBLE_COUNTER_VALUE, Bits(bits)) => {
                    found.sample = Some(Number::Float(f64::from_bits(bits)));
                }
                (event::THREAD_TIME, _) => arguments.is_long = true,
                // The arguments say all that the flows do.
                (event::FLOW_ID | event::TERMINATING_FLOW_ID, _) => {}
                _ => return unknown_field(number),
            }
            Ok(())
        })?;
        Ok(found)
    }
}

#[inline(never)]
fn add_annotation(bytes: &[u8], arguments: &mut Arguments) -> Result<()> {
    let (mut name, mut found) = ("", None);
    each_field(bytes, |number, value| {
        found = Some(match (number, value) {
            (annotation::NAME, Bytes(bytes)) => return text(bytes).map(|text| name = text),
            (annotation::STRING, Bytes(bytes)) => FieldValue::Text(text(bytes)?),
            (annotation::BOOL, Bits(bits)) => FieldValue::Bool(bits != 0),
            (annotation::UINT, Bits(bits)) => FieldValue::Number(Number::Unsigned(bits)),
            (annotation::INT, Bits(bits)) => FieldValue::Number(Number::Signed(bits.cast_signed())),
            (annotation::DOUBLE, Bits(bits)) => {
                FieldValue::Number(Number::Float(f64::from_bits(bits)))
            }
            _ => return unknown_field(number),
        });
        Ok(())
    })?;
    arguments.add(name, found.context("an argument has no value")?)
}

/// A name, a category or a source location, with its id.
#[derive(Default)]
pub(super) struct Definition<'a> {
    pub(super) id: u64,
    pub(super) text: &'a str,
    pub(super) module: &'a str,
    pub(super) line: u32,
}

impl<'a> Definition<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self> {
        let mut found = Self::default();
        each_field(bytes, |number, value| {
            match (number, value) {
                (interned::IID, Bits(id)) => found.id = id,
                (interned::TEXT, Bytes(bytes)) => found.text = text(bytes)?,
                (interned::FUNCTION, Bytes(bytes)) => found.module = text(bytes)?,
                (interned::LINE, Bits(line)) => found.line = line.try_into()?,
                _ => return unknown_field(number),
            }
            Ok(())
        })?;
        Ok(found)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum TrackKind {
    Process,
    Thread,
    Counter,
    /// A lane, or a track of start/end ranges.
    #[default]
    Slices,
}

#[derive(Default)]
pub(super) struct Descriptor<'a> {
    pub(super) kind: TrackKind,
    pub(super) uuid: u64,
    pub(super) parent: u64,
    pub(super) name: &'a str,
    pub(super) description: &'a str,
    /// The system's id of a process or a thread.
    pub(super) system_id: u64,
    /// A process's label.
    pub(super) label: &'a str,
}

impl<'a> Descriptor<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self> {
        let mut found = Self::default();
        each_field(bytes, |number, value| {
            match (number, value) {
                (track::UUID, Bits(uuid)) => found.uuid = uuid,
                (track::PARENT_UUID, Bits(uuid)) => found.parent = uuid,
                (track::NAME, Bytes(bytes)) => found.name = text(bytes)?,
                (track::DESCRIPTION, Bytes(bytes)) => found.description = text(bytes)?,
                (track::PROCESS, Bytes(message)) => found.decode_process(message)?,
                (track::THREAD, Bytes(message)) => found.decode_thread(message)?,
                (track::COUNTER, _) => found.kind = TrackKind::Counter,
                (track::SIBLING_MERGING | track::MERGE_KEY, _) => {}
                _ => return unknown_field(number),
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn decode_process(&mut self, bytes: &'a [u8]) -> Result<()> {
        self.kind = TrackKind::Process;
        each_field(bytes, |number, value| {
            match (number, value) {
                (process::PID, Bits(pid)) => self.system_id = pid,
                (process::NAME, Bytes(bytes)) => self.name = text(bytes)?,
                (process::LABEL, Bytes(bytes)) => self.label = text(bytes)?,
                _ => return unknown_field(number),
            }
            Ok(())
        })
    }

    fn decode_thread(&mut self, bytes: &'a [u8]) -> Result<()> {
        self.kind = TrackKind::Thread;
        each_field(bytes, |number, value| {
            match (number, value) {
                (thread::PID, _) => {}
                (thread::TID, Bits(tid)) => self.system_id = tid,
                (thread::NAME, Bytes(bytes)) => self.name = text(bytes)?,
                _ => return unknown_field(number),
            }
            Ok(())
        })
    }
}

/// The uuid of the track that a sequence's defaults name.
pub(super) fn default_track(bytes: &[u8]) -> Result<u64> {
    let mut found = None;
    each_field(bytes, |number, value| match (number, value) {
        (defaults::TRACK_EVENT, Bytes(message)) => each_field(message, |number, value| {
            if let (event::TRACK_UUID, Bits(uuid)) = (number, value) {
                found = Some(uuid);
            }
            Ok(())
        }),
        _ => Ok(()),
    })?;
    found.context("a sequence has no track")
}
