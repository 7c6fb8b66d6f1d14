//! Leaving out the ranges that are shorter than a minimum.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use super::held::{HeldEvent, Labels};
use crate::id_map::IdMap;
use crate::list::{grown_to, reset};
use crate::model::{Details, DomainId, EventSink, RangeEnd, ThreadInfo, TraceEvent};

/// Once a thread's held events take more, its oldest range is passed on whatever its length.
const MAX_HELD_BYTES: usize = 1 << 20;

/// How many start/end ranges one call of [`MinDuration::release_old_ranges`] passes on.
const BATCH: usize = 256;

/// Holds each range's beginning until the range is as old as the minimum, and drops it if the range
/// ends first. What is passed on keeps its times, its details and its order on its thread.
///
/// Marks and samples always stay. So does a range that comes in parts, since the first part would
/// have to be judged before the length of the whole is known. The id of a parent is never changed,
/// even if that parent is left out.
#[derive(Debug, Default)]
pub struct MinDuration {
    nanos: u64,
    labels: Labels,
    /// By thread.
    queues: Vec<Queue>,
    /// The start/end ranges that are still too young.
    started: IdMap<(Arc<ThreadInfo>, HeldEvent)>,
    /// Their times and ids, oldest first, among those of some that have ended.
    by_age: BinaryHeap<Reverse<(u64, u64)>>,
}

/// One thread's events, from the beginning of its oldest range that is still too young.
#[derive(Debug, Default)]
struct Queue {
    thread: Arc<ThreadInfo>,
    events: VecDeque<Queued>,
    bytes: usize,
}

#[derive(Debug)]
enum Queued {
    Push {
        range: HeldEvent,
        is_kept: bool,
    },
    Pop {
        domain: DomainId,
        end: RangeEnd<'static>,
        details: Option<Box<Details>>,
    },
    Mark(HeldEvent),
    Counter(HeldEvent),
}

impl MinDuration {
    /// A range of exactly `nanos` stays.
    pub fn new(nanos: u64) -> Self {
        Self {
            nanos,
            ..Self::default()
        }
    }

    /// Takes events for `sink`.
    pub fn before<'a>(&'a mut self, sink: &'a mut dyn EventSink) -> impl EventSink + 'a {
        Joined { filter: self, sink }
    }

    /// Passes on the open ranges that are old enough at `time`, up to which every end has come.
    /// Returns `false` if it must be called again, so that the caller can empty the sink meanwhile.
    pub fn release_old_ranges(&mut self, time: u64, sink: &mut dyn EventSink) -> bool {
        let latest_start = time.checked_sub(self.nanos);
        for queue in &mut self.queues {
            queue.release(latest_start, &self.labels, sink);
        }
        for _ in 0..BATCH {
            let is_old = |oldest: &&Reverse<(u64, u64)>| Some(oldest.0.0) <= latest_start;
            let Some(&Reverse((_, id))) = self.by_age.peek().filter(is_old) else {
                return true;
            };
            self.by_age.pop();
            if let Some((thread, range)) = self.started.remove(id) {
                sink.start(&thread, &self.labels.event(&range));
            }
        }
        false
    }
}

impl Queue {
    fn add(&mut self, event: Queued) {
        self.bytes += event.bytes();
        self.events.push_back(event);
    }

    fn remove(&mut self, at: usize) -> Option<Queued> {
        let event = self.events.remove(at)?;
        self.bytes -= event.bytes();
        Some(event)
    }

    /// Passes events on, up to the first undecided range that began after `latest_start`.
    fn release(&mut self, latest_start: Option<u64>, labels: &Labels, sink: &mut dyn EventSink) {
        while let Some(oldest) = self.events.front() {
            match oldest {
                Queued::Push { range, is_kept } => {
                    let is_young = Some(range.time) > latest_start;
                    if is_young && !is_kept && self.bytes <= MAX_HELD_BYTES {
                        return;
                    }
                    sink.push(&self.thread, &labels.event(range));
                }
                Queued::Pop {
                    domain,
                    end,
                    details,
                } => {
                    let details = details.as_deref();
                    sink.pop(&self.thread, *domain, RangeEnd { details, ..*end });
                }
                Queued::Mark(mark) => sink.mark(&self.thread, &labels.event(mark)),
                Queued::Counter(sample) => sink.counter(&self.thread, &labels.event(sample)),
            }
            self.remove(0);
        }
    }

