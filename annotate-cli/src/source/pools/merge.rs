//! Turns the events of all copies of the library in a process into those of one, as they come.
//!
//! Each copy has its own labels, ids and idea of the time. Threads are matched by the system's id.
//! A start/end range with no parent in its own copy gets the range that another has open on its thread.

use std::borrow::Cow;

use annotate_trace::list::grown_to;
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, LabelId, RangeEnd, RangeId, ThreadInfo, TraceEvent,
};
use foldhash::{HashMap, HashSet};

use super::catalog::Catalog;
use crate::source::limits::DEPTH;

/// The ids of the splits and parents that are made here lie above the copies', and below those of thread lanes.
const FIRST_OWN_ID: u64 = 1 << 51;

#[derive(Clone, Default)]
pub(in crate::source) struct Merge {
    /// It is added to all times.
    wall_offset: u64,
    /// A copy's number goes above this many bits of its ids.
    id_bits: u32,
    pub(super) catalog: Catalog,
    /// By index. The first stands for no thread, as in a file, which does not say which began a start/end range.
    lanes: Vec<Lane>,
    free_lanes: Vec<usize>,
    /// By the system's id: the latest lane that has it.
    by_tid: HashMap<u64, usize>,
    /// By copy, and then by its own index of a thread.
    lanes_of_copies: Vec<Vec<Option<usize>>>,
    /// By copy and its own number: the number of each open start/end range.
    started: HashMap<(usize, EventId), EventId>,
    next_event: EventId,
    last_serial: u64,
    next_id: u64,
    /// The ids that ranges got here as parents, with those that their own copies then gave them.
    pub(super) own_ids: HashMap<RangeId, RangeId>,
    /// Whether ranges were left out for [`DEPTH`]. A file so deep is refused, but a recording cannot be made again.
    pub(super) is_too_deep: bool,
}

/// One thread.
#[derive(Clone, Default)]
struct Lane {
    info: ThreadInfo,
    /// Those that have seen it, and not yet its end.
    copies: Vec<usize>,
    /// Oldest first.
    open: Vec<Pushed>,
    /// The keys of the open ranges that are left out for their depth.
    too_deep: HashSet<(usize, EventId)>,
    /// How many of the open ranges have [`Extras::waiting_end`].
    waiting_ends: usize,
    /// The time of its latest event.
    now: u64,
}

#[derive(Clone)]
struct Pushed {
    /// Its copy, and its number there.
    key: (usize, EventId),
    begun_by: EventId,
    domain: DomainId,
    label: LabelId,
    extras: Option<Box<Extras>>,
}

/// What a range needs only on a thread that has several copies.
#[derive(Clone, Default)]
struct Extras {
    /// For its later parts, should it be split.
    dynamic_name: String,
    /// The id by which other copies' start/end ranges name it as their parent.
    id: RangeId,
    /// Its unfinished end, which waits for those of the newer ranges of its domain, and whether that is lost.
    waiting_end: Option<(Details, bool)>,
}

impl Merge {
    pub(super) fn new(wall_offset: u64) -> Self {
        let mut no_thread = Lane::default();
        no_thread.info.serial = 1;
        Self {
            wall_offset,
            id_bits: 40,
            lanes: vec![no_thread],
            last_serial: 1,
            next_id: FIRST_OWN_ID,
            ..Self::default()
        }
    }

    /// For files in the place of copies. They are on the wall clock, and their ids may be a merge's.
    pub(in crate::source) fn of_files() -> Self {
        Self {
            id_bits: 45,
            next_id: FIRST_OWN_ID + (1 << 44),
            by_tid: HashMap::from_iter([(Self::no_thread().tid, 0)]),
            ..Self::new(0)
        }
    }

    /// The thread of a file's start/end ranges and samples. Its index is 0.
    pub(in crate::source) fn no_thread() -> ThreadInfo {
        ThreadInfo {
            tid: u64::MAX,
            ..ThreadInfo::default()
        }
    }

    /// The next thread with this id is another, whichever copy has it.
    pub(in crate::source) fn retire_tid(&mut self, tid: u64) {
        self.by_tid.remove(&tid);
    }

    /// An id for a range of `copy` that has none.
    pub(in crate::source) fn new_id_of(&mut self, copy: usize) -> RangeId {
        self.next_id += 1;
        self.id_for(copy, 0, RangeId(self.next_id - 1))
    }

