//! Getting bytes into a file that may be slow, stalled or broken.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, mem};

use super::file_thread::{FileCall, FileWork};
use super::output_file::OutputFile;
use super::slow_output::SlowOutputWarning;
use super::watchdog::{self, CHECK_INTERVAL, MAX_CHECKS, NO_PROGRESS};

/// A quicker write is no sign of a slow file, however little it wrote: the program may be flushing
/// after every range.
const SLOW_CALL: Duration = Duration::from_millis(20);

pub(super) struct FileSink {
    transfer: FileCall<Transfer>,
    is_in_call: bool,
    is_open: bool,
    state: State,
    /// Its path, and how a message about it begins, which the file cannot be asked during a call.
    path: PathBuf,
    cannot_write: String,
    slow_warning: SlowOutputWarning,
}

enum State {
    Writable,
    /// The file has made no progress for too long. It is still tried, but no longer waited for.
    Stalled,
    /// Nothing more is written: events after a torn one would make the whole file unreadable.
    Failed(io::Error),
}

/// A file, and the bytes that are on their way into it.
struct Transfer {
    file: OutputFile,
    bytes: Vec<u8>,
    sent: usize,
    /// What the last call gave.
    result: io::Result<usize>,
}

impl FileWork for Transfer {
    fn run(&mut self) {
        self.result = self.file.write(&self.bytes[self.sent..]);
    }
}

/// On a network file system, closing a file waits for the server too.
struct Closing(Option<FileCall<Transfer>>);

impl FileWork for Closing {
    fn run(&mut self) {
        self.0 = None;
    }
}

impl FileSink {
    /// `output` is such as `trace app.json`.
    pub(super) fn new(file: OutputFile, output: String) -> Self {
        Self {
            is_in_call: false,
            is_open: file.is_open(),
            state: State::Writable,
            path: file.path().to_owned(),
            cannot_write: cannot_write(&file),
            slow_warning: SlowOutputWarning::new(output),
            transfer: FileCall::new(Transfer {
                file,
                bytes: Vec::new(),
                sent: 0,
                result: Ok(0),
            }),
        }
    }

    pub(super) fn set_isolated(&mut self, is_isolated: bool) {
        self.transfer.is_isolated = is_isolated;
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn is_writable(&self) -> bool {
        matches!(self.state, State::Writable)
    }

    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.state, State::Stalled)
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed(_))
    }

    /// Nothing more is written. An earlier cause is kept.
    pub(super) fn fail(&mut self, cause: io::Error) {
        if !self.has_failed() {
            self.state = State::Failed(cause);
        }
    }

    /// Waits for the earlier bytes, and then begins to write these. Only a stall leaves any in place.
    pub(super) fn begin_write(&mut self, bytes: &mut Vec<u8>) {
        self.wait_until_written();
        if self.has_failed() {
            bytes.clear();
        } else if self.is_writable() && !bytes.is_empty() {
            let mut transfer = self.transfer.lock();
            mem::swap(&mut transfer.bytes, bytes);
            transfer.sent = 0;
            drop(transfer);
            bytes.clear();
            if self.transfer.is_isolated {
                self.begin_call();
            } else {
                self.wait_until_written();
                self.reuse_written(bytes);
            }
        }
    }

    /// Writes `bytes`, waiting as long as there is progress. Only a stall leaves any in place.
    pub(super) fn write(&mut self, bytes: &mut Vec<u8>) {
        self.begin_write(bytes);
        if self.is_writable() {
            self.wait_until_written();
        }
    }

    /// Gives back the `Vec` that has just been written, which is still in the processor's cache.
    fn reuse_written(&mut self, empty: &mut Vec<u8>) {
        if !self.has_unwritten_bytes() {
            let mut transfer = self.transfer.lock();
            transfer.bytes.clear();
            transfer.sent = 0;
            mem::swap(&mut transfer.bytes, empty);
        }
    }

    fn wait_until_written(&mut self) {
        if self.is_stalled() {
            self.try_again();
        }
        let mut checks = 0;
        while self.is_writable() && self.has_unwritten_bytes() {
            if checks == MAX_CHECKS {
                self.state = State::Stalled;
                return self.slow_warning.note_stall();
            }
            let began = Instant::now();
            if !self.is_in_call {
                self.begin_call();
            }
            let written = self.end_call(CHECK_INTERVAL);
            let has_timed_out = match written {
                None => true,
                Some(0) => {
                    self.is_writable() && !self.transfer.lock().file.wait_for_room(CHECK_INTERVAL)
                }
                Some(_) => false,
            };
            checks += u32::from(has_timed_out);
            let waited = began.elapsed();
            if written == Some(0) || waited >= SLOW_CALL {
                self.slow_warning.note_wait(waited);
            }
            if let Some(count @ 1..) = written {
                checks = 0;
                self.slow_warning.note_written(count);
            }
            watchdog::note_progress();
        }
    }

    /// Ends a stall if the file takes anything. A call that is known to be blocked is not waited for.
    fn try_again(&mut self) {
        let mut timeout = Duration::ZERO;
        if !self.is_in_call {
            self.begin_call();
            timeout = CHECK_INTERVAL;
        }
        if let Some(1..) = self.end_call(timeout) {
            self.state = State::Writable;
        }
    }

    fn has_unwritten_bytes(&self) -> bool {
        self.is_in_call || {
            let transfer = self.transfer.lock();
            transfer.sent < transfer.bytes.len()
        }
    }

    fn begin_call(&mut self) {
        self.is_in_call = true;
        self.transfer.begin();
    }

    /// How many bytes the call wrote. `None` if it is still under way after `timeout`.
    fn end_call(&mut self, timeout: Duration) -> Option<usize> {
        if !self.transfer.wait_for(timeout) {
            return None;
        }
        self.is_in_call = false;
        let mut transfer = self.transfer.lock();
        let result = mem::replace(&mut transfer.result, Ok(0));
        let count = *result.as_ref().unwrap_or(&0);
        transfer.sent += count;
        // The first write may have chosen a sibling's path.
        (self.is_open, self.cannot_write) = (transfer.file.is_open(), cannot_write(&transfer.file));
        transfer.file.path().clone_into(&mut self.path);
        if let Err(error) = result {
            self.state = State::Failed(error);
        }
        Some(count)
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
        Err(io::Error::new(
            kind,
            format!("{}{cause}", self.cannot_write),
        ))
    }

    /// A file that is blocked in a write is closed when that returns.
    pub(super) fn close(self) -> io::Result<()> {
        let is_isolated = self.transfer.is_isolated;
        let mut closing = FileCall::new(Closing(Some(self.transfer)));
        closing.is_isolated = is_isolated;
        closing.begin();
        if closing.wait_patiently(MAX_CHECKS) {
            return Ok(());
        }
        let message = format!("{}{NO_PROGRESS} in closing it", self.cannot_write);
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    }
}

/// The file's description of an error, up to the cause.
fn cannot_write(file: &OutputFile) -> String {
    file.describe(io::Error::other("")).to_string()
}
