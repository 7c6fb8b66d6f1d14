//! From the whole ranges of a thread to the steps of a stack.
//!
//! A range may *cross* another: begin inside it, and end after it. PyTorch's annotations all do, as
//! they begin inside Python's `__enter__`. Such a range lies under the newest one that holds all of
//! it, and has the time and the children of its stretch, as any newer range has. A stack can say so
//! only by splitting ranges into parts, whose lengths add up:
//!
//! ```text
//! a: 0────────10           a 0..5    b 5..5    a 5..10        b 10..20
//! b:      5────────20                            b 5..10
//! ```

use std::cmp::Reverse;
use std::mem;

use foldhash::HashSet;

use super::item::{Item, Kind, Text};
use super::oddities::{Oddities, Oddity};

/// Each range that is crossed costs two more parts.
const MOST_CROSSED: usize = 128;

/// What is to be sent for an item, which is given by its index.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Push(usize),
    Pop(usize),
    /// The end of a part, and the beginning of the next.
    Suspend(usize),
    Resume(usize),
    /// For an item that is no part of the stack.
    Apart(usize),
    /// The time since the step before is not this range's own, since its children may be missing.
    Gap(usize),
    /// For a range that is too short to be wanted. Once it was split, no filter could tell that.
    Skip(usize),
}

/// The items of one thread.
pub(super) struct Lane {
    pub(super) items: Vec<Item>,
    /// The time of its process's last event, up to which unfinished ranges count.
    latest: i64,
    /// The domains of ranges that follow each other on a stream, and so have no children.
    kernels: [Option<Text>; 2],
    least_length: u64,
}

impl Lane {
    pub(super) fn new(
        items: Vec<Item>,
        latest: i64,
        kernels: [Option<Text>; 2],
        least_length: u64,
    ) -> Self {
        let mut lane = Self {
            items,
            latest,
            kernels,
            least_length,
        };
        lane.sort();
        lane
    }

    pub(super) fn end_of(&self, at: usize) -> i64 {
        self.items[at].end.unwrap_or(self.latest)
    }

    /// Puts each range before those inside it.
    fn sort(&mut self) {
        self.items.sort_by_key(|item| item.offset);
        // Of two ranges with the same times, the outer is the later if each was written as it ended.
        let complete = || self.items.iter().filter(|it| it.kind == Kind::Complete);
        let is_inner_first = complete().is_sorted_by_key(Item::last_time)
            && !complete().is_sorted_by_key(|item| item.time);
        self.items.sort_by_key(|item| item.time);
        let latest = self.latest;
        for together in self.items.chunk_by_mut(|a, b| a.time == b.time) {
            if together.len() == 1 {
                continue;
            }
            // Beginnings keep their order, so one that ended at once comes before a longer one.
            let (mut longest, mut reaches) = (i64::MIN, Vec::new());
            for item in together.iter().rev() {
                if let Kind::Begin(_) = item.kind {
                    longest = longest.max(item.end.unwrap_or(latest));
                    reaches.push((Reverse(item.offset), longest));
                }
            }
            together.sort_by_key(|item| {
                let begun = reaches.binary_search_by_key(&Reverse(item.offset), |it| it.0);
                let reach = begun.map_or(item.end.unwrap_or(latest), |at| reaches[at].1);
                let is_reversed = is_inner_first && item.kind == Kind::Complete;
                (Reverse(reach), is_reversed.then_some(Reverse(item.offset)))
            });
        }
    }