    /// The id by which `copy` names a range of `owner`.
    pub(in crate::source) fn id_for(&self, copy: usize, owner: usize, id: RangeId) -> RangeId {
        RangeId(id.0 ^ ((copy ^ owner) as u64) << self.id_bits)
    }

    /// Takes one copy's events for `sink`. Those of a thread must come in their order over all copies.
    pub(in crate::source) fn of_copy<'a>(
        &'a mut self,
        copy: usize,
        sink: &'a mut dyn EventSink,
    ) -> impl EventSink + 'a {
        Joined {
            merge: self,
            copy,
            sink,
        }
    }

    /// After an `exec`, the thread that called it goes on in the next program's copies.
    pub(super) fn end_program(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.copies.clear());
    }

    #[inline]
    fn new_event(&mut self) -> EventId {
        self.next_event.0 += 1;
        EventId(self.next_event.0 - 1)
    }

    #[inline]
    fn on_wall_clock(&self, time: u64) -> u64 {
        time.saturating_add(self.wall_offset).min(i64::MAX as u64)
    }

    /// Two copies' clocks may disagree by a little, and a thread's time must not go back.
    #[inline]
    fn advance(&mut self, lane: usize, time: u64) -> u64 {
        let (time, now) = (self.on_wall_clock(time), &mut self.lanes[lane].now);
        *now = time.max(*now);
        *now
    }

    fn add_lane(&mut self, thread: &ThreadInfo) -> usize {
        let index = self.free_lanes.pop().unwrap_or(self.lanes.len());
        self.last_serial += 1;
        grown_to(&mut self.lanes, index).info = ThreadInfo {
            index,
            serial: self.last_serial,
            ..thread.clone()
        };
        self.by_tid.insert(thread.tid, index);
        index
    }
}

struct Joined<'a> {
    merge: &'a mut Merge,
    copy: usize,
    sink: &'a mut dyn EventSink,
}

