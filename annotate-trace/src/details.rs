//! What only some events have: fields, and ties to other ranges.

use crate::device::TRACK;
use crate::drawing::{Drawing, TrackOwner};
use crate::fields::{FieldBytes, FieldValue, FieldsIn, Number};

/// The argument that gives a range's [`RangeId`].
pub const ID: &str = "annotate_id";
/// The argument that gives the id of a range's parent.
pub const PARENT: &str = "annotate_parent";
/// The argument at the end of a part, if its range goes on in another.
pub const SPLIT: &str = "annotate_split";
/// The argument at the beginning of that other part. It has the same value.
pub const CONTINUES: &str = "annotate_continues";
/// The argument that marks a range as one poll of a future.
pub const POLL: &str = "annotate_poll";
/// The argument that gives the domain of a range that is drawn inside one of another, or on a
/// device's lane.
pub const DOMAIN: &str = "annotate_domain";

/// The number by which events refer to a range. No two ranges of a process share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct RangeId(pub u64);

impl RangeId {
    /// No range.
    pub const NONE: Self = Self(0);

    /// `None` in place of [`NONE`](Self::NONE).
    #[inline]
    pub fn get(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

/// What the beginning of a range, its end or a mark says beyond its name, time and payload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DetailsIn<Bytes> {
    /// A start/end range has its id at its beginning. A push/pop range gets one only when the
    /// program asks for it, and so has it at its end.
    pub range_id: RangeId,
    /// The range that caused this one. With `None`, the parent of a push/pop range or a mark is
    /// the range around it on its thread, and a start/end range has none.
    pub parent: Option<RangeId>,
    /// At an end: the range is split, and goes on in a later part. At a beginning: this is that
    /// part. No two splits that are waiting for their next part share a number.
    pub split_id: Option<u64>,
    /// At an end, those that were recorded after the beginning.
    pub fields: FieldsIn<Bytes>,
    /// How a viewer is to show its parent and its children. The recorder never sets it.
    pub drawing: Option<Box<Drawing>>,
}

/// Details whose fields are on the heap.
pub type Details = DetailsIn<Vec<u8>>;

impl Details {
    /// No details.
    pub const NONE: &Self = &Self::new();
}

impl<Bytes: FieldBytes> DetailsIn<Bytes> {
    /// Details that say nothing.
    pub const fn new() -> Self {
        Self {
            range_id: RangeId::NONE,
            parent: None,
            split_id: None,
            fields: FieldsIn::new(),
            drawing: None,
        }
    }

    /// `None` if they say nothing.
    #[inline]
    pub fn get(&self) -> Option<&Self> {
        let is_empty = self.range_id == RangeId::NONE
            && self.parent.is_none()
            && self.split_id.is_none()
            && self.fields.is_empty()
            && self.drawing.is_none();
        (!is_empty).then_some(self)
    }

    /// Removes all that a program can set, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        (self.range_id, self.parent, self.split_id) = (RangeId::NONE, None, None);
        self.fields.clear();
    }

    /// At the beginning of a start/end range that is a device's span, the name of its track.
    #[inline]
    pub fn device_track(&self) -> Option<&str> {
        self.fields.first_text(TRACK)
    }

    /// The range on whose track a start/end range nests.
    pub(crate) fn track_owner(&self) -> Option<&TrackOwner> {
        self.drawing.as_ref()?.inside.as_ref()
    }

    /// Gives `put` the named values by which a format writes them. `split` is [`CONTINUES`] at a
    /// beginning, and [`SPLIT`] at an end.
    #[inline(never)]
    pub(crate) fn arguments(&self, split: &str, put: &mut dyn FnMut(&str, FieldValue<'_>)) {
        self.fields
            .iter()
            .for_each(|(name, value)| put(name, value));
        let mut tie = |name, id: Option<u64>| {
            if let Some(id) = id {
                put(name, FieldValue::Number(Number::Unsigned(id)));
            }
        };
        tie(ID, self.range_id.get().map(|id| id.0));
        tie(PARENT, self.parent.map(|id| id.0));
        tie(split, self.split_id);
    }
}
