//! Where the time went: a row for each place in the source and name.

mod csv;
mod histogram;
mod summarizer;
mod table;

use std::time::Duration;

pub use csv::csv;
pub use summarizer::{MAX_ROWS, OTHER_NAMES, Summarizer};
pub use table::table;

/// The ranges of one name from one place in the source.
#[derive(Clone, Debug)]
pub struct SummaryRow {
    /// The name of their domain.
    pub domain: String,
    /// Their name.
    pub name: String,
    /// The module of their site. Empty if they have none.
    pub module: String,
    /// The line of their site. 0 if they have none.
    pub line: u32,
    /// How many there were.
    pub calls: u64,
    /// The time inside them. A recursion of push/pop ranges counts once.
    pub total: Duration,
    /// The time during which one of them was the newest push/pop range on its thread.
    pub self_time: Duration,
    /// Their mean length.
    pub mean: Duration,
    /// Their median length, within 1%.
    pub p50: Duration,
    /// The 99th percentile of their lengths, within 1%.
    pub p99: Duration,
    /// The length of the longest.
    pub max: Duration,
}

impl SummaryRow {
    /// In the order of the summary's columns.
    fn times(&self) -> [Duration; 6] {
        [
            self.total,
            self.self_time,
            self.mean,
            self.p50,
            self.p99,
            self.max,
        ]
    }
}
