//! The first read: the slowest calls of one name, and a sample that has the median.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::model::EventId;
use annotate_trace::summary::{Length, MAX_ROWS, POLL_SUFFIX};
use annotate_trace::usage::Outcome;

use crate::analysis::ranges::{Range, RangeSink, Site};
use crate::names;
use crate::source::Process;

/// Of more calls than this, the median is that of a random sample.
const SAMPLE: usize = 20_001;

/// Where a call is: the index of its file, its process's place in that, and its beginning.
pub(super) type Address = (usize, usize, EventId);

#[derive(Clone, Copy, Default)]
pub(crate) struct Question<'a> {
    pub(crate) pattern: &'a str,
    pub(crate) how_many: usize,
    /// The field by which each call's length is divided.
    pub(crate) per: Option<&'a str>,
}

/// What a call is ranked by.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) length: Length,
    /// Its value of [`Question::per`], which is above 0, or else 1.
    pub(crate) units: f64,
}

impl Size {
    /// In nanoseconds.
    pub(crate) fn each(self) -> f64 {
        self.length.nanos as f64 / self.units
    }

    /// Floats that are not negative are in the order of their bits.
    fn order(self) -> u64 {
        self.each().to_bits()
    }
}

pub(super) struct Candidate {
    pub(super) process: Arc<Process>,
    pub(super) range: Range,
    pub(super) size: Size,
}

/// Whether a call may have hung for any time, and its size. The slowest sorts first.
type Slowness = Reverse<(bool, u64)>;

/// The calls that might be among the slowest, or be the median.
#[derive(Default)]
pub(super) struct Candidates {
    pub(super) count: u64,
    pub(super) panicked: u64,
    pub(super) cancelled: u64,
    /// Those that lack the field, which are not counted.
    pub(super) without_units: u64,
    pub(super) slowest: BTreeMap<(Slowness, Address), Candidate>,
    /// The calls with the lowest random numbers. Unfinished ones come last.
    sample: BTreeMap<(bool, u64, Address), Size>,
}

impl Candidates {
    fn add_all(&mut self, other: Self, how_many: usize) {
        self.count += other.count;
        self.panicked += other.panicked;
        self.cancelled += other.cancelled;
        self.without_units += other.without_units;
        for (key, size) in other.sample {
            keep_lowest(&mut self.sample, SAMPLE, key, || size);
        }
        for (key, call) in other.slowest {
            keep_lowest(&mut self.slowest, how_many, key, || call);
        }
    }

    /// Of two in the middle, the shorter.
    pub(super) fn median(&self) -> Option<(Size, Address)> {
        let (&(is_bound, ..), _) = self.sample.first_key_value()?;
        let alike = self.sample.iter().filter(|(key, _)| key.0 == is_bound);
        let mut calls = Vec::from_iter(alike.map(|(&(.., address), &size)| (size, address)));
        calls.sort_unstable_by_key(|&(size, address)| (size.order(), address));
        Some(calls[(calls.len() - 1) / 2])
    }
}

fn keep_lowest<K: Ord, V>(
    map: &mut BTreeMap<K, V>,
    most: usize,
    key: K,
    value: impl FnOnce() -> V,
) {
    if map.len() < most || map.last_key_value().is_some_and(|(last, _)| key < *last) {
        map.insert(key, value());
    }
    if map.len() > most {
        map.pop_last();
    }
}

#[derive(Default)]
pub(super) struct Search<'a> {
    question: Question<'a>,
    file: usize,
    process: Arc<Process>,
    process_number: usize,
    random: fastrand::Rng,
    pub(super) calls: Candidates,
    pub(super) polls: Candidates,
    pub(super) on_device: Candidates,
    /// For the names to suggest, until one matches.
    pub(super) other_sites: foldhash::HashSet<Arc<Site>>,
    pub(super) other_fields: BTreeSet<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(question: Question<'a>, file: usize) -> Self {
        Self {
            question,
            file,
            random: fastrand::Rng::with_seed(file as u64),
            ..Self::default()
        }
    }

    /// Takes in that of another file.
    pub(super) fn add_all(&mut self, other: Self) {
        let how_many = self.question.how_many;
        self.calls.add_all(other.calls, how_many);
        self.polls.add_all(other.polls, how_many);
        self.on_device.add_all(other.on_device, how_many);
        let room = MAX_ROWS.saturating_sub(self.other_sites.len());
        self.other_sites
            .extend(other.other_sites.into_iter().take(room));
        self.other_fields.extend(other.other_fields);
    }

    fn add_call(&mut self, range: Range) {
        let candidates = if range.is_poll {
            &mut self.polls
        } else if range.site.name.ends_with(DEVICE_SUFFIX) {
            &mut self.on_device
        } else {
            &mut self.calls
        };
        let Some(units) = self.question.per.map_or(Some(1.0), |field| {
            range.number(field).filter(|&it| it > 0.0)
        }) else {
            candidates.without_units += 1;
            if candidates.count == 0 && self.other_fields.len() < MAX_ROWS {
                self.other_fields
                    .extend(range.all_fields().map(|it| it.0.to_owned()));
            }
            return;
        };
        candidates.count += 1;
        candidates.panicked += u64::from(range.usage.outcome == Outcome::Panicked);
        candidates.cancelled += u64::from(range.usage.outcome == Outcome::Cancelled);
        let (length, address) = (
            range.length,
            (self.file, self.process_number, range.begun_by),
        );
        let (size, lot) = (
            Size { length, units },
            (length.is_bound, self.random.u64(..), address),
        );
        keep_lowest(&mut candidates.sample, SAMPLE, lot, || size);
        let place = (Reverse((range.is_unbounded, size.order())), address);
        keep_lowest(
            &mut candidates.slowest,
            self.question.how_many,
            place,
            || Candidate {
                process: Arc::clone(&self.process),
                range,
                size,
            },
        );
    }
}

impl RangeSink for Search<'_> {
    type State = ();

    fn end(&mut self, range: Range, (): ()) {
        let pattern = self.question.pattern;
        let of_polls = pattern.strip_suffix(POLL_SUFFIX).filter(|_| range.is_poll);
        if names::matches(of_polls.unwrap_or(pattern), &range.site.name) {
            self.add_call(range);
        } else if self.calls.count == 0 && self.other_sites.len() < MAX_ROWS {
            self.other_sites.insert(range.site);
        }
    }

    fn begin_process(&mut self, process: &Process) {
        self.process = Arc::new(process.clone());
    }

    fn end_process(&mut self) {
        self.process_number += 1;
    }
}
