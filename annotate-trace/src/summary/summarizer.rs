//! Adding ranges up into rows.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::mem;

use super::histogram::DurationHistogram;
use super::{Length, SummaryRow, Totals};
use crate::device::DEVICE_SUFFIX;
use crate::id_map::IdMap;
use crate::list::{grown_to, reset};
use crate::model::{
    DomainId, EVENTS_LOST, EventId, EventSink, LabelInfo, RangeEnd, SourceLocation, ThreadInfo,
    TraceEvent,
};
use crate::usage::{SelfTime, Usage};

/// Dynamic names get no row beyond this many. Static ones always do: the source bounds them.
pub const MAX_ROWS: usize = 10_000;

/// The name of the row that a domain's further dynamic names share.
pub const OTHER_NAMES: &str = "(other)";

/// What follows the name of a future in the row of its single polls.
pub const POLL_SUFFIX: &str = " (poll)";

/// Takes in events, and gives the summary's rows. Its memory does not grow with their number.
#[derive(Clone, Debug, Default)]
pub struct Summarizer {
    tallies: Vec<Tally>,
    /// By label, for those that have a name. Like the next two, it gives an index into `tallies`.
    static_rows: Vec<Option<usize>>,
    /// By [`origin_of`], and then by name. A static name's row of device time is here too.
    dynamic_rows: IdMap<HashMap<Box<str>, usize>>,
    /// By domain, and then by side.
    other_rows: Vec<[Option<usize>; 2]>,
    /// The row of each open span of a device.
    on_device: IdMap<usize>,
    /// By thread.
    stacks: Vec<OpenRanges>,
    /// By thread and row: each [`Tally::depth`] above 0 that another thread's has displaced.
    displaced_depths: IdMap<u32>,
    /// Each range that was split, by the beginning of its open part.
    in_part: IdMap<Parts>,
    /// The same by the id of its split, until its next part begins.
    between_parts: IdMap<Parts>,
    /// How many lengths each histogram may gather before it folds them in.
    batch: usize,
}

/// Whose time a row holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// A row that is still being added up.
#[derive(Clone, Debug, Default)]
struct Tally {
    /// A dynamic name joins them only at the end, so as not to be kept twice.
    totals: Totals,
    /// The index of the thread that used the row last.
    thread: usize,
    /// How many of the row's push/pop ranges are open on that thread.
    depth: u32,
}

/// One thread's open push/pop ranges.
#[derive(Clone, Debug, Default)]
struct OpenRanges {
    ranges: Vec<OpenRange>,
    /// The time up to which self time has been given out.
    accounted_to: u64,
}

#[derive(Clone, Debug)]
struct OpenRange {
    row: usize,
    domain: DomainId,
    began: u64,
    self_time: SelfTime,
}

/// The parts of a split range so far.
#[derive(Clone, Copy, Debug, Default)]
struct Parts {
    row: usize,
    length: u64,
    self_time: SelfTime,
    usage: Usage,
}

impl OpenRanges {
    #[inline(always)]
    fn account_to(&mut self, time: u64) {
        let elapsed = time.saturating_sub(mem::replace(&mut self.accounted_to, time));
        if let Some(OpenRange { self_time, .. }) = self.ranges.last_mut() {
            self_time.nanos = self_time.nanos.wrapping_add(elapsed);
        }
    }
}

