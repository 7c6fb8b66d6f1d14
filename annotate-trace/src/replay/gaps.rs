//! For the reader of a pool, which works out times itself, and whose records have gaps.

use super::{Replay, ThreadReplay};
use crate::list::grown_to;
use crate::model::{Details, EventId, EventSink, RangeEnd, RangeId};
use crate::record::Record;

impl Replay {
    /// Replays one record, whose `ticks` are at `time`.
    #[inline(always)]
    pub(crate) fn replay_at(
        &mut self,
        buffer: usize,
        record: Record<'_>,
        ticks: u64,
        time: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let thread = grown_to(&mut self.threads, buffer);
        thread.info.index = buffer;
        self.process.replay_at(thread, record, ticks, time, sink);
    }

    /// Replays a `Start` record that may be older than the thread's latest.
    pub(crate) fn start_earlier(
        &mut self,
        buffer: usize,
        record: Record<'_>,
        time: u64,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let then = ThreadReplay {
            info: grown_to(&mut self.threads, buffer).info.clone(),
            now: time,
            ..ThreadReplay::default()
        };
        self.process.is_out_of_memory |= self.process.start(&then, record, sink).is_err();
    }

    /// Makes the usage of the thread's open ranges unknown, and that of new ones until its next meters.
    pub(crate) fn forget_meters(&mut self, buffer: usize) {
        let thread = grown_to(&mut self.threads, buffer);
        thread.metering.forget_meters(thread.open.len());
    }

    pub(crate) fn is_started(&self, range: RangeId) -> bool {
        self.process.started.get(range.0).is_some()
    }

    pub(crate) fn is_pushed(&self, buffer: usize, range: EventId) -> bool {
        (self.threads[buffer].open.iter()).any(|open| open.begun_by == range)
    }

    pub(crate) fn started_ids(&self) -> impl Iterator<Item = RangeId> {
        self.process
            .started
            .entries()
            .iter()
            .map(|it| RangeId(it.0))
    }

    /// Ends the thread's open range at position `at` as unfinished, when it was last known to be
    /// open. It must be the newest of its domain.
    pub(crate) fn abandon_push(
        &mut self,
        buffer: usize,
        at: usize,
        is_lost: bool,
        sink: &mut (impl EventSink + ?Sized),
    ) {
        let thread = &mut self.threads[buffer];
        let end = thread.unfinished_end(at, 0);
        let range = thread.open.remove(at);
        thread.metering.end(at);
        self.process.identified.remove(range.range_id.0);
        let details = Details {
            range_id: range.range_id,
            fields: self.process.late_fields.take(range.range_id, u64::MAX),
            ..Details::default()
        };
        let end = RangeEnd {
            is_lost,
            details: details.get(),
            ..end
        };
        sink.pop(&thread.info, range.domain, end);
    }

    /// Ends a start/end range as lost, if it is open.
    pub(crate) fn abandon_start(&mut self, id: RangeId, sink: &mut (impl EventSink + ?Sized)) {
        self.process.close(id, sink);
    }
}
