//! The filter that keeps one stretch of a process's time.

use std::mem;

use annotate_trace::filter::{HeldEvent, Labels};
use annotate_trace::forward_events;
use annotate_trace::list::{grown_to, remove_newest};
use annotate_trace::model::{
    Details, DomainId, EVENTS_LOST, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent, Usage,
};
use foldhash::{HashMap, HashSet};

use super::samples::{Sample, within};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Window {
    pub(crate) from: u64,
    /// A range that is open then is unfinished.
    pub(crate) to: u64,
    /// Whether a range that is open at `from` begins there, and counts as unfinished. If not, it is left out.
    pub(crate) keeps_open: bool,
}

impl Window {
    pub(super) const ALL: Self = Self {
        from: 0,
        to: u64::MAX,
        keeps_open: false,
    };

    /// No event is that late.
    pub(super) const NONE: Self = Self {
        from: u64::MAX,
        ..Self::ALL
    };

    pub(super) fn around_both(self, other: Self) -> Self {
        Self {
            from: self.from.min(other.from),
            to: self.to.max(other.to),
            ..self
        }
    }

    fn contains(self, time: u64) -> bool {
        (self.from..=self.to).contains(&time)
    }

    /// Whether a range that begins then is kept if it reaches into the window.
    fn awaits(self, time: u64) -> bool {
        self.keeps_open && time < self.from
    }
}

#[derive(Clone)]
pub(super) struct WindowFilter {
    /// It may be changed for as long as nothing has been passed on.
    pub(super) window: Window,
    threads: Vec<Thread>,
    /// The start/end ranges that began before the window, and are still open.
    earlier_starts: HashMap<EventId, HeldEvent>,
    /// The split ids of ranges whose earlier parts were left out, as the later ones must be.
    earlier_splits: HashSet<u64>,
    labels: Labels,
    /// How many ranges reach into the window, and are left out since they began before it.
    pub(super) skipped: u64,
}

/// One thread's open ranges, oldest first.
#[derive(Clone, Default)]
struct Thread {
    /// Those from before the window, until the thread has reached it.
    earlier: Vec<(EventId, HeldEvent)>,
    /// Each with whether it began before the window.
    kept: Vec<(EventId, bool)>,
    /// Those from before a window that keeps none such.
    skipped: Vec<EventId>,
    /// Whether a push, a pop or a gap of its has come after the window.
    has_left: bool,
}

impl WindowFilter {
    pub(super) fn new(window: Window) -> Self {
        Self {
            window,
            threads: Vec::new(),
            earlier_starts: HashMap::default(),
            earlier_splits: HashSet::default(),
            labels: Labels::default(),
            skipped: 0,
        }
    }

    /// Takes events for `sink`.
    pub(super) fn before<'a>(&'a mut self, sink: &'a mut dyn EventSink) -> impl EventSink + 'a {
        Joined { filter: self, sink }
    }

    fn at_start<'a>(&'a self, range: &'a HeldEvent) -> TraceEvent<'a> {
        TraceEvent {
            time: self.window.from,
            ..self.labels.event(range)
        }
    }
}

struct Joined<'a> {
    filter: &'a mut WindowFilter,
    sink: &'a mut dyn EventSink,
}

impl Joined<'_> {
    /// For a thread that has reached the window. Returns its open ranges that are kept.
    fn enter(&mut self, info: &ThreadInfo) -> &mut Vec<(EventId, bool)> {
        let filter = &mut *self.filter;
        for (id, range) in mem::take(&mut grown_to(&mut filter.threads, info.index).earlier) {
            self.sink.push(info, &filter.at_start(&range));
            filter.threads[info.index].kept.push((id, true));
        }
        &mut filter.threads[info.index].kept
    }

    fn leave_out(&mut self, end: RangeEnd<'_>) {
        if !self.filter.window.keeps_open {
            let split_id = end.details.and_then(|details| details.split_id);
            self.filter.earlier_splits.extend(split_id);
        }
    }

    /// A range that outlasts the window is unfinished at its end.
    fn send_end(&mut self, end: RangeEnd<'_>, send: impl FnOnce(&mut dyn EventSink, RangeEnd<'_>)) {
        if end.time <= self.filter.window.to {
            return send(self.sink, end);
        }
        // Its late fields may have come after the window.
        let details = end.details.map(|details| Details {
            range_id: details.range_id,
            ..Details::default()
        });
        let end = RangeEnd {
            details: details.as_ref().and_then(Details::get),
            is_unfinished: true,
            ..RangeEnd::at(end.begun_by, self.filter.window.to)
        };
        send(self.sink, end);
    }
}

