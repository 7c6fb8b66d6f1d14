//! What else ran while a part of a call waited, and ended just before the wait did. The holder of a
//! lock looks so, and so does a task that stalled the executor. So does any coincidence.

use std::iter;
use std::sync::Arc;

use annotate_trace::model::RangeId;
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::analysis::call_tree::Wait;
use crate::analysis::ranges::{Range, RangeSink, Ranges};
use crate::source::Source;

/// A wait ends *just after* a range if by no more than one part in so many of its length.
const WAKING: u64 = 5;
/// The same before. A range ends a moment after it has released a lock, and its waiter may be quicker.
const RELEASING: u64 = 10;
/// How many kinds of range are told of for one wait.
const MOST_KINDS: usize = 3;
/// How many start/end ranges are kept for all waits of a file together.
const MOST_HELD: usize = 200_000;

/// The ranges of one path that fit a wait.
pub(crate) struct Meanwhile {
    /// The one that ended first, after the ranges around it. Polls are left out for their future.
    pub(crate) path: Vec<Arc<Range>>,
    /// How long before the wait's stretch it ended, in nanoseconds. It is negative if after.
    pub(crate) ended_before: i64,
    pub(crate) calls: usize,
    /// Whether it is of the same site as the range that waited, and so may only have waited too.
    pub(crate) is_alike: bool,
}

/// For each of a file's `waits`, which come after their process's place in it: the likeliest first.
pub(super) fn find(
    source: &mut Source<'_>,
    waits: &[(usize, Wait)],
) -> Result<Vec<Vec<Meanwhile>>> {
    let search = source
        .unfiltered()
        .read(|| Ranges::new(Search::new(waits)))?
        .sink;
    let found = waits.iter().zip(&search.covering);
    Ok(found
        .map(|((_, wait), ranges)| choose(wait, ranges))
        .collect())
}

/// Keeps the ranges that cover half of a wait. They are few: about as many as are open at one time.
struct Search<'a> {
    waits: &'a [(usize, Wait)],
    /// The indexes of `waits`, by process and time.
    order: Vec<usize>,
    shortest_wait: u64,
    longest_stretch: u64,
    process: usize,
    /// By wait.
    covering: Vec<Vec<Arc<Range>>>,
}

impl<'a> Search<'a> {
    fn new(waits: &'a [(usize, Wait)]) -> Self {
        let mut order = Vec::from_iter(0..waits.len());
        order.sort_by_key(|&at| (waits[at].0, waits[at].1.stretch.from));
        let all = || waits.iter().map(|(_, wait)| wait);
        Self {
            waits,
            order,
            shortest_wait: all().map(|it| it.nanos).min().unwrap_or(0),
            longest_stretch: all().map(|it| it.stretch.length()).max().unwrap_or(0),
            process: 0,
            covering: vec![Vec::new(); waits.len()],
        }
    }
}

impl RangeSink for Search<'_> {
    type State = ();

    fn end(&mut self, range: Range, (): ()) {
        if range.length.nanos < self.shortest_wait / 2 {
            return;
        }
        let (own, range) = (range.stretch(), Arc::new(range));
        let before = |time: u64| {
            let key = |&at: &usize| (self.waits[at].0, self.waits[at].1.stretch.from);
            (self.order).partition_point(|at| key(at) < (self.process, time))
        };
        for &at in
            &self.order[before(own.from.saturating_sub(self.longest_stretch))..before(own.to)]
        {
            let (wait, held) = (&self.waits[at].1, &mut self.covering[at]);
            let has_room = range.thread.is_some() || held.len() < MOST_HELD / self.waits.len();
            if range.begun_by == wait.range
                || (has_room && own.overlap(wait.stretch) >= wait.nanos / 2)
            {
                held.push(Arc::clone(&range));
            }
        }
    }

    fn end_process(&mut self) {
        self.process += 1;
    }
}

/// Who is whose parent among some ranges, each of which is given by its index.
struct Family<'a> {
    ranges: &'a [Arc<Range>],
    by_id: HashMap<RangeId, usize>,
    /// By a thread's serial number and a depth.
    by_place: HashMap<(u64, usize), Vec<usize>>,
}

