//! What a program chooses for a recording.

use std::path::PathBuf;
use std::time::Duration;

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

#[derive(Clone, Debug, Default)]
pub(crate) struct RecordingSettings {
    pub(crate) path: Option<PathBuf>,
    pub(crate) lanes: Lanes,
    pub(crate) min_duration: Duration,
    pub(crate) max_size: u64,
}