/// The end of a range that began before the window. Nothing tells how much of its usage lies within.
fn without_beginning(end: RangeEnd<'_>) -> RangeEnd<'_> {
    let usage = Usage {
        outcome: end.usage.outcome,
        ..Usage::UNKNOWN
    };
    RangeEnd {
        is_unfinished: true,
        usage,
        ..end
    }
}

impl EventSink for Joined<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let filter = &mut *self.filter;
        let split_id = range.details.and_then(|details| details.split_id);
        let own = grown_to(&mut filter.threads, thread.index);
        if split_id.is_some_and(|id| filter.earlier_splits.remove(&id)) {
            own.skipped.push(range.id);
        } else if filter.window.awaits(range.time) {
            own.earlier.push((range.id, filter.labels.hold(range)));
        } else if filter.window.contains(range.time) {
            self.enter(thread).push((range.id, false));
            self.sink.push(thread, range);
        } else if range.time < filter.window.from {
            own.skipped.push(range.id);
        } else {
            own.has_left = true;
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, mut end: RangeEnd<'_>) {
        let own = grown_to(&mut self.filter.threads, thread.index);
        own.has_left = end.time > self.filter.window.to;
        if own.skipped.last() >= Some(&end.begun_by)
            && remove_newest(&mut own.skipped, |&id| id == end.begun_by).is_some()
            && end.details.is_none_or(|details| details.split_id.is_none())
        {
            self.filter.skipped += u64::from(end.time >= self.filter.window.from);
        }
        if end.time < self.filter.window.from {
            remove_newest(&mut own.earlier, |&(id, _)| id == end.begun_by);
            return self.leave_out(end);
        }
        let kept = self.enter(thread);
        if kept.last().is_some_and(|&(id, _)| id >= end.begun_by)
            && let Some((_, is_cut)) = remove_newest(kept, |&(id, _)| id == end.begun_by)
        {
            if is_cut {
                end = without_beginning(end);
            }
            self.send_end(end, |sink, end| sink.pop(thread, domain, end));
        } else {
            self.leave_out(end);
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let filter = &mut *self.filter;
        if filter.window.awaits(range.time) {
            (filter.earlier_starts).insert(range.id, filter.labels.hold(range));
        } else if filter.window.contains(range.time) {
            self.sink.start(thread, range);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, mut end: RangeEnd<'_>) {
        let (filter, mut start) = (&mut *self.filter, *start);
        if let Some(earlier) = filter.earlier_starts.remove(&start.id)
            && end.time >= filter.window.from
        {
            self.sink
                .start(&ThreadInfo::default(), &filter.at_start(&earlier));
            (start.time, end) = (filter.window.from, without_beginning(end));
        }
        if filter.window.contains(start.time) {
            self.send_end(end, |sink, end| sink.end(&start, end));
        } else if start.time < filter.window.from {
            filter.skipped += u64::from(end.time >= filter.window.from);
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        let (filter, mut mark) = (&mut *self.filter, *mark);
        if let Some(sample) = Sample::of(&mark) {
            if let Some((time, nanos)) = within(
                mark.time,
                sample.nanos,
                (filter.window.from, filter.window.to),
            ) {
                let details = sample.stack.details(nanos);
                self.enter(thread);
                self.sink.mark(
                    thread,
                    &TraceEvent {
                        time,
                        details: Some(&details),
                        ..mark
                    },
                );
            }
            return;
        }
        // A gap is marked at its end, which may lie beyond the window's.
        if mark.time > filter.window.to
            && mark.name() == EVENTS_LOST
            && !mem::replace(
                &mut grown_to(&mut filter.threads, thread.index).has_left,
                true,
            )
        {
            mark.time = filter.window.to;
        }
        if filter.window.contains(mark.time) {
            self.enter(thread);
            self.sink.mark(thread, &mark);
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if self.filter.window.contains(sample.time) {
            self.sink.counter(thread, sample);
        }
    }

    forward_events!(rename_thread, forget_thread => |this, pass| pass(this.sink));
}
