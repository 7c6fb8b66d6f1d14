//! The last step before a sink: counts a process's events, and applies what a first pass has learnt.

use annotate_trace::format::LeftOut;
use annotate_trace::forward_events;
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, RangeEnd, RangeId, ThreadInfo, TraceEvent,
};
use foldhash::{HashMap, HashSet};

use super::playback::Playback;
use crate::source::limits::DEPTH;
use crate::source::process::Extent;

/// What is known of a range only at its end, and is needed at its beginning or its children's.
#[derive(Clone, Default)]
pub(super) struct Hindsight {
    lost: HashSet<EventId>,
    /// As in [`Merge::own_ids`](super::merge::Merge::own_ids).
    own_ids: HashMap<RangeId, RangeId>,
}

pub(super) struct Census {
    hindsight: Hindsight,
    events: u64,
    earliest: u64,
    latest: u64,
}

impl Census {
    /// With no hindsight, a range whose end is lost is passed on, and its end says so.
    pub(super) fn new(hindsight: Hindsight) -> Self {
        Self {
            hindsight,
            events: 0,
            earliest: u64::MAX,
            latest: 0,
        }
    }

    /// Takes events for `sink`.
    pub(super) fn before<'a>(&'a mut self, sink: &'a mut dyn EventSink) -> impl EventSink + 'a {
        Joined { census: self, sink }
    }

    /// For another pass over the same events.
    pub(super) fn into_hindsight(self, playback: Playback) -> Hindsight {
        Hindsight {
            own_ids: playback.merge.own_ids,
            ..self.hindsight
        }
    }

    /// Once `playback` has ended.
    pub(super) fn extent(&self, playback: &Playback) -> Extent {
        let lost = self.hindsight.lost.len() as u64;
        let counted = playback.losses.notes();
        let counted = counted.chain((lost > 0).then_some(LeftOut::WithoutEnd(lost)));
        let too_deep = (playback.merge.is_too_deep)
            .then(|| format!("ranges deeper than {}{}", DEPTH.most, LeftOut::LAST_WORDS));
        Extent {
            times: (self.events > 0).then_some((self.earliest, self.latest)),
            events: self.events,
            left_out: counted.map(|it| it.to_string()).chain(too_deep).collect(),
            ..Extent::default()
        }
    }

    #[inline]
    fn keeps(&mut self, event: &TraceEvent<'_>) -> bool {
        let is_kept = self.hindsight.lost.is_empty() || !self.hindsight.lost.contains(&event.id);
        if is_kept {
            self.events += 1;
            self.earliest = self.earliest.min(event.time);
            self.latest = self.latest.max(event.time);
        }
        is_kept
    }

    #[inline]
    fn keeps_end(&mut self, end: &RangeEnd<'_>) -> bool {
        let is_kept = !end.is_lost || self.hindsight.lost.insert(end.begun_by);
        if is_kept {
            self.latest = self.latest.max(end.time);
        }
        is_kept
    }
}

struct Joined<'a> {
    census: &'a mut Census,
    sink: &'a mut dyn EventSink,
}

impl EventSink for Joined<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.census.keeps(range) {
            self.sink.push(thread, range);
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        if self.census.keeps_end(&end) {
            self.sink.pop(thread, domain, end);
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let renamed = range.details.and_then(|details| {
            Some(Details {
                parent: Some(*self.census.hindsight.own_ids.get(&details.parent?)?),
                ..details.clone()
            })
        });
        if self.census.keeps(range) {
            let details = renamed.as_ref().or(range.details);
            self.sink.start(thread, &TraceEvent { details, ..*range });
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if self.census.keeps_end(&end) {
            self.sink.end(start, end);
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if self.census.keeps(mark) {
            self.sink.mark(thread, mark);
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if self.census.keeps(sample) {
            self.sink.counter(thread, sample);
        }
    }

    forward_events!(rename_thread, forget_thread => |this, pass| pass(this.sink));
}