    /// Drops the beginning that belongs to `end`, if it is held and need not be kept. Returns
    /// whether it did.
    fn drop_range(&mut self, end: RangeEnd<'_>) -> bool {
        for (at, event) in self.events.iter_mut().enumerate().rev() {
            if let Queued::Push { range, is_kept } = event
                && range.id == end.begun_by
            {
                *is_kept |= is_part(end.details);
                return !*is_kept && self.remove(at).is_some();
            }
        }
        false
    }
}

impl Queued {
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Push { range: event, .. } | Self::Mark(event) | Self::Counter(event) => {
                    event.heap_bytes()
                }
                Self::Pop { details, .. } => details.as_ref().map_or(0, |it| it.fields.0.len()),
            }
    }
}

fn is_part(details: Option<&Details>) -> bool {
    details.is_some_and(|details| details.split_id.is_some())
}

struct Joined<'a> {
    filter: &'a mut MinDuration,
    sink: &'a mut dyn EventSink,
}

impl Joined<'_> {
    /// The thread's queue, after passing on all that need not wait at `time`.
    fn queue_at(&mut self, thread: &ThreadInfo, time: u64) -> &mut Queue {
        let filter = &mut *self.filter;
        let queue = grown_to(&mut filter.queues, thread.index);
        if queue.thread.serial != thread.serial {
            queue.release(Some(u64::MAX), &filter.labels, self.sink);
            queue.thread = Arc::new(thread.clone());
        }
        queue.release(time.checked_sub(filter.nanos), &filter.labels, self.sink);
        queue
    }

    fn enqueue(&mut self, thread: &ThreadInfo, time: u64, event: Queued) {
        self.queue_at(thread, time).add(event);
        self.queue_at(thread, time);
    }
}

impl EventSink for Joined<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let event = Queued::Push {
            range: self.filter.labels.hold(range),
            is_kept: is_part(range.details),
        };
        self.enqueue(thread, range.time, event);
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let queue = self.queue_at(thread, end.time);
        if !queue.drop_range(end) {
            queue.add(Queued::Pop {
                domain,
                end: RangeEnd {
                    begun_by: end.begun_by,
                    time: end.time,
                    is_unfinished: end.is_unfinished,
                    is_lost: end.is_lost,
                    details: None,
                    usage: end.usage,
                },
                details: end.details.cloned().map(Box::new),
            });
        }
        self.queue_at(thread, end.time);
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if is_part(range.details) {
            return self.sink.start(thread, range);
        }
        // A start/end range may come in any order of time, so it says nothing of its thread's.
        let thread = Arc::clone(&self.queue_at(thread, 0).thread);
        let held = (thread, self.filter.labels.hold(range));
        let MinDuration {
            started, by_age, ..
        } = self.filter;
        if by_age.len() > 2 * started.len() + BATCH {
            by_age.retain(|&Reverse((_, id))| started.get(id).is_some());
        }
        started.insert(range.id.0, held);
        by_age.push(Reverse((range.time, range.id.0)));
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let filter = &mut *self.filter;
        if let Some((thread, range)) = filter.started.remove(start.id.0) {
            if end.time.saturating_sub(start.time) < filter.nanos && !is_part(end.details) {
                return;
            }
            self.sink.start(&thread, &filter.labels.event(&range));
        }
        self.sink.end(start, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        let event = Queued::Mark(self.filter.labels.hold(mark));
        self.enqueue(thread, mark.time, event);
    }

    // JSON writes some samples as marks, on a lane, where their order matters.
    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        let event = Queued::Counter(self.filter.labels.hold(sample));
        self.enqueue(thread, sample.time, event);
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.queue_at(thread, 0).thread = Arc::new(thread.clone());
        self.sink.rename_thread(thread);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.queue_at(thread, u64::MAX);
        reset(&mut self.filter.queues, thread.index);
        self.sink.forget_thread(thread);
    }
}
