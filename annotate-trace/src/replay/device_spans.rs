//! Turns the report of a device's span into a start/end range.

use std::collections::HashMap;
use std::ops::Range;

use crate::device::{Alignment, Queue, SpanReport, TRACK};
use crate::id_map::IdMap;
use crate::model::{Details, FieldValue, RangeEnd, TraceEvent};
use crate::summary::OTHER_NAMES;

/// Further tracks share one, on which each span starts as it was submitted.
const MAX_TRACKS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct DeviceSpans {
    /// By name: an index into `tracks`.
    numbers: HashMap<Box<str>, usize>,
    /// With each track's own clock.
    tracks: Vec<(Queue, Alignment)>,
    /// The clocks that tracks share. Beyond [`MAX_TRACKS`], all are aligned afresh.
    shared_clocks: IdMap<Alignment>,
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
        let end = RangeEnd::at(start.id, times.end);
        Some((start, end))
    }

    /// Returns the span's track and its times on the host's clock.
    fn place<'a>(&mut self, span: &SpanReport<'a>, reported: u64) -> (&'a str, Range<u64>) {
        if self.tracks.len() < MAX_TRACKS && !self.numbers.contains_key(span.track) {
            self.numbers.insert(span.track.into(), self.tracks.len());
            self.tracks.push(Default::default());
        }
        let Some(&number) = self.numbers.get(span.track) else {
            let times = Alignment::default().place(span, reported, &mut Queue::default());
            return (OTHER_NAMES, times);
        };
        if self.shared_clocks.len() > MAX_TRACKS {
            self.shared_clocks = IdMap::default();
        }
        let (queue, own_clock) = &mut self.tracks[number];
        let clock = match span.clock {
            SpanReport::OWN_CLOCK => own_clock,
            shared => self.shared_clocks.get_or_default(shared),
        };
        (span.track, clock.place(span, reported, queue))
    }
}
