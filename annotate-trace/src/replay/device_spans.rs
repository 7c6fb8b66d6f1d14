//! Turns the report of a device's span into a start/end range.

use std::collections::HashMap;

use crate::device::{Alignment, SpanReport, TRACK};
use crate::model::{Details, FieldValue, RangeEnd, TraceEvent};
use crate::summary::OTHER_NAMES;

/// Further tracks share one, on which each span starts as it was submitted.
const MAX_TRACKS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct DeviceSpans {
    tracks: HashMap<Box<str>, Alignment>,
    /// Those of the latest span, for their memory.
    details: Details,
}

impl DeviceSpans {
    /// The two ends of the span that `mark` reports. `None` if the report is damaged.
    pub(super) fn range_of<'a>(
        &'a mut self,
        mark: TraceEvent<'a>,
    ) -> Option<(TraceEvent<'a>, RangeEnd<'a>)> {
        let reported = mark.details?;
        let (span, fields) = SpanReport::read(&reported.fields)?;
        if self.tracks.len() < MAX_TRACKS && !self.tracks.contains_key(span.track) {
            self.tracks.insert(span.track.into(), Alignment::default());
        }
        let (track, times) = match self.tracks.get_mut(span.track) {
            Some(alignment) => (span.track, alignment.place(&span, mark.time)),
            None => (OTHER_NAMES, Alignment::default().place(&span, mark.time)),
        };
        let details = &mut self.details;
        details.clear();
        details.parent = reported.parent;
        details.fields.push(TRACK, FieldValue::Text(track));
        fields.for_each(|(name, value)| details.fields.push(name, value));
        let start = TraceEvent {
            time: times.start,
            details: Some(details),
            ..mark
        };
        let end = RangeEnd {
            begun_by: start.id,
            time: times.end,
            is_unfinished: false,
            details: None,
        };
        Some((start, end))
    }
}
