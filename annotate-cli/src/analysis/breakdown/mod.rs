//! The summary, broken down by the values of a field or by intervals of time, or with a rate.

mod counters;
mod drift;
mod value;

use std::collections::BTreeSet;
use std::sync::Arc;

use annotate_trace::list::grown_to;
use annotate_trace::model::TraceEvent;
use annotate_trace::summary::{
    DurationHistogram, MAX_ROWS, OTHER_NAMES, POLL_SUFFIX, SummaryRow, Totals, other_names,
};
use anyhow::{Result, anyhow, ensure};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use self::value::{MOST_NUMBERS, MOST_VALUES, Values};
use super::ranges::{Range, RangeSink, Ranges, Site};
use super::summaries::shared_rows;
use crate::names;
use crate::present::time;
use crate::source::{INHERITED_VALUE, Sources, as_float};

pub(crate) use counters::{Counters, Samples};
pub(crate) use drift::{Drift, LEAST_DRIFT};
pub(crate) use value::Value;

/// Past this, further values of a field share a row, and further intervals are refused.
pub(crate) const MOST_CELLS: usize = 200_000;

/// What to break it down by. For a field, the sources must have been made to inherit that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Question<'a> {
    /// In nanoseconds.
    pub(crate) interval: Option<u64>,
    /// The field that is added up.
    pub(crate) rate_of: Option<&'a str>,
    /// Whether to fill in [`Part::lengths`].
    pub(crate) keeps_lengths: bool,
}

pub(crate) struct Breakdown {
    /// In no order.
    pub(crate) parts: Vec<Part>,
    pub(crate) counters: Counters,
    pub(crate) notes: Vec<String>,
}

/// The calls of one row that have one value, and ended in one interval.
pub(crate) struct Part {
    /// The same for all parts of a row.
    pub(crate) row_number: usize,
    pub(crate) value: Value,
    /// Intervals count from the first event.
    pub(crate) interval: u64,
    pub(crate) row: SummaryRow,
    pub(crate) rate: Rate,
    /// About each length in nanoseconds, with its number of finished calls.
    pub(crate) lengths: Vec<(u64, u64)>,
}

/// That of the finished calls. Nothing tells how much of an unfinished one's work was done.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rate {
    /// The sum of the field.
    pub(crate) amount: f64,
    pub(crate) nanos: u64,
    calls_with_field: u64,
    calls: u64,
}

impl Rate {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            nanos: self.nanos.saturating_add(other.nanos),
            calls_with_field: self.calls_with_field + other.calls_with_field,
            calls: self.calls + other.calls,
        }
    }

    pub(crate) fn per_second(self) -> Option<f64> {
        Some(self.amount / (self.nanos as f64 / 1e9))
            .filter(|it| it.is_finite() && self.calls_with_field > 0)
    }
}

pub(crate) fn find(sources: &Sources, question: Question<'_>) -> Result<Breakdown> {
    if question.interval.is_some() {
        sources.survey()?;
    }
    let new = || Cells::new(question, sources.start());
    let mut all = new();
    sources.for_each(
        |source| Ok(source.read(|| Ranges::new(new()))?.sink),
        |cells| {
            all.add_all(cells);
            Ok(())
        },
    )?;
    if let Some(interval) = question.interval {
        let interval = time(interval);
        ensure!(
            !all.is_full,
            "intervals of {interval} make over {MOST_CELLS} rows; take longer ones, or read less"
        );
    }
    if let Some(field) = question.rate_of.filter(|_| !all.has_amount) {
        ensure!(
            !all.other_fields.contains(field),
            "{field} is no number, so it has no rate"
        );
        let others = all.other_fields.iter().map(String::as_str);
        return Err(sources
            .selection
            .qualified(anyhow!(names::no_field(field, others))));
    }
    Ok(all.finish(sources.notes()))
}

/// The numbers of a row, a value and an interval.
type Key = (usize, usize, u64);

#[derive(Default)]
struct Cell {
    totals: Totals,
    rate: Rate,
}

impl Cell {
    fn add(&mut self, other: Self) {
        match self.totals.calls() {
            0 => self.totals = other.totals,
            _ => self.totals.add(&other.totals),
        }
        self.rate = self.rate.plus(other.rate);
    }
}

