//! What joining the parts of a process has changed, or could not settle.

use std::hash::BuildHasher;
use std::time::Duration;

use annotate_trace::format::LeftOut;
use annotate_trace::list::grown_to;
use annotate_trace::model::TraceEvent;
use annotate_trace::summary::{OTHER_NAMES, readable};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::present::some_of;

/// So many of each part are told apart.
const MOST_NAMES: usize = 4096;

#[derive(Default)]
pub(super) struct Tally {
    /// How many ranges were dropped, as another part has them.
    pub(super) repeats: u64,
    /// How many ranges begin later than they were recorded, and by how much at most.
    delays: (u64, u64),
    /// By part, and by the hash of a domain and a name.
    names: Vec<HashMap<u64, Kept>>,
}

/// A name, and the first start and the last end of its ranges that were kept.
type Kept = (Box<str>, u64, u64);

impl Tally {
    pub(super) fn add(&mut self, part: usize, range: &TraceEvent<'_>, end: u64) {
        let hash = |name: &str| FixedState::default().hash_one((&range.label.domain_name, name));
        let names = grown_to(&mut self.names, part);
        let has_room = names.len() < MOST_NAMES || names.contains_key(&hash(range.name()));
        let name = if has_room { range.name() } else { OTHER_NAMES };
        let (_, first, last) = names
            .entry(hash(name))
            .or_insert_with(|| (name.into(), range.time, end));
        (*first, *last) = (range.time.min(*first), end.max(*last));
    }

    pub(super) fn add_delay(&mut self, nanos: u64) {
        self.delays = (
            self.delays.0 + u64::from(nanos > 0),
            self.delays.1.max(nanos),
        );
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let (repeats, (delayed, most)) = (self.repeats, self.delays);
        let (most, shared) = (readable(Duration::from_nanos(most)), self.shared_names());
        let left_out = LeftOut::LAST_WORDS;
        let notes = [
            (repeats > 0).then(|| format!("{repeats} ranges that another of its files has too{left_out}")),
            (delayed > 0).then(|| {
                format!(
                    "of {delayed} ranges that begin just before the one around them in another file, \
                     the first {most} or less{left_out}"
                )
            }),
            (!shared.is_empty()).then(|| {
                format!(
                    "two of its files have {} at one time: ranges that are in both may count twice",
                    some_of(&shared)
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    /// Those of which two parts have kept ranges over the same time.
    fn shared_names(&self) -> Vec<String> {
        let all = self.names.iter().flatten();
        let mut all =
            Vec::from_iter(all.map(|(hash, (name, first, last))| (name, hash, first, last)));
        all.sort_unstable();
        let shared =
            (all.windows(2)).filter(|pair| pair[0].1 == pair[1].1 && pair[1].2 < pair[0].3);
        let mut names = Vec::from_iter(shared.map(|pair| pair[0].0.to_string()));
        names.dedup();
        names
    }
}