impl Joined<'_> {
    #[inline]
    fn lane_of(&mut self, thread: &ThreadInfo) -> usize {
        let lanes = self.merge.lanes_of_copies.get(self.copy);
        let known = lanes.and_then(|lanes| *lanes.get(thread.index)?);
        known.unwrap_or_else(|| self.meet_thread(thread))
    }

    #[cold]
    fn meet_thread(&mut self, thread: &ThreadInfo) -> usize {
        let merge = &mut *self.merge;
        // Within one copy, threads that had the same id can be told apart.
        let shared = merge.by_tid.get(&thread.tid).copied();
        let shared = shared.filter(|&lane| !merge.lanes[lane].copies.contains(&self.copy));
        let index = shared.unwrap_or_else(|| merge.add_lane(thread));
        *grown_to(
            grown_to(&mut merge.lanes_of_copies, self.copy),
            thread.index,
        ) = Some(index);
        let lane = &mut merge.lanes[index];
        lane.copies.push(self.copy);
        if lane.copies.len() == 1 || lane.info.name.is_empty() {
            self.rename(index, &thread.name);
        }
        index
    }

    fn rename(&mut self, lane: usize, name: &str) {
        let info = &mut self.merge.lanes[lane].info;
        if !name.is_empty() && info.name != name {
            name.clone_into(&mut info.name);
            self.sink.rename_thread(info);
        }
    }

    /// The details with the process's ids.
    #[inline]
    fn translate<'d>(&self, details: Option<&'d Details>) -> Option<Cow<'d, Details>> {
        let mut details = Cow::Borrowed(details?);
        if self.copy > 0 {
            let unique = |id: u64| id ^ (self.copy as u64) << self.merge.id_bits;
            let of_range = |id: RangeId| id.get().map_or(id, |id| RangeId(unique(id.0)));
            let details = details.to_mut();
            details.range_id = of_range(details.range_id);
            details.parent = details.parent.map(of_range);
            details.split_id = details.split_id.map(unique);
        }
        Some(details)
    }

    /// The id of the thread's newest range, if that is another copy's.
    fn foreign_parent(&mut self, thread: &ThreadInfo) -> Option<RangeId> {
        let (lane, merge) = (self.lane_of(thread), &mut *self.merge);
        let newest = merge.lanes[lane].open.last_mut();
        let newest = newest.filter(|it| it.key.0 != self.copy)?;
        let id = &mut newest.extras.get_or_insert_default().id;
        if *id == RangeId::NONE {
            *id = RangeId(merge.next_id);
            merge.next_id += 1;
        }
        Some(*id)
    }

    /// For a range that may not be its thread's newest, or may have [`Extras`].
    #[inline(never)]
    fn pop_any(&mut self, lane: usize, key: (usize, EventId), end: RangeEnd<'_>) {
        let Lane { open, too_deep, .. } = &mut self.merge.lanes[lane];
        let at = (!too_deep.remove(&key)).then(|| open.iter().rposition(|it| it.key == key));
        let Some(at) = at.flatten() else { return };
        let domain = open[at].domain;
        let newer = open[at + 1..]
            .iter()
            .filter(|it| it.domain == domain)
            .count() as u64;
        if newer > 0 && end.is_unfinished {
            let details = end.details.cloned().unwrap_or_default();
            open[at].extras.get_or_insert_default().waiting_end = Some((details, end.is_lost));
            self.merge.lanes[lane].waiting_ends += 1;
            return;
        }
        // The newer ranges of its domain are another copy's, and go on in new parts.
        let first_split = self.merge.next_id;
        self.merge.next_id += newer;
        self.end_parts(lane, at, first_split + newer, end.time);
        self.close(lane, at, end);
        self.begin_parts(lane, at, domain, first_split, end.time);

        while let open = &mut self.merge.lanes[lane].open
            && let Some(at) = open.iter().rposition(|it| it.domain == domain)
            && let Some((details, is_lost)) =
                (open[at].extras.as_mut()).and_then(|it| it.waiting_end.take())
        {
            let waiting = RangeEnd {
                is_unfinished: true,
                is_lost,
                details: details.get(),
                ..RangeEnd::at(end.begun_by, end.time)
            };
            self.merge.lanes[lane].waiting_ends -= 1;
            self.close(lane, at, waiting);
        }
    }

    /// Splits the ranges that are above `at` and of its domain, with ids down from `splits_end`.
    fn end_parts(&mut self, lane: usize, at: usize, splits_end: u64, time: u64) {
        let Lane { info, open, .. } = &self.merge.lanes[lane];
        let newer = open[at + 1..]
            .iter()
            .filter(|it| it.domain == open[at].domain);
        for (split_id, range) in (0..splits_end).rev().zip(newer.rev()) {
            let details = split(split_id);
            let end = RangeEnd {
                details: Some(&details),
                ..RangeEnd::at(range.begun_by, time)
            };
            self.sink.pop(info, range.domain, end);
        }
    }

    /// Begins the next parts of the domain's ranges from `at` on.
    fn begin_parts(&mut self, lane: usize, at: usize, domain: DomainId, first: u64, time: u64) {
        let merge = &mut *self.merge;
        let Lane { info, open, .. } = &mut merge.lanes[lane];
        let newer = open[at..].iter_mut().filter(|it| it.domain == domain);
        for (split_id, range) in (first..).zip(newer) {
            range.begun_by = merge.next_event;
            merge.next_event.0 += 1;
            let details = split(split_id);
            let part = TraceEvent {
                id: range.begun_by,
                label: merge.catalog.get(range.label),
                dynamic_name: range.extras.as_ref().map_or("", |it| &it.dynamic_name),
                payload: None,
                time,
                details: Some(&details),
                is_long: false,
            };
            self.sink.push(info, &part);
        }
    }

    /// Passes on the end of the open range at `at`, with an id if it has become a parent.
    fn close(&mut self, lane: usize, at: usize, end: RangeEnd<'_>) {
        let lane = &mut self.merge.lanes[lane];
        let range = lane.open.remove(at);
        let mut details = Cow::Borrowed(end.details.unwrap_or(Details::NONE));
        if let Some(given) = range.extras.and_then(|it| it.id.get()) {
            match details.range_id.get() {
                Some(own) => _ = self.merge.own_ids.insert(given, own),
                None => details.to_mut().range_id = given,
            }
        }
        let end = RangeEnd {
            begun_by: range.begun_by,
            details: details.get(),
            ..end
        };
        self.sink.pop(&lane.info, range.domain, end);
    }
}

fn split(split_id: u64) -> Details {
    Details {
        split_id: Some(split_id),
        ..Details::default()
    }
}