#[derive(Default)]
struct Cells<'a> {
    question: Question<'a>,
    start: u64,
    /// Each site, and whether the row is of its polls.
    rows: IndexSet<(Arc<Site>, bool), RandomState>,
    /// Recent rows by their sites' addresses, since hashing a site takes longer than reading a range.
    recent_rows: HashMap<(usize, bool), (Arc<Site>, usize)>,
    values: Values,
    cells: IndexMap<Key, Cell, RandomState>,
    is_full: bool,
    has_amount: bool,
    /// By thread: how many ranges of each row and value are open. A recursion's time counts once.
    open: Vec<HashMap<(usize, usize), u32>>,
    counters: Counters,
    counter: (String, String),
    /// The fields that were there in place of the rate's.
    other_fields: BTreeSet<String>,
}

impl<'a> Cells<'a> {
    fn new(question: Question<'a>, start: u64) -> Self {
        Self {
            question,
            start,
            ..Self::default()
        }
    }

    fn row_of(&mut self, site: &Arc<Site>, is_poll: bool) -> usize {
        let address = (Arc::as_ptr(site).addr(), is_poll);
        if let Some(&(_, row)) = self.recent_rows.get(&address) {
            return row;
        }
        // A step's number would make a row of each step.
        let mut key = (Arc::clone(site.plain.as_ref().unwrap_or(site)), is_poll);
        if self.rows.len() >= MAX_ROWS && !site.is_static && !self.rows.contains(&key) {
            let shared = Site {
                domain: site.domain.clone(),
                name: other_names(site.is_device),
                ..Site::default()
            };
            key = (shared.into(), false);
        }
        if self.recent_rows.len() >= MAX_ROWS {
            self.recent_rows.clear();
        }
        let row = self.rows.insert_full(key).0;
        self.recent_rows.insert(address, (Arc::clone(site), row));
        row
    }

    fn interval_of(&self, time: u64) -> u64 {
        self.question
            .interval
            .map_or(0, |it| time.saturating_sub(self.start) / it)
    }

    fn cell(&mut self, mut key: Key) -> &mut Cell {
        if self.cells.len() >= MOST_CELLS && !self.cells.contains_key(&key) {
            (key, self.is_full) = ((key.0, Values::OTHER, 0), true);
        }
        self.cells.entry(key).or_default()
    }

    fn add_all(&mut self, other: Self) {
        let rows = Vec::from_iter(
            other
                .rows
                .iter()
                .map(|(site, is_poll)| self.row_of(site, *is_poll)),
        );
        let values = Vec::from_iter(other.values.all.into_iter().map(|it| self.values.add(it)));
        for ((row, value, interval), cell) in other.cells {
            self.cell((rows[row], values[value], interval)).add(cell);
        }
        for (counter, intervals) in other.counters.0 {
            (intervals.into_iter())
                .for_each(|(interval, it)| self.counters.add(&counter, interval, it));
        }
        self.is_full |= other.is_full;
        self.has_amount |= other.has_amount;
        self.other_fields.extend(other.other_fields);
    }

    fn finish(self, mut notes: Vec<String>) -> Breakdown {
        let values = self.values.settled();
        let mut cells: IndexMap<_, Cell> = IndexMap::new();
        for ((row, value, interval), cell) in self.cells {
            cells
                .entry((row, &values[value], interval))
                .or_default()
                .add(cell);
        }
        let has = |test: fn(&Value) -> bool| cells.keys().any(|it| test(it.1));
        notes.extend(
            has(|it| matches!(it, Value::Bucket(_))).then(|| {
                format!("the field has over {MOST_NUMBERS} numbers, so they are in buckets")
            }),
        );
        notes.extend(has(|it| *it == Value::Other).then(|| {
            format!("past the first {MOST_VALUES} values or {MOST_CELLS} rows of a file, calls share the value {OTHER_NAMES}; --where narrows them")
        }));
        let is_partial = |it: &Cell| (1..it.rate.calls).contains(&it.rate.calls_with_field);
        notes.extend(self.question.rate_of.filter(|_| cells.values().any(is_partial)).map(|field| {
            format!("some calls have no number in {field}, and their time lowers their row's rate")
        }));
        notes.extend((self.rows.len() > MAX_ROWS).then(shared_rows));
        let parts = cells
            .into_iter()
            .filter_map(|((row_number, value, interval), cell)| {
                let (site, is_poll) = &self.rows[row_number];
                let mut totals = site.describe(cell.totals);
                totals.name += if *is_poll { POLL_SUFFIX } else { "" };
                Some(Part {
                    row_number,
                    value: value.clone(),
                    interval,
                    lengths: match self.question.keeps_lengths {
                        true => totals.lengths.buckets().collect(),
                        false => Vec::new(),
                    },
                    row: totals.into_row()?,
                    rate: cell.rate,
                })
            });
        Breakdown {
            parts: parts.collect(),
            counters: self.counters,
            notes,
        }
    }

