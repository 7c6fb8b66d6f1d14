//! How a timeline lays out a thread's ranges.

/// Which of a thread's push/pop ranges share a lane of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lanes {
    /// Those of one domain.
    #[default]
    Domain,
    /// All of them, so that calls nest across domains. A range that outlives an older one is split
    /// into parts.
    Thread,
}
