//! Turns the report of a device's span into a start/end range.

use std::collections::HashMap;
use std::ops::Range;

use crate::device::{Alignment, Queue, SpanReport, TRACK};
use crate::model::{Details, FieldValue, RangeEnd, TraceEvent};
use crate::summary::OTHER_NAMES;

/// Further tracks share one, on which each span starts as it was submitted.
const MAX_TRACKS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct DeviceSpans {
    /// With each track's own clock.
    tracks: HashMap<Box<str>, (Queue, Alignment)>,
    /// The clocks that tracks share. Beyond [`MAX_TRACKS`], all are aligned afresh.
    shared_clocks: HashMap<u64, Alignment>,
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
        let (track, times) = self.place(&span, mark.time);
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
            is_lost: false,
            details: None,
        };
        Some((start, end))
    }

    /// Returns the span's track and its times on the host's clock.
    fn place<'a>(&mut self, span: &SpanReport<'a>, reported: u64) -> (&'a str, Range<u64>) {
        if self.tracks.len() < MAX_TRACKS && !self.tracks.contains_key(span.track) {
            self.tracks.insert(span.track.into(), Default::default());
        }
        let Some((queue, own_clock)) = self.tracks.get_mut(span.track) else {
            let times = Alignment::default().place(span, reported, &mut Queue::default());
            return (OTHER_NAMES, times);
        };
        if self.shared_clocks.len() > MAX_TRACKS {
            self.shared_clocks.clear();
        }
        let clock = match span.clock {
            SpanReport::OWN_CLOCK => own_clock,
            shared => self.shared_clocks.entry(shared).or_default(),
        };
        (span.track, clock.place(span, reported, queue))
    }
}
