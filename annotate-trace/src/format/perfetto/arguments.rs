//! The payload, fields and ids of an event, which Perfetto calls debug annotations.

use super::schema::{annotation, event, packet};
use crate::details::{CONTINUES, DOMAIN};
use crate::drawing::Drawing;
use crate::format::FIRST_NEGATIVE;
use crate::format::protobuf::Message;
use crate::format::usual::{Usual, end_arguments};
use crate::model::{FieldValue, Number, RangeEnd, TraceEvent};

/// Adds those of a beginning or a mark to its `TrackEvent`.
pub(super) fn write_arguments(fields: &mut Message, event: &TraceEvent<'_>) {
    if event.is_long {
        // Viewers subtract it from the end's.
        fields.uint(event::THREAD_TIME, 0);
    }
    if let Some(payload) = event.payload {
        write_argument(fields, "payload", FieldValue::Number(payload));
    }
    if let Some(details) = event.details {
        details.arguments(CONTINUES, &mut |name, value| {
            write_argument(fields, name, value)
        });
        if details.track_owner().is_some() || details.device_track().is_some() {
            write_argument(fields, DOMAIN, FieldValue::Text(&event.label.domain_name));
        }
        if let Some(drawing) = &details.drawing {
            write_flows(fields, drawing);
        }
    }
}

#[cold]
fn write_flows(fields: &mut Message, drawing: &Drawing) {
    for id in drawing.flows_out.clone() {
        fields.fixed(event::FLOW_ID, id);
    }
    if let Some(flow) = drawing.flow_in {
        fields.fixed(event::TERMINATING_FLOW_ID, flow.id);
    }
}

/// Writes the `TrackEvent` of an end that has no arguments, on the sequence's default track.
pub(super) fn write_plain_end(packet: &mut Message) {
    packet.nested(packet::TRACK_EVENT, |fields| {
        fields.uint(event::TYPE, event::END);
    });
}

/// Writes the `TrackEvent` of any end. `extra` is the field of its track, or of its CPU time.
pub(super) fn write_end(
    packet: &mut Message,
    extra: Option<(u64, u64)>,
    end: &RangeEnd<'_>,
    usual: &mut Usual,
) {
    packet.nested(packet::TRACK_EVENT, |fields| {
        fields.uint(event::TYPE, event::END);
        if let Some((field, value)) = extra {
            fields.uint(field, value);
        }
        end_arguments(end, usual, &mut |name, value| {
            write_argument(fields, name, value)
        });
    });
}

pub(super) fn write_argument(fields: &mut Message, name: &str, value: FieldValue<'_>) {
    fields.nested(event::ANNOTATION, |fields| {
        fields.string(annotation::NAME, name);
        match value {
            FieldValue::Number(number) => write_number(fields, number),
            FieldValue::Bool(value) => fields.uint(annotation::BOOL, value.into()),
            FieldValue::Text(text) => fields.string(annotation::STRING, text),
        };
    });
}

fn write_number(fields: &mut Message, number: Number) -> &mut Message {
    match number {
        Number::Unsigned(value @ ..FIRST_NEGATIVE) => fields.uint(annotation::UINT, value),
        Number::Unsigned(value) => fields.string(annotation::STRING, &value.to_string()),
        Number::Signed(value) => fields.uint(annotation::INT, value.cast_unsigned()),
        Number::Float(value) => fields.double(annotation::DOUBLE, value),
    }
}
