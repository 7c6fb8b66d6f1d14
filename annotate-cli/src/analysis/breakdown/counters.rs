//! The samples of each counter, added up for each interval.

use std::collections::BTreeMap;

use annotate_trace::summary::MAX_ROWS;

/// By domain and name, and then by interval.
#[derive(Default)]
pub(crate) struct Counters(pub(crate) BTreeMap<(String, String), BTreeMap<u64, Samples>>);

#[derive(Clone, Copy)]
pub(crate) struct Samples {
    pub(crate) count: u64,
    sum: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Samples {
    pub(super) fn of(value: f64) -> Self {
        Self {
            count: 1,
            sum: value,
            least: value,
            most: value,
        }
    }

    pub(crate) fn mean(self) -> f64 {
        self.sum / self.count as f64
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
}

impl Counters {
    pub(super) fn add(&mut self, counter: &(String, String), interval: u64, samples: Samples) {
        if !self.0.contains_key(counter) && self.0.len() < MAX_ROWS {
            self.0.insert(counter.clone(), BTreeMap::new());
        }
        if let Some(intervals) = self.0.get_mut(counter) {
            intervals
                .entry(interval)
                .and_modify(|it| *it = it.and(samples))
                .or_insert(samples);
        }
    }
}
