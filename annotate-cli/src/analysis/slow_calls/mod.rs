//! The slowest calls of one name, and what took longer in them than in the median call.

mod meanwhile;
mod parts;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::model::EventId;
use annotate_trace::summary::{Length, MAX_ROWS, POLL_SUFFIX};
use annotate_trace::usage::Outcome;
use anyhow::Result;

use self::parts::compare;
use super::call_tree::{Calls, read_tree};
use super::names;
use super::ranges::{Range, RangeSink, Ranges, Site};
use crate::source::{Process, Source, Sources};

pub(crate) use meanwhile::Meanwhile;
pub(crate) use parts::{Excess, Part};

/// Of more calls than this, the median is that of a random sample.
const SAMPLE: usize = 20_001;

/// Where a call is: the index of its file, its process's place in that, and its beginning.
type Address = (usize, usize, EventId);

pub(crate) struct SlowCalls {
    /// How many calls there were in all.
    pub(crate) count: u64,
    pub(crate) panicked: u64,
    pub(crate) cancelled: u64,
    /// Of the calls whose lengths are known, if there are any.
    pub(crate) median: Length,
    /// The slowest first.
    pub(crate) calls: Vec<SlowCall>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct SlowCall {
    pub(crate) process: Process,
    pub(crate) range: Range,
    address: Address,
    pub(crate) excess: Excess,
    /// In it, and in the median call.
    pub(crate) allocations: Option<[u64; 2]>,
    /// Each before the parts inside it.
    pub(crate) parts: Vec<Part>,
}

pub(crate) fn find(sources: &Sources, pattern: &str, how_many: usize) -> Result<SlowCalls> {
    let (mut all, mut polls, mut names) =
        (Candidates::default(), Candidates::default(), HashSet::new());
    let mut on_device = Candidates::default();
    let search = |source: &mut Source<'_>| {
        let file = source.index;
        Ok(source
            .read(|| Ranges::new(Search::new(file, pattern, how_many)))?
            .sink)
    };
    sources.for_each(search, |search| {
        all.add_all(search.calls, how_many);
        polls.add_all(search.polls, how_many);
        on_device.add_all(search.on_device, how_many);
        names.extend(
            search
                .other_sites
                .into_iter()
                .take(MAX_ROWS.saturating_sub(names.len())),
        );
        Ok(())
    })?;
    // Polls stand in for futures that began before the trace did.
    let found = if all.count > 0 { all } else { polls };
    // A launch and its work on a device are not calls of one kind.
    let (found, left_on_device) = match found.count {
        0 => (on_device, 0),
        _ => (found, on_device.count),
    };
    let Some((median, median_address)) = found.median() else {
        return Err(names::no_match(
            pattern,
            names.iter().map(|site| &*site.name),
        ));
    };

    let mut addresses = Vec::from_iter(found.slowest.keys().map(|&(_, address)| address));
    let median_number = addresses
        .iter()
        .position(|&it| it == median_address)
        .unwrap_or(addresses.len());
    addresses.push(median_address);
    let trees = sources.map(|source| {
        let numbered = addresses.iter().enumerate().rev();
        let in_file = numbered.filter(|(_, address)| address.0 == source.index);
        let calls: Calls = in_file
            .map(|(number, &(_, process, id))| ((process, id), number))
            .collect();
        (!calls.is_empty())
            .then(|| read_tree(source, &calls))
            .transpose()
    })?;
    let tree_of = |number: usize| {
        trees[addresses[number].0]
            .as_ref()
            .map(|it| it.of_call(number))
    };
    let usual = tree_of(median_number).unwrap_or_default();
    let mut notes = sources.notes();
    let (mut limit_note, mut is_opaque) = (usual.note(), false);
    notes.extend((left_on_device > 0).then(|| {
        format!("spans on a device that match too are left out ({left_on_device}); their names end with \"{DEVICE_SUFFIX}\"")
    }));
    let mut calls = Vec::new();
    for (number, (process, range)) in found.slowest.into_values().enumerate() {
        let tree = tree_of(number).unwrap_or_default();
        limit_note = limit_note.or(tree.note());
        let is_ours = range.site.source.line > 0;
        is_opaque |=
            is_ours && tree.ids().count() == 1 && tree.ids().all(|id| tree[id].is_opaque());
        let excess = range.length.nanos.saturating_sub(median.nanos);
        let (whole, parts) = compare(&tree, &usual, excess).unzip();
        calls.push(SlowCall {
            address: addresses[number],
            excess: whole.as_ref().map(|it| it.excess).unwrap_or_default(),
            allocations: whole.and_then(|it| it.allocations),
            process: Arc::unwrap_or_clone(process),
            parts: parts.unwrap_or_default(),
            range,
        });
    }
    notes.extend(limit_note);
    notes.extend(is_opaque.then(|| {
        format!("no range is known to lie inside {pattern}; if it is a future, the key `polls` would show its parts")
    }));
    Ok(SlowCalls {
        count: found.count,
        panicked: found.panicked,
        cancelled: found.cancelled,
        median,
        calls,
        notes,
    })
}