    /// Gives `send` each step and its time, in order. Calls that ended before `whole_from` are missing.
    pub(super) fn walk<E>(
        &self,
        whole_from: i64,
        oddities: &mut Oddities,
        send: impl FnMut(Step, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut stack = Stack {
            lane: self,
            open: Vec::new(),
            now: i64::MIN,
            whole_from,
            with_endless_child: HashSet::default(),
            send,
        };
        let (mut last_holder, mut skipped_until) = (None, None);
        for (at, item) in self.items.iter().enumerate() {
            while let Some(place) = stack
                .next_to_end()
                .filter(|&it| self.ends_before(stack.open[it].item, at))
            {
                stack.end(place)?;
            }
            stack.advance(item.time)?;
            let is_short = |end: i64| end.abs_diff(item.time) < self.least_length;
            if item.is_on_stack() && item.end.is_some_and(is_short) {
                skipped_until = skipped_until.max(item.end);
                (stack.send)(Step::Skip(at), item.time)?;
                continue;
            }
            let skipped_end = skipped_until.filter(|&end| end > item.time);
            let outer_end = skipped_end.or_else(|| self.items[stack.open.last()?.item].end);
            let has_no_end = item.is_on_stack() && item.end.is_none();
            if item.kind == Kind::Endless
                || has_no_end && outer_end.is_some_and(|end| end < self.latest)
            {
                oddities.add(Oddity::LostEnd, item);
                if skipped_end.is_none() {
                    stack.begin_endless_child(item.time)?;
                }
                continue;
            }
            if !item.is_on_stack() {
                (stack.send)(Step::Apart(at), item.time)?;
                continue;
            }
            let mut newest = stack.open.iter().rev().map(|open| open.item);
            let crossed = newest.by_ref().take(MOST_CROSSED + 1).take_while(|&outer| {
                let holds = self.end_of(outer) >= self.end_of(at);
                let are_kernels = self.is_kernel(outer) && self.is_kernel(at);
                if holds && are_kernels && last_holder < Some(outer) {
                    last_holder = Some(outer);
                    oddities.add(Oddity::HoldsKernels, &self.items[outer]);
                }
                !holds || are_kernels
            });
            match crossed.count() {
                crossed @ ..=MOST_CROSSED => stack.begin(at, crossed)?,
                _ => {
                    oddities.add(Oddity::CrossesMany, item);
                    (stack.send)(Step::Apart(at), item.time)?;
                }
            }
        }
        while let Some(place) = stack.next_to_end() {
            stack.end(place)?;
        }
        Ok(())
    }

    fn is_kernel(&self, at: usize) -> bool {
        self.kernels.contains(&Some(self.items[at].domain))
    }

    fn ends_before(&self, range: usize, next: usize) -> bool {
        let (end, item) = (self.end_of(range), &self.items[next]);
        // Only the order of the file tells whether what has no length is still inside.
        let is_inside = match self.items[range].kind {
            _ if self.items[range].end.is_none() => true,
            Kind::Begin(ending) => item.offset < ending && self.end_of(next) == end,
            _ => false,
        };
        end < item.time || (end == item.time && !is_inside)
    }
}

#[derive(Clone, Copy)]
struct Open {
    item: usize,
    /// The place of the range that ends first, of this one and all older.
    first_to_end: usize,
}

struct Stack<'a, F> {
    lane: &'a Lane,
    /// Oldest first.
    open: Vec<Open>,
    /// The time of the latest step.
    now: i64,
    whole_from: i64,
    with_endless_child: HashSet<usize>,
    send: F,
}

impl<E, F: FnMut(Step, i64) -> Result<(), E>> Stack<'_, F> {
    fn next_to_end(&self) -> Option<usize> {
        self.open.last().map(|open| open.first_to_end)
    }

    /// Comes before each step, and takes from the newest range the time that may be a missing child's.
    fn advance(&mut self, time: i64) -> Result<(), E> {
        let before = mem::replace(&mut self.now, time);
        let Some(&Open { item, .. }) = self.open.last() else {
            return Ok(());
        };
        let lost_until = match self.with_endless_child.contains(&item) {
            true => time,
            false => time.min(self.whole_from),
        };
        if lost_until > before {
            (self.send)(Step::Gap(item), lost_until)?;
        }
        Ok(())
    }

    /// The newest range keeps its self time so far, as a part of its own, and gets no more.
    fn begin_endless_child(&mut self, time: i64) -> Result<(), E> {
        if let Some(newest) = self.open.last()
            && self.with_endless_child.insert(newest.item)
        {
            self.suspend(self.open.len() - 1, time)?;
            self.resume(self.open.len() - 1, time)?;
        }
        Ok(())
    }

    fn add(&mut self, item: usize) {
        let is_earlier =
            |&it: &usize| self.lane.end_of(self.open[it].item) < self.lane.end_of(item);
        let first_to_end = self.next_to_end().filter(is_earlier);
        self.open.push(Open {
            item,
            first_to_end: first_to_end.unwrap_or(self.open.len()),
        });
    }

    /// A range gets its place in the tree from its first part. So the ranges that it crosses step
    /// aside for that.
    fn begin(&mut self, item: usize, crossed: usize) -> Result<(), E> {
        let (time, place) = (self.lane.items[item].time, self.open.len() - crossed);
        self.suspend(place, time)?;
        (self.send)(Step::Push(item), time)?;
        self.add(item);
        if crossed > 0 {
            (self.send)(Step::Suspend(item), time)?;
            self.resume(place, time)?;
        }
        Ok(())
    }

    /// Each domain has a stack of its own, so only newer ranges of its domain are in the way.
    fn end(&mut self, place: usize) -> Result<(), E> {
        let item = self.open[place].item;
        let (time, items) = (self.lane.end_of(item), &self.lane.items);
        self.advance(time)?;
        let in_the_way = (place + 1..self.open.len())
            .find(|&it| items[self.open[it].item].domain == items[item].domain)
            .unwrap_or(self.open.len());
        self.suspend(in_the_way, time)?;
        (self.send)(Step::Pop(item), time)?;
        self.resume(in_the_way, time)?;
        let newer = self.open.split_off(place + 1);
        self.open.pop();
        newer.into_iter().for_each(|open| self.add(open.item));
        Ok(())
    }

    fn suspend(&mut self, from: usize, time: i64) -> Result<(), E> {
        (self.open[from..].iter().rev())
            .try_for_each(|it| (self.send)(Step::Suspend(it.item), time))
    }

    fn resume(&mut self, from: usize, time: i64) -> Result<(), E> {
        (self.open[from..].iter()).try_for_each(|it| (self.send)(Step::Resume(it.item), time))
    }
}
