//! The board's twin for systems other than Linux, where each process goes by its own calls alone.

use super::stage::Stage;

pub(super) enum Board {}

impl Board {
    pub(super) fn open() -> Option<Self> {
        None
    }

    pub(super) fn after_fork_in_child(&self) {}

    pub(super) fn at_exit(&self) {}

    pub(super) fn changes(&self) -> u64 {
        match *self {}
    }

    pub(super) fn publish(&self, _: Stage) {}

    pub(super) fn stage_to_follow(&self) -> Stage {
        match *self {}
    }
}
