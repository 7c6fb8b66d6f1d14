//! From the changes of a thread's meters to the usage of its ranges.

use crate::meters::Meters;
use crate::model::Number;
use crate::record::{Record, RecordKind};
use crate::usage::{Allocations, Outcome, Usage};

#[derive(Clone, Debug, Default)]
pub(super) struct Metering {
    /// Its `waited` has only the waits that could be put in a gap between two events.
    now: Meters,
    /// The thread's own count of all its waits.
    recorded_wait: u64,
    /// The meters as each of the oldest open ranges began. The others have seen no change.
    baselines: Vec<Meters>,
    /// The usage of those others.
    unchanged: Usage,
}

impl Metering {
    /// Takes in a meter's record, which came `gap` nanoseconds after the one before, while `open` ranges were.
    #[inline(never)]
    pub(super) fn change(&mut self, record: &Record<'_>, gap: u64, open: usize) {
        self.baselines.resize(open, self.now);
        let now = &mut self.now;
        match (record.kind, record.id, record.payload) {
            (RecordKind::Waited, None, _) => now.waited = None,
            (RecordKind::Waited, Some(recorded), _) => {
                let new = recorded.saturating_sub(self.recorded_wait);
                let fits = if gap < record.subject.into() { 0 } else { gap };
                now.waited = Some(now.waited.map_or(0, |it| it.saturating_add(new.min(fits))));
                self.recorded_wait = recorded;
            }
            (RecordKind::Allocated, Some(count), Some(Number::Unsigned(bytes))) => {
                (now.allocations, now.guest) = (Some(Allocations { count, bytes }), record.subject);
            }
            (RecordKind::Allocated, ..) => now.allocations = None,
            (_, is_panicking, _) => now.is_panicking = is_panicking.map(|it| it != 0),
        }
        self.unchanged = self.since(&self.now);
    }

    pub(super) fn is_panicking(&self) -> Option<bool> {
        self.now.is_panicking
    }

    /// So far, of the open range at position `at`.
    pub(super) fn usage_of(&self, at: usize) -> Usage {
        (self.baselines.get(at)).map_or(self.unchanged, |baseline| self.since(baseline))
    }

    /// The same for a range that ends.
    #[inline(always)]
    pub(super) fn end(&mut self, at: usize) -> Usage {
        match at < self.baselines.len() {
            true => self.end_changed(at),
            false => self.unchanged,
        }
    }

    #[inline(never)]
    fn end_changed(&mut self, at: usize) -> Usage {
        let baseline = self.baselines.remove(at);
        self.since(&baseline)
    }

    pub(super) fn forget_open_ranges(&mut self) {
        self.baselines = Vec::new();
    }

    /// For a thread whose records are lost. Only ranges that begin after its next meters are measured.
    pub(super) fn forget_meters(&mut self, open: usize) {
        self.baselines = vec![Meters::UNKNOWN; open];
        (self.now, self.unchanged) = (Meters::UNKNOWN, Usage::UNKNOWN);
    }

    #[inline(never)]
    fn since(&self, then: &Meters) -> Usage {
        let now = &self.now;
        let before = then.allocations.filter(|_| then.guest == now.guest);
        Usage {
            waited: (now.waited.zip(then.waited)).and_then(|(now, then)| now.checked_sub(then)),
            allocations: (now.allocations.zip(before)).map(|(now, then)| Allocations {
                count: now.count.wrapping_sub(then.count),
                bytes: now.bytes.wrapping_sub(then.bytes),
            }),
            // A destructor may have whole ranges while a panic unwinds.
            outcome: match (then.is_panicking, now.is_panicking) {
                (_, None) => Outcome::Unknown,
                (None | Some(false), Some(true)) => Outcome::Panicked,
                _ => Outcome::Completed,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_of_two_copies_are_never_subtracted() {
        let mut metering = Metering::default();
        let mut change = |guest, count, open| {
            let mut record = Record::new(RecordKind::Allocated, guest);
            (record.id, record.payload) = (Some(count), Some(Number::Unsigned(8 * count)));
            metering.change(&record, 0, open);
            metering.usage_of(0).allocations.map(|it| it.count)
        };
        assert_eq!(change(0, 1000, 0), Some(0));
        assert_eq!(change(7, 5000, 1), None);
        assert_eq!(change(0, 1002, 1), Some(2));
    }
}