impl SlowCalls {
    /// Gives each part that waited what else ran in its process. That takes another read.
    pub(crate) fn find_meanwhile(&mut self, sources: &Sources) -> Result<()> {
        let found = sources.map(|source| {
            let calls = self
                .calls
                .iter()
                .filter(|call| call.address.0 == source.index);
            let waits = calls.flat_map(|call| {
                (call.parts.iter()).filter_map(|it| Some((call.address.1, it.wait?)))
            });
            match &*Vec::from_iter(waits) {
                [] => Ok(Vec::new()),
                waits => meanwhile::find(source, waits),
            }
        })?;
        let mut by_file = Vec::from_iter(found.into_iter().map(Vec::into_iter));
        for call in &mut self.calls {
            for part in call.parts.iter_mut().filter(|it| it.wait.is_some()) {
                part.meanwhile = by_file[call.address.0].next().unwrap_or_default();
            }
        }
        Ok(())
    }
}

/// Whether a call may have hung for any time, and its length. The slowest sorts first.
type Slowness = Reverse<(bool, u64)>;

/// The calls that might be among the slowest, or be the median.
#[derive(Default)]
struct Candidates {
    count: u64,
    panicked: u64,
    cancelled: u64,
    slowest: BTreeMap<(Slowness, Address), (Arc<Process>, Range)>,
    /// The calls with the lowest random numbers, each with its length. Unfinished ones come last.
    sample: BTreeMap<(bool, u64, Address), u64>,
}

impl Candidates {
    fn add_all(&mut self, other: Self, how_many: usize) {
        self.count += other.count;
        self.panicked += other.panicked;
        self.cancelled += other.cancelled;
        for (key, length) in other.sample {
            keep_lowest(&mut self.sample, SAMPLE, key, || length);
        }
        for (key, call) in other.slowest {
            keep_lowest(&mut self.slowest, how_many, key, || call);
        }
    }

    /// Of two in the middle, the shorter.
    fn median(&self) -> Option<(Length, Address)> {
        let (&(is_bound, ..), _) = self.sample.first_key_value()?;
        let alike = self.sample.iter().filter(|(key, _)| key.0 == is_bound);
        let mut calls = Vec::from_iter(alike.map(|(&(.., address), &nanos)| (nanos, address)));
        calls.sort_unstable();
        let (nanos, address) = calls[(calls.len() - 1) / 2];
        Some((Length { nanos, is_bound }, address))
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
struct Search<'a> {
    file: usize,
    pattern: &'a str,
    how_many: usize,
    process: Arc<Process>,
    process_number: usize,
    random: fastrand::Rng,
    calls: Candidates,
    polls: Candidates,
    on_device: Candidates,
    /// For the names to suggest, until one matches.
    other_sites: foldhash::HashSet<Arc<Site>>,
}

impl<'a> Search<'a> {
    fn new(file: usize, pattern: &'a str, how_many: usize) -> Self {
        Self {
            file,
            pattern,
            how_many,
            random: fastrand::Rng::with_seed(file as u64),
            ..Self::default()
        }
    }
}

impl RangeSink for Search<'_> {
    type State = ();

    fn end(&mut self, range: Range, (): ()) {
        let of_polls = self
            .pattern
            .strip_suffix(POLL_SUFFIX)
            .filter(|_| range.is_poll);
        if names::matches(of_polls.unwrap_or(self.pattern), &range.site.name) {
            let address = (self.file, self.process_number, range.begun_by);
            let candidates = if range.is_poll {
                &mut self.polls
            } else if range.site.name.ends_with(DEVICE_SUFFIX) {
                &mut self.on_device
            } else {
                &mut self.calls
            };
            candidates.count += 1;
            candidates.panicked += u64::from(range.usage.outcome == Outcome::Panicked);
            candidates.cancelled += u64::from(range.usage.outcome == Outcome::Cancelled);
            let Length { nanos, is_bound } = range.length;
            let lot = (is_bound, self.random.u64(..), address);
            keep_lowest(&mut candidates.sample, SAMPLE, lot, || nanos);
            let place = (Reverse((range.is_unbounded, nanos)), address);
            let call = || (Arc::clone(&self.process), range);
            keep_lowest(&mut candidates.slowest, self.how_many, place, call);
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
