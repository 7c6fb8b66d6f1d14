//! Getting bytes into a file that may be slow, stalled or broken.

use std::io;

use super::output_file::OutputFile;
use super::watchdog::{self, NO_PROGRESS};

pub(super) struct FileSink {
    file: OutputFile,
    state: State,
}

enum State {
    Writable,
    /// The file has made no progress for too long. It is still tried, but no longer waited for.
    Stalled,
    /// Nothing more is written: events after a torn one would make the whole file unreadable.
    Failed(io::Error),
}

impl FileSink {
    pub(super) fn new(file: OutputFile) -> Self {
        Self {
            file,
            state: State::Writable,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.file.is_open()
    }

    pub(super) fn is_writable(&self) -> bool {
        matches!(self.state, State::Writable)
    }

    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.state, State::Stalled)
    }

    /// Writes `bytes`, waiting as long as there is progress. Only a stall leaves any in place.
    pub(super) fn write(&mut self, bytes: &mut Vec<u8>) {
        let (mut sent, mut checks) = (0, 0);
        while sent < bytes.len() {
            if let State::Failed(_) = self.state {
                return bytes.clear();
            }
            match self.file.write(&bytes[sent..]) {
                Ok(0) if self.is_stalled() || checks == watchdog::MAX_CHECKS => {
                    self.state = State::Stalled;
                    break;
                }
                Ok(0) => checks += u32::from(!self.file.wait_for_room(watchdog::CHECK_INTERVAL)),
                Ok(count) => (sent, checks, self.state) = (sent + count, 0, State::Writable),
                Err(error) => self.state = State::Failed(error),
            }
            watchdog::note_progress();
        }
        bytes.drain(..sent);
    }

    /// Whether all was written, given that `lost` events were never offered.
    pub(super) fn check(&self, lost: u64) -> io::Result<()> {
        let (kind, cause) = match (&self.state, lost) {
            (State::Writable, 0) => return Ok(()),
            (State::Failed(error), _) => (error.kind(), error.to_string()),
            (State::Writable, _) => (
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
