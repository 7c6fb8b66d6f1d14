//! One lane for each thread, on which the ranges of all domains nest.

use super::held::{HeldEvent, Labels};
use crate::format::MAX_DEPTH;
use crate::forward_events;
use crate::list::{grown_to, reset};
use crate::model::{Details, DomainId, EventSink, RangeEnd, ThreadInfo, TraceEvent};

/// Formats tell a thread's lanes apart by the domain's number, so every event gets this one.
const LANE: DomainId = DomainId(0);

/// The runtime's own split ids are lower. JSON holds numbers up to twice this exactly.
const FIRST_SPLIT_ID: u64 = 1 << 52;

/// Gives a thread's push/pop ranges to the sink as one stack.
///
/// When a range ends beneath newer ones, each of those is *split*: one part ends and the next begins
/// at that very time, tied by [`Details::split_id`]. Every part begins with the range's payload,
/// fields and parent. The last one ends with its id, its late fields and the usage of all.
#[derive(Debug, Default)]
pub struct ThreadLanes {
    labels: Labels,
    /// By thread: its open ranges, oldest first.
    stacks: Vec<Vec<HeldEvent>>,
    split_count: u64,
}

impl ThreadLanes {
    /// Takes events for `sink`.
    pub fn before<'a>(&'a mut self, sink: &'a mut dyn EventSink) -> impl EventSink + 'a {
        Joined { lanes: self, sink }
    }

    fn on_lane<'a>(labels: &'a mut Labels, event: &TraceEvent<'a>) -> TraceEvent<'a> {
        let label = labels.copy_of(event.label);
        label.domain = LANE;
        TraceEvent { label, ..*event }
    }
}

struct Joined<'a> {
    lanes: &'a mut ThreadLanes,
    sink: &'a mut dyn EventSink,
}

impl EventSink for Joined<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let labels = &mut self.lanes.labels;
        self.sink.push(thread, &ThreadLanes::on_lane(labels, range));
        let stack = grown_to(&mut self.lanes.stacks, thread.index);
        if stack.len() < MAX_DEPTH as usize {
            return stack.push(labels.hold(range));
        }
        // The format has left it out. Were it split later, a part of it would show.
        let end = RangeEnd::at(range.id, range.time);
        self.sink.pop(thread, LANE, end);
    }

    fn pop(&mut self, thread: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let stack = grown_to(&mut self.lanes.stacks, thread.index);
        let Some(at) = stack.iter().rposition(|range| range.id == end.begun_by) else {
            return;
        };
        for newer in stack[at + 1..].iter_mut().rev() {
            let split_id = Some(FIRST_SPLIT_ID + self.lanes.split_count);
            self.lanes.split_count += 1;
            let split = Details {
                split_id,
                ..Details::default()
            };
            let end_of_part = RangeEnd {
                details: Some(&split),
                ..RangeEnd::at(newer.id, end.time)
            };
            self.sink.pop(thread, LANE, end_of_part);
            (newer.time, newer.is_long) = (end.time, false);
            let details = newer.details.get_or_insert_default();
            // Arrows belong to the first part.
            (details.split_id, details.drawing) = (split_id, None);
        }
        self.sink.pop(thread, LANE, end);
        stack.remove(at);
        for next_part in &stack[at..] {
            self.sink.push(thread, &self.lanes.labels.event(next_part));
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        let mark = ThreadLanes::on_lane(&mut self.lanes.labels, mark);
        self.sink.mark(thread, &mark);
    }

    // JSON writes some samples as marks.
    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        let sample = ThreadLanes::on_lane(&mut self.lanes.labels, sample);
        self.sink.counter(thread, &sample);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        reset(&mut self.lanes.stacks, thread.index);
        self.sink.forget_thread(thread);
    }

    forward_events!(start, end, rename_thread => |this, pass| pass(this.sink));
}
