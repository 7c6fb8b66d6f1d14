//! `current` and `record!`, which have no site.
//!
//! These land in the user's function: keep them to a test and a call.

use annotate_trace::model::RangeId;

use super::site::once;
use crate::enabled::runtime::{self, Keys};

#[inline]
pub(crate) fn current() -> RangeId {
    if runtime::attached().is_empty() {
        return RangeId::NONE;
    }
    runtime::current()
}

#[inline]
pub(crate) fn record(range_id: RangeId, keys: impl FnOnce(&mut Keys)) {
    if range_id != RangeId::NONE {
        runtime::add_fields(range_id, &mut once(keys));
    }
}
