//! Getting bytes into a file that may be slow, stalled or broken.

use std::io;

use super::file::OutputFile;
use super::pulse::{self, NO_PROGRESS};

pub(super) struct Outlet {
    file: OutputFile,
    state: State,
}

enum State {
    Flowing,
    /// It is still tried, but no longer waited for.
    Stalled,
    /// Nothing more is written: events after a torn one would make the whole file unreadable.
    Failed(io::Error),
}

impl Outlet {
    pub(super) fn new(file: OutputFile) -> Self {
        Self {
            file,
            state: State::Flowing,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.file.is_open()
    }

    pub(super) fn is_flowing(&self) -> bool {
        matches!(self.state, State::Flowing)
    }

    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.state, State::Stalled)
    }

    /// Writes `bytes`, waiting as long as there is progress. Only a stall leaves any in place.
    pub(super) fn write(&mut self, bytes: &mut Vec<u8>) {
        let (mut sent, mut naps) = (0, 0);
        while sent < bytes.len() {
            if let State::Failed(_) = self.state {
                return bytes.clear();
            }
            match self.file.write(&bytes[sent..]) {
                Ok(0) if self.is_stalled() || naps == pulse::PATIENCE_IN_NAPS => {
                    self.state = State::Stalled;
                    break;
                }
                Ok(0) => naps += u32::from(!self.file.wait_for_room(pulse::NAP)),
                Ok(count) => (sent, naps, self.state) = (sent + count, 0, State::Flowing),
                Err(error) => self.state = State::Failed(error),
            }
            pulse::beat();
        }
        bytes.drain(..sent);
    }

    /// Whether all was written, given that `lost` events were never offered.
    pub(super) fn check(&self, lost: u64) -> io::Result<()> {
        let (kind, cause) = match (&self.state, lost) {
            (State::Flowing, 0) => return Ok(()),
            (State::Failed(error), _) => (error.kind(), error.to_string()),
            (State::Flowing, _) => (
                io::ErrorKind::TimedOut,
                format!("{NO_PROGRESS}, so {lost} events were not recorded"),
            ),
            (State::Stalled, _) => (
                io::ErrorKind::TimedOut,
                format!(
                    "{NO_PROGRESS}, so it is cut short, and {lost} later events were not recorded"
                ),
            ),
        };
        Err(self.file.describe(io::Error::new(kind, cause)))
    }
}
