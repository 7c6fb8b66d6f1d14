//! Fields that were recorded after their range began, until it ends.
//!
//! Any thread may record them. So one may be read before its range's beginning, or before an end
//! that came earlier than it did. Within two rounds both have been read.

use std::collections::TryReserveError;
use std::mem;

use crate::details::RangeId;
use crate::fields::Fields;
use crate::id_map::IdMap;

#[derive(Clone, Debug, Default)]
pub(super) struct LateFields {
    /// Those of open ranges that are known to have come in time.
    settled: IdMap<Fields>,
    /// The others, with their ticks: from the round before, and from this one.
    recent: [IdMap<Vec<(u64, Fields)>>; 2],
}

impl LateFields {
    pub(super) fn add(
        &mut self,
        range: RangeId,
        ticks: u64,
        fields: &Fields,
    ) -> Result<(), TryReserveError> {
        if fields.is_empty() {
            return Ok(());
        }
        self.recent[1].try_reserve()?;
        let all = self.recent[1].get_or_default(range.0);
        all.try_reserve(1)?;
        all.push((ticks, fields.clone()));
        Ok(())
    }

    /// The fields that the range had at `ticks`. Of two with one name, the later one counts.
    pub(super) fn get(&self, range: RangeId, ticks: u64) -> Fields {
        let mut fields = self.settled.get(range.0).cloned().unwrap_or_default();
        for (recorded_at, newer) in self.recent.iter().flat_map(|it| it.get(range.0)).flatten() {
            if *recorded_at <= ticks {
                fields.update(newer);
            }
        }
        fields
    }

    /// The same, for a range that ends at `ticks`.
    pub(super) fn take(&mut self, range: RangeId, ticks: u64) -> Fields {
        let fields = self.get(range, ticks);
        self.forget(range);
        fields
    }

    pub(super) fn forget(&mut self, range: RangeId) {
        self.settled.remove(range.0);
    }

    /// Keeps the fields from the round before, if their ranges are still open.
    pub(super) fn end_round(
        &mut self,
        is_open: impl Fn(RangeId) -> bool,
    ) -> Result<(), TryReserveError> {
        let [older, newer] = mem::take(&mut self.recent);
        self.recent[0] = newer;
        for (range, all) in older.entries().iter().filter(|it| is_open(RangeId(it.0))) {
            self.settled.try_reserve()?;
            let fields = self.settled.get_or_default(*range);
            all.iter().for_each(|(_, newer)| fields.update(newer));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Fields, LateFields, RangeId};
    use crate::fields::FieldValue;

    #[test]
    fn nothing_is_kept_of_a_range_that_has_ended() {
        let mut some = Fields::new();
        some.push("hit", FieldValue::Bool(true));
        for fields in [Fields::new(), some] {
            let mut late = LateFields::default();
            late.add(RangeId(1), 5, &fields).unwrap();
            (0..3).for_each(|_| late.end_round(|_| true).unwrap());
            assert_eq!(late.take(RangeId(1), 9), fields);
            assert!(late.settled.is_empty());
        }
    }
}
