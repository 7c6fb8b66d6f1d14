//! The table of open start/end ranges, which outlasts the blocks in which they began.

use std::io;

use super::bytes::{PoolBytes, read_word, read_words};
use super::layout::{Layout, SLOT_BEING_WRITTEN, SLOT_WORDS};
use crate::model::RangeId;
use crate::record::Record;

fn occupied(
    pool: &(impl PoolBytes + ?Sized),
    layout: &Layout,
) -> io::Result<impl Iterator<Item = (usize, u64)>> {
    let ids = read_words(pool, layout.slot_id(0), layout.slots)?;
    let is_range = |&(_, id): &(usize, u64)| id != 0 && id & SLOT_BEING_WRITTEN == 0;
    Ok(ids.into_iter().enumerate().filter(is_range))
}

pub(super) fn open_ids(
    pool: &(impl PoolBytes + ?Sized),
    layout: &Layout,
) -> io::Result<Vec<RangeId>> {
    Ok(occupied(pool, layout)?.map(|(_, id)| RangeId(id)).collect())
}

/// The slot of each open range, which begins with a `Started` memo.
pub(super) fn open_slots(
    pool: &(impl PoolBytes + ?Sized),
    layout: &Layout,
) -> io::Result<Vec<Vec<u64>>> {
    let mut slots = Vec::new();
    for (slot, id) in occupied(pool, layout)? {
        let words = read_words(pool, layout.slot(slot), SLOT_WORDS)?;
        if read_word(pool, layout.slot_id(slot))? == id {
            slots.push(words);
        }
    }
    Ok(slots)
}

/// The range in a `Started` memo.
pub(super) fn range_id(memo: &[u64]) -> Option<RangeId> {
    Record::range_id_in(memo.get(3..)?)
}
