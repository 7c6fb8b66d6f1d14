//! Start/end ranges, whose records may be in any threads' buffers.

use std::collections::TryReserveError;

use super::{MAX_OPEN_RANGES, ProcessReplay, ThreadReplay};
use crate::model::{Details, EventId, EventSink, LabelId, Number, RangeEnd, RangeId, TraceEvent};
use crate::record::Record;
use crate::usage::{Outcome, Usage};

#[derive(Clone, Debug)]
pub(super) struct StartedRange {
    id: EventId,
    label: LabelId,
    dynamic_name: Box<str>,
    time: u64,
    /// Whether it began in a destructor, while a panic unwound.
    began_panicking: bool,
    /// Its end, while that waits for polls.
    end: Option<Box<EndRecord>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct EndRecord {
    range_id: RangeId,
    ticks: u64,
    time: u64,
    /// For a future with polls: how many it has had, and its outcome.
    polls: Option<(u32, Outcome)>,
    is_panicking: Option<bool>,
}

impl EndRecord {
    pub(super) fn of(record: &Record<'_>, ticks: u64, thread: &ThreadReplay) -> Self {
        Self {
            range_id: RangeId(record.id.unwrap_or_default()),
            ticks,
            time: thread.now,
            polls: match record.payload {
                Some(Number::Unsigned(it)) => Some((it as u32, Outcome::numbered(record.subject))),
                _ => None,
            },
            is_panicking: thread.metering.is_panicking(),
        }
    }

    fn outcome(&self, range: &StartedRange) -> Outcome {
        match (self.polls, self.is_panicking) {
            (Some((_, outcome)), _) => outcome,
            (None, None) => Outcome::Unknown,
            (None, Some(true)) if !range.began_panicking => Outcome::Panicked,
            (None, Some(_)) => Outcome::Ended,
        }
    }
}

impl ProcessReplay {
    pub(super) fn start(
        &mut self,
        thread: &ThreadReplay,
        record: Record<'_>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<(), TryReserveError> {
        if self.started.len() == MAX_OPEN_RANGES {
            self.has_left_out_ranges = true;
            return Ok(());
        }
        self.started.try_reserve()?;
        let mut dynamic_name = String::new();
        dynamic_name.try_reserve_exact(record.text.len())?;
        dynamic_name.push_str(record.text);
        let Some(start) = self.new_event(record, thread.now) else {
            return Ok(());
        };
        sink.start(&thread.info, &start);
        let range = StartedRange {
            id: start.id,
            label: start.label.id,
            dynamic_name: dynamic_name.into(),
            time: start.time,
            began_panicking: thread.metering.is_panicking() == Some(true),
            end: None,
        };
        self.started
            .insert(record.details.unwrap_or(Details::NONE).range_id.0, range);
        Ok(())
    }

    pub(super) fn keep_early_end(&mut self, end: EndRecord) {
        match self.early_ends[0].try_reserve(1) {
            Ok(()) => self.early_ends[0].push(end),
            Err(_) => self.is_out_of_memory = true,
        }
    }

    /// Returns whether the range's start has been seen and, if the end `may_wait`, all of its polls.
    pub(super) fn end(
        &mut self,
        end: EndRecord,
        may_wait: bool,
        sink: &mut (impl EventSink + ?Sized),
    ) -> bool {
        let Some(range) = self.started.get_mut(end.range_id.0) else {
            return false;
        };
        range.end = Some(Box::new(end));
        let is_ready = !may_wait || self.has_all_polls(&end);
        if is_ready {
            self.close(end.range_id, sink);
        }
        is_ready
    }

    fn has_all_polls(&self, end: &EndRecord) -> bool {
        (end.polls).is_none_or(|(count, _)| count == self.futures.poll_count(end.range_id))
    }

    /// Ends the range if it is open: as lost, unless its end has been read.
    pub(super) fn close(&mut self, id: RangeId, sink: &mut (impl EventSink + ?Sized)) {
        if let Some(range) = self.started.remove(id.0) {
            self.send_end(id, &range, None, &mut |start, end| sink.end(start, end));
            self.late_fields.forget(id);
            self.futures.forget(id);
        }
    }

    /// If the range's end has not been read, it is unfinished `now`, or else lost.
    #[inline(never)]
    pub(super) fn send_end(
        &self,
        id: RangeId,
        range: &StartedRange,
        now: Option<u64>,
        send: &mut dyn FnMut(&TraceEvent<'_>, RangeEnd<'_>),
    ) {
        let start = TraceEvent {
            id: range.id,
            label: &self.labels[range.label.index()],
            dynamic_name: &range.dynamic_name,
            payload: None,
            time: range.time,
            details: None,
            is_long: false,
        };
        let seen = range.end.as_deref();
        let details = Details {
            fields: (self.late_fields).get(id, seen.map_or(u64::MAX, |it| it.ticks)),
            ..Details::default()
        };
        let time = seen.map(|it| it.time).or(now);
        // Two threads' clocks may disagree by a little.
        let length = time.unwrap_or(0).saturating_sub(range.time);
        let mut usage = match seen {
            Some(end) if end.polls.is_none() || !self.has_all_polls(end) => Usage::UNKNOWN,
            _ => self.futures.usage_of(id, length),
        };
        usage.outcome = seen.map_or(Outcome::Unknown, |end| end.outcome(range));
        let end = RangeEnd {
            begun_by: range.id,
            time: range.time + length,
            is_unfinished: seen.is_none(),
            is_lost: time.is_none(),
            details: details.get(),
            usage,
        };
        send(&start, end);
    }
}