    /// A poll only repeats its future's fields.
    fn amount_of(&mut self, range: &Range) -> Option<f64> {
        let field = self.question.rate_of.filter(|_| !range.is_poll)?;
        let amount = range.number(field);
        self.has_amount |= amount.is_some();
        if amount.is_none() && self.other_fields.len() < MAX_ROWS {
            for (name, _) in range.all_fields() {
                if !self.other_fields.contains(name) {
                    self.other_fields.insert(name.to_owned());
                }
            }
        }
        amount
    }
}

impl RangeSink for Cells<'_> {
    /// Its row and its value.
    type State = (usize, usize);

    fn begin(&mut self, range: &Range, _: Option<&Self::State>) -> Self::State {
        let value = range.fields.get(INHERITED_VALUE);
        let value = value.map_or(Values::NONE, |it| self.values.add_field(it));
        let key = (self.row_of(&range.site, range.is_poll), value);
        if let Some(thread) = &range.thread {
            *grown_to(&mut self.open, thread.index)
                .entry(key)
                .or_default() += 1;
        }
        key
    }

    fn end(&mut self, range: Range, key @ (row, value): Self::State) {
        let mut is_outermost = true;
        if let Some(open) = range
            .thread
            .as_ref()
            .and_then(|it| self.open.get_mut(it.index))
            && let Some(depth @ 2..) = open.remove(&key)
        {
            open.insert(key, depth - 1);
            is_outermost = false;
        }
        let (amount, batch) = (
            self.amount_of(&range),
            DurationHistogram::batch_for(self.cells.len()),
        );
        let cell = self.cell((row, value, self.interval_of(range.end())));
        if !range.length.is_bound {
            cell.rate = cell.rate.plus(Rate {
                amount: amount.unwrap_or(0.0),
                nanos: if is_outermost { range.length.nanos } else { 0 },
                calls_with_field: amount.is_some().into(),
                calls: 1,
            });
        }
        let (totals, length) = (&mut cell.totals, range.length.nanos);
        totals.total = totals
            .total
            .saturating_add(if is_outermost { length } else { 0 });
        totals.self_time = totals.self_time.saturating_add(range.self_time.nanos);
        totals.add_call(range.length, batch);
        (totals.measures).add_call(&range.usage, length, range.self_cpu(), is_outermost);
    }

    fn counter(&mut self, sample: &TraceEvent<'_>) {
        let value = sample.payload.map(as_float).filter(|it| it.is_finite());
        if let Some(value) = value.filter(|_| self.question.interval.is_some()) {
            self.counter.0.clone_from(&sample.label.domain_name);
            sample.name().clone_into(&mut self.counter.1);
            (self.counters).add(
                &self.counter,
                self.interval_of(sample.time),
                Samples::of(value),
            );
        }
    }
}

impl Breakdown {
    /// The intervals of each row and value, once those lie together.
    pub(crate) fn courses(&self) -> impl Iterator<Item = &[Part]> {
        (self.parts).chunk_by(|a, b| a.row_number == b.row_number && a.value == b.value)
    }

    /// The first and the last interval that have anything.
    pub(crate) fn intervals(&self) -> (u64, u64) {
        let of_counters = self.counters.0.values().flat_map(|it| it.keys().copied());
        let all = self.parts.iter().map(|it| it.interval).chain(of_counters);
        (all.clone().min().unwrap_or(0), all.max().unwrap_or(0))
    }
}
