//! How a viewer is to show which range caused which.
//!
//! To work that out takes the whole trace, so only a trace that is written from another has it.

use std::ops::Range;

/// The nesting and the arrows of one range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drawing {
    /// For both ends of a start/end range: the open range on whose track it nests.
    pub inside: Option<TrackOwner>,
    /// The ids of the arrows that leave it. No two arrows of a file share one.
    pub flows_out: Range<u64>,
    /// The arrow that ends at it.
    pub flow_in: Option<Flow>,
}

/// The outermost start/end range of a track.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackOwner {
    /// The number of the event that began it.
    pub begun_by: u64,
    /// The name of its domain.
    pub domain_name: String,
}

/// An arrow from a parent to a child.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    /// One of the parent's [`Drawing::flows_out`].
    pub id: u64,
    /// The first of those.
    pub first_of_parent: u64,
}