impl EventSink for Summarizer {
    #[inline]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.follow_split(range);
        let row = self.row(range);
        let open = grown_to(&mut self.stacks, thread.index);
        open.account_to(range.time);
        let tally = &mut self.tallies[row];
        tally.switch_to(thread.index, row, &mut self.displaced_depths);
        tally.depth += 1;
        open.ranges.push(OpenRange {
            row,
            domain: range.label.domain,
            began: range.time,
            self_time: SelfTime::default(),
        });
    }

    #[inline]
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        // The commonest end of all is that of the newest range, which was not split.
        if end.details.is_none()
            && !end.is_unfinished
            && self.in_part.is_empty()
            && let Some(open) = self.stacks.get_mut(thread.index)
            && let Some(newest) = open.ranges.last()
            && newest.domain == domain
            && let Some(tally) = self.tallies.get_mut(newest.row)
            && tally.thread == thread.index
        {
            let (length, mut self_time) = (end.time.saturating_sub(newest.began), newest.self_time);
            let elapsed = end
                .time
                .saturating_sub(mem::replace(&mut open.accounted_to, end.time));
            self_time.nanos = self_time.nanos.wrapping_add(elapsed);
            open.ranges.pop();
            if let Some(around) = open.ranges.last_mut() {
                around.self_time.add_child(&end.usage);
            }
            let is_outermost = tally.leave(length, self_time.nanos);
            let Totals {
                lengths, measures, ..
            } = &mut tally.totals;
            lengths.add(length, self.batch);
            measures.add_call(&end.usage, length, self_time.cpu(&end.usage), is_outermost);
        } else {
            self.pop_any(thread, domain, &end);
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        self.follow_split(range);
        if range.device_track().is_some() {
            let row = self.find_or_add_row(range, Side::Device);
            self.on_device.insert(range.id.0, row);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let row = match self.on_device.is_empty() {
            true => None,
            false => self.on_device.remove(start.id.0),
        };
        if end.is_lost {
            return;
        }
        let row = row.unwrap_or_else(|| self.row(start));
        let (tally, length) = (&mut self.tallies[row], end.time.saturating_sub(start.time));
        tally.totals.total = tally.totals.total.saturating_add(length);
        let part = Parts {
            row,
            length,
            ..Parts::default()
        };
        self.end_part(part, &end, true);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if mark.name() == EVENTS_LOST {
            let open = grown_to(&mut self.stacks, thread.index);
            open.accounted_to = mark.time;
            if let Some(newest) = open.ranges.last_mut() {
                newest.self_time.doubt();
            }
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        reset(&mut self.stacks, thread.index);
    }
}

impl Summarizer {
    /// Whether [`MAX_ROWS`] has kept a name from a row of its own.
    pub fn has_merged_names(&self) -> bool {
        !self.other_rows.is_empty()
    }

    /// At least as many bytes as it takes to make the rows, and a table or CSV of them.
    pub fn bytes_to_finish(&self) -> usize {
        const PER_ROW: usize = 2048;
        const COPIES_OF_TEXT: usize = 6;
        let dynamic_names = self
            .dynamic_rows
            .entries()
            .iter()
            .flat_map(|it| it.1.keys());
        let texts = self
            .tallies
            .iter()
            .flat_map(|Tally { totals, .. }| [&totals.domain, &totals.name, &totals.module]);
        let text: usize = dynamic_names
            .map(|name| name.len())
            .chain(texts.map(String::len))
            .sum();
        self.tallies.len() * PER_ROW + text * COPIES_OF_TEXT
    }

    /// The rows, with the largest total first. Thousands take a while, so `on_progress` is called
    /// for each.
    pub fn into_rows(self, mut on_progress: impl FnMut()) -> Vec<SummaryRow> {
        let totals = self.into_totals().inspect(|_| on_progress());
        // The program has this heap already, and the standard sort would add 10 kB to it.
        let (mut rows, mut order) = (Vec::new(), BinaryHeap::new());
        for row in totals.filter_map(Totals::into_row) {
            let total = u64::try_from(row.total.as_nanos()).unwrap_or(u64::MAX);
            order.push(Reverse((u64::MAX - total, rows.len() as u64)));
            rows.push(Some(row));
        }
        let mut sorted = Vec::with_capacity(rows.len());
        while let Some(Reverse((_, at))) = order.pop() {
            sorted.extend(rows[at as usize].take());
        }
        sorted
    }

    /// The rows in the order in which they came up, ready to be added to those of other processes.
    pub fn into_totals(mut self) -> impl Iterator<Item = Totals> {
        // These were split, and their later parts went unheard.
        for &(_, Parts { row, length, .. }) in self
            .in_part
            .entries()
            .iter()
            .chain(self.between_parts.entries())
        {
            self.tallies[row].totals.bounds.add(length, self.batch);
        }
        for (name, &row) in self.dynamic_rows.entries().iter().flat_map(|it| &it.1) {
            let totals = &mut self.tallies[row].totals;
            totals.name.insert_str(0, name);
            totals.has_dynamic_name = true;
        }
        self.tallies.into_iter().map(|tally| tally.totals)
    }

    #[inline(never)]
    fn pop_any(&mut self, thread: &ThreadInfo, domain: DomainId, end: &RangeEnd<'_>) {
        let open = grown_to(&mut self.stacks, thread.index);
        open.account_to(end.time);
        let Some(at) = open.ranges.iter().rposition(|range| range.domain == domain) else {
            return;
        };
        let is_split = end.is_split() || self.in_part.get(end.begun_by.0).is_some();
        SelfTime::note_end(
            &mut open.ranges,
            |it| &mut it.self_time,
            at,
            &end.usage,
            is_split,
        );
        let OpenRange {
            row,
            began,
            self_time,
            ..
        } = open.ranges.remove(at);
        let length = if end.is_lost {
            0
        } else {
            end.time.saturating_sub(began)
        };
        let tally = &mut self.tallies[row];
        tally.switch_to(thread.index, row, &mut self.displaced_depths);
        let is_outermost = tally.leave(length, self_time.nanos);
        if !end.is_lost {
            let part = Parts {
                row,
                length,
                self_time,
                ..Parts::default()
            };
            self.end_part(part, end, is_outermost);
        }
    }

    #[inline(always)]
    fn follow_split(&mut self, range: &TraceEvent<'_>) {
        if let Some(split_id) = range.details.and_then(|details| details.split_id) {
            self.begin_part(split_id, range.id);
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_part(&mut self, split_id: u64, part: EventId) {
        if let Some(so_far) = self.between_parts.remove(split_id) {
            self.in_part.insert(part.0, so_far);
        }
    }

    /// A range that was split is one call, as long as all its parts. Any other is its own only part.
    #[inline(never)]
    fn end_part(&mut self, mut all: Parts, end: &RangeEnd<'_>, is_outermost: bool) {
        let earlier = self.in_part.remove(end.begun_by.0).unwrap_or_default();
        all.length = all.length.saturating_add(earlier.length);
        all.self_time.add_part(&earlier.self_time);
        all.usage = end.usage.after(earlier.usage);
        if let Some(id) = end.details.and_then(|details| details.split_id) {
            return self.between_parts.insert(id, all);
        }
        let (totals, nanos, is_bound) = (
            &mut self.tallies[all.row].totals,
            all.length,
            end.is_unfinished,
        );
        totals.add_call(Length { nanos, is_bound }, self.batch);
        (totals.measures).add_call(
            &all.usage,
            nanos,
            all.self_time.cpu(&all.usage),
            is_outermost,
        );
    }

    #[inline(always)]
    fn row(&mut self, range: &TraceEvent<'_>) -> usize {
        match self.static_rows.get(range.label.id.index()) {
            Some(&Some(row)) => row,
            _ => self.find_or_add_row(range, Side::Host),
        }
    }

    #[inline(never)]
    fn find_or_add_row(&mut self, range: &TraceEvent<'_>, side: Side) -> usize {
        let label = range.label;
        let (Some(name), Side::Host) = (&label.name, side) else {
            return self.row_by_name(range, side);
        };
        // With no site, a registered text and the same text in a call are one name.
        let row = match label.source {
            Some(_) => self.add_row(empty_totals(label, name, side)),
            None => self.row_by_name(range, side),
        };
        *grown_to(&mut self.static_rows, label.id.index()).insert(row)
    }

    fn row_by_name(&mut self, range: &TraceEvent<'_>, side: Side) -> usize {
        let (label, next) = (range.label, self.tallies.len());
        let rows = self.dynamic_rows.get_or_default(origin_of(label, side));
        if let Some(&row) = rows.get(range.name()) {
            return row;
        }
        if next < MAX_ROWS || label.name.is_some() {
            rows.insert(range.name().into(), next);
            return self.add_row(empty_totals(label, "", side));
        }
        let others = grown_to(&mut self.other_rows, label.domain.index());
        let row = *others[side as usize].get_or_insert(next);
        if row == next {
            self.add_row(Totals {
                domain: label.domain_name.clone(),
                name: other_names(side == Side::Device),
                ..Totals::default()
            });
        }
        row
    }

    fn add_row(&mut self, totals: Totals) -> usize {
        self.tallies.push(Tally {
            totals,
            ..Tally::default()
        });
        self.batch = DurationHistogram::batch_for(self.tallies.len());
        self.tallies.len() - 1
    }
}

/// Where ranges with dynamic names come from, as a number: a site, or calls on a domain.
fn origin_of(label: &LabelInfo, side: Side) -> u64 {
    let origin = match label.source {
        Some(_) => 1 << 32 | u64::from(label.id.0),
        None => label.domain.0.into(),
    };
    origin << 1 | side as u64
}

/// The name of the row that further names share.
pub fn other_names(is_device: bool) -> String {
    OTHER_NAMES.to_owned() + if is_device { DEVICE_SUFFIX } else { "" }
}

fn empty_totals(label: &LabelInfo, name: &str, side: Side) -> Totals {
    let suffix = match side {
        Side::Device => DEVICE_SUFFIX,
        Side::Host if label.is_poll => POLL_SUFFIX,
        Side::Host => "",
    };
    let SourceLocation { module, file, line } = label.source.clone().unwrap_or_default();
    Totals {
        domain: label.domain_name.clone(),
        name: name.to_owned() + suffix,
        module,
        file,
        line,
        ..Totals::default()
    }
}

impl Tally {
    /// One of its push/pop ranges ends. Returns whether it is the outermost, which in a recursion covers the others.
    #[inline(always)]
    fn leave(&mut self, length: u64, self_time: u64) -> bool {
        self.totals.self_time = self.totals.self_time.wrapping_add(self_time);
        self.depth -= 1;
        if self.depth == 0 {
            self.totals.total = self.totals.total.saturating_add(length);
        }
        self.depth == 0
    }

    /// Makes `depth` that of `thread`. A thread's events come in long runs, so it nearly always is.
    /// A table of every thread and row would be as quick, but could take gigabytes.
    #[inline(always)]
    fn switch_to(&mut self, thread: usize, row: usize, displaced: &mut IdMap<u32>) {
        if self.thread != thread {
            self.displace(thread, row, displaced);
        }
    }

    #[cold]
    #[inline(never)]
    fn displace(&mut self, thread: usize, row: usize, displaced: &mut IdMap<u32>) {
        let key = |thread: usize| (thread as u64) << 32 | row as u64;
        if self.depth > 0 {
            displaced.insert(key(self.thread), self.depth);
        }
        self.thread = thread;
        self.depth = displaced.remove(key(thread)).unwrap_or(0);
    }
}
