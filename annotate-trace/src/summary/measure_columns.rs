//! The measures in a table, where a column is shown only if it has something to say.

use super::{Length, Measure, SummaryRow};

/// A row's waiting is worth a column if it is one part in so many of its time,
const WAITING_SHARE: u128 = 10;
/// and one in so many of the largest total.
const ROW_SHARE: u128 = 100;

impl Measure {
    /// Its column's name in a table.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::SelfCpu => "self cpu",
            Self::Allocations => "allocs",
            Self::AllocatedBytes => "bytes",
            Self::Panicked | Self::Cancelled => self.column(),
        }
    }

    /// Those that a table of these rows has columns for.
    #[inline(never)]
    pub fn telling(rows: &[&SummaryRow]) -> Vec<Self> {
        let mut all = Self::ALL.to_vec();
        all.retain(|it| it.is_telling(rows));
        all
    }

    #[inline(never)]
    fn is_telling(self, rows: &[&SummaryRow]) -> bool {
        let largest = rows.iter().map(|row| row.total.as_nanos()).max();
        let has_waited = |row: &SummaryRow, time: u128| {
            let waited = row
                .measure(self)
                .map_or(0, |cpu| time.saturating_sub(cpu.into()));
            waited > 0 && waited * WAITING_SHARE >= time && Some(waited * ROW_SHARE) >= largest
        };
        rows.iter().any(|row| match self {
            // The time of an unfinished call is not known to be either.
            Self::Cpu | Self::SelfCpu if row.unfinished == row.calls => false,
            Self::Cpu => has_waited(row, row.total.as_nanos()),
            Self::SelfCpu => {
                row.self_time != row.total && has_waited(row, row.self_time.as_nanos())
            }
            _ => row.measure(self) > Some(0),
        })
    }

    /// Its cell for a row.
    pub fn text(self, row: &SummaryRow) -> String {
        let is_bound = row.is_bound(self);
        let sign = if is_bound { "≥ " } else { "" };
        match (self, row.measure(self)) {
            (_, None) | (Self::Panicked | Self::Cancelled, Some(0)) => String::new(),
            (Self::Cpu | Self::SelfCpu, Some(nanos)) => Length { nanos, is_bound }.to_string(),
            (Self::AllocatedBytes, Some(bytes)) => sign.to_owned() + &readable_bytes(bytes),
            (_, Some(count)) => format!("{sign}{count}"),
        }
    }
}

/// Three significant digits and a unit.
pub fn readable_bytes(bytes: u64) -> String {
    const UNITS: [(f64, &str); 5] = [
        (1e3, "kB"),
        (1e6, "MB"),
        (1e9, "GB"),
        (1e12, "TB"),
        (1e15, "PB"),
    ];
    super::length::in_units(bytes as f64, "B", &UNITS)
}