impl EventSink for Joined<'_> {
    #[inline]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let (lane, details) = (self.lane_of(thread), self.translate(range.details));
        let (merge, key) = (&mut *self.merge, (self.copy, range.id));
        let (time, id) = (merge.advance(lane, range.time), merge.new_event());
        let lane = &mut merge.lanes[lane];
        if lane.open.len() == DEPTH.most {
            merge.is_too_deep = true;
            lane.too_deep.insert(key);
            return;
        }
        let label = merge.catalog.translate(self.copy, range.label);
        let extras = (label.name.is_none() && lane.copies.len() > 1).then(|| Extras {
            dynamic_name: range.dynamic_name.to_owned(),
            ..Extras::default()
        });
        lane.open.push(Pushed {
            key,
            begun_by: id,
            domain: label.domain,
            label: label.id,
            extras: extras.map(Box::new),
        });
        let range = TraceEvent {
            id,
            label,
            time,
            details: details.as_deref(),
            ..*range
        };
        self.sink.push(&lane.info, &range);
    }

    #[inline]
    fn pop(&mut self, thread: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let (index, details) = (self.lane_of(thread), self.translate(end.details));
        let key = (self.copy, end.begun_by);
        let end = RangeEnd {
            time: self.merge.advance(index, end.time),
            details: details.as_deref(),
            ..end
        };
        let lane = &mut self.merge.lanes[index];
        let is_plain = |it: &mut Pushed| it.key == key && it.extras.is_none();
        match (lane.waiting_ends == 0).then(|| lane.open.pop_if(is_plain)) {
            Some(Some(Pushed {
                begun_by, domain, ..
            })) => (self.sink).pop(&lane.info, domain, RangeEnd { begun_by, ..end }),
            _ => self.pop_any(index, key, end),
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let mut details = self.translate(range.details);
        if range.details.is_none_or(|it| it.parent.is_none())
            && range.device_track().is_none()
            && let Some(parent) = self.foreign_parent(thread)
        {
            details.get_or_insert_default().to_mut().parent = Some(parent);
        }
        let merge = &mut *self.merge;
        let id = merge.new_event();
        merge.started.insert((self.copy, range.id), id);
        let range = TraceEvent {
            id,
            time: merge.on_wall_clock(range.time),
            label: merge.catalog.translate(self.copy, range.label),
            details: details.as_deref(),
            ..*range
        };
        self.sink.start(&merge.lanes[0].info, &range);
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let (details, merge) = (self.translate(end.details), &mut *self.merge);
        let Some(id) = merge.started.remove(&(self.copy, start.id)) else {
            return;
        };
        let end = RangeEnd {
            begun_by: id,
            time: merge.on_wall_clock(end.time),
            details: details.as_deref(),
            ..end
        };
        let start = TraceEvent {
            id,
            time: merge.on_wall_clock(start.time),
            label: merge.catalog.translate(self.copy, start.label),
            ..*start
        };
        self.sink.end(&start, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        let (lane, details) = (self.lane_of(thread), self.translate(mark.details));
        let merge = &mut *self.merge;
        let mark = TraceEvent {
            id: merge.new_event(),
            time: merge.advance(lane, mark.time),
            label: merge.catalog.translate(self.copy, mark.label),
            details: details.as_deref(),
            ..*mark
        };
        self.sink.mark(&merge.lanes[lane].info, &mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        let (lane, merge) = (self.lane_of(thread), &mut *self.merge);
        let sample = TraceEvent {
            id: merge.new_event(),
            time: match lane {
                0 => merge.on_wall_clock(sample.time),
                _ => merge.advance(lane, sample.time),
            },
            label: merge.catalog.translate(self.copy, sample.label),
            ..*sample
        };
        self.sink.counter(&merge.lanes[lane].info, &sample);
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        let lane = self.lane_of(thread);
        self.rename(lane, &thread.name);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        let merge = &mut *self.merge;
        let lanes = grown_to(&mut merge.lanes_of_copies, self.copy);
        let Some(index) = grown_to(lanes, thread.index).take() else {
            return;
        };
        merge.lanes[index].copies.retain(|&copy| copy != self.copy);
        if merge.lanes[index].copies.is_empty() {
            let info = std::mem::take(&mut merge.lanes[index]).info;
            if merge.by_tid.get(&info.tid) == Some(&index) {
                merge.by_tid.remove(&info.tid);
            }
            merge.free_lanes.push(index);
            self.sink.forget_thread(&info);
        }
    }
}