impl<'a> Family<'a> {
    fn new(ranges: &'a [Arc<Range>]) -> Self {
        let (mut by_id, mut by_place) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (at, range) in ranges.iter().enumerate() {
            by_id.extend(range.id.get().map(|id| (id, at)));
            if let Some(thread) = &range.thread {
                by_place
                    .entry((thread.serial, range.depth))
                    .or_default()
                    .push(at);
            }
        }
        Self {
            ranges,
            by_id,
            by_place,
        }
    }

    fn parent(&self, at: usize) -> Option<usize> {
        let range = &self.ranges[at];
        if let Some(id) = range.parent {
            return self.by_id.get(&id).copied();
        }
        let around = self
            .by_place
            .get(&(range.thread.as_ref()?.serial, range.depth.checked_sub(1)?))?;
        let holds =
            |&it: &usize| (self.ranges[it].start..=self.ranges[it].end()).contains(&range.start);
        around.iter().copied().find(holds)
    }

    /// From `at` outwards. In a damaged file the parents may form a circle.
    fn ancestry(&self, at: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(at), |&it| self.parent(it)).take(self.ranges.len())
    }

    /// As in [`Meanwhile::path`].
    fn path(&self, at: usize) -> Vec<Arc<Range>> {
        let is_shown =
            |&it: &usize| it == at || !self.ranges[it].is_poll || self.parent(it).is_none();
        let outwards = Vec::from_iter(self.ancestry(at).filter(is_shown));
        outwards
            .into_iter()
            .rev()
            .map(|it| Arc::clone(&self.ranges[it]))
            .collect()
    }
}

fn choose(wait: &Wait, ranges: &[Arc<Range>]) -> Vec<Meanwhile> {
    let family = Family::new(ranges);
    let Some(own) = ranges.iter().position(|it| it.begun_by == wait.range) else {
        return Vec::new();
    };
    let mut fitting =
        Vec::from_iter((0..ranges.len()).filter(|&at| fits(&ranges[at], wait, &ranges[own])));
    // The innermost says most, and the ranges around it are in its path.
    let around = fitting.iter().flat_map(|&at| family.ancestry(at).skip(1));
    let around = HashSet::from_iter(around.chain(family.ancestry(own)));
    fitting.retain(|at| !around.contains(at));
    fitting.sort_by_key(|&at| ranges[at].end());

    let mut kinds: IndexMap<_, Meanwhile> = IndexMap::new();
    for at in fitting {
        let path = family.path(at);
        let sites = Vec::from_iter(path.iter().map(|it| (Arc::clone(&it.site), it.is_poll)));
        let first = || Meanwhile {
            path,
            ended_before: wait.stretch.to.wrapping_sub(ranges[at].end()).cast_signed(),
            calls: 0,
            is_alike: ranges[at].site == ranges[own].site
                && ranges[at].is_poll == ranges[own].is_poll,
        };
        kinds.entry(sites).or_insert_with(first).calls += 1;
    }
    let mut kinds = Vec::from_iter(kinds.into_values());
    kinds.sort_by_key(|it| {
        (
            it.is_alike,
            it.range().thread.is_none(),
            it.ended_before.unsigned_abs(),
        )
    });
    kinds.truncate(MOST_KINDS);
    kinds
}

/// Whether `other` ended just before the wait of `waiter` did.
fn fits(other: &Range, wait: &Wait, waiter: &Range) -> bool {
    let threads = other.thread.as_ref().zip(waiter.thread.as_ref());
    let is_on_other_thread = threads.map(|(other, own)| other.serial != own.serial);
    // What holds a lock has taken it before the wait began.
    let may_hold_lock =
        is_on_other_thread == Some(true) && other.start <= wait.stretch.to - wait.nanos;
    let earliest = wait.stretch.from + wait.nanos - wait.nanos / WAKING;
    let latest =
        (wait.stretch.to).saturating_add(u64::from(may_hold_lock) * wait.nanos / RELEASING);
    is_on_other_thread != Some(false)
        && !other.length.is_bound
        && (earliest..=latest).contains(&other.end())
}

impl Meanwhile {
    pub(crate) fn name(&self) -> String {
        Vec::from_iter(self.path.iter().map(|it| it.row_name())).join(" > ")
    }

    /// The last of its path.
    pub(crate) fn range(&self) -> &Range {
        self.path.last().expect("a path has its own range")
    }
}
