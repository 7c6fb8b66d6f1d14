//! The polls in traces of the first release, which did not mark them.
//!
//! There a poll is a push/pop range with the domain, name, file and line of a future, and a future is a
//! start/end range with no id. A file in which a poll comes before its future is read twice.

use std::collections::HashSet;

use annotate_trace::summary::MAX_ROWS;

/// A site's domain, name, file and line.
pub(super) type Place = (String, String, String, u32);

#[derive(Clone, Default)]
pub(super) struct OldFutures {
    futures: HashSet<Place>,
    /// The sites of the present process that were taken for plain push/pop ranges.
    pushed: HashSet<Place>,
    has_misread_polls: bool,
}

impl OldFutures {
    pub(super) fn begin_process(&mut self) {
        self.pushed.clear();
    }

    pub(super) fn is_poll(&self, place: impl FnOnce() -> Option<Place>) -> bool {
        !self.futures.is_empty() && place().is_some_and(|it| self.futures.contains(&it))
    }

    pub(super) fn add_pushed(&mut self, place: Place) {
        self.pushed.insert(place);
    }

    /// Returns whether it is new, and so takes memory.
    pub(super) fn add_future(&mut self, place: Place) -> bool {
        if self.futures.len() >= MAX_ROWS {
            return false;
        }
        self.has_misread_polls |= self.pushed.contains(&place);
        self.futures.insert(place)
    }

    /// Whether the file must be read again, now that more of its futures are known.
    pub(super) fn take_misread(&mut self) -> bool {
        std::mem::take(&mut self.has_misread_polls)
    }
}
