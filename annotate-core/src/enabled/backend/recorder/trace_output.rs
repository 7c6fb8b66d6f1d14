//! One trace: a format, its file, and the events that it missed while the file was stalled.

use std::io;
use std::ops::Range;

use annotate_trace::format::Format;
use annotate_trace::model::{EventId, ThreadInfo};

use super::file_sink::FileSink;
use super::output_file::OutputFile;
use crate::enabled::sys::report;

/// Large enough to make a write cheap, and small enough to stay in the processor's cache.
const WRITE_AT_BYTES: usize = 128 * 1024;

pub(super) struct TraceOutput {
    format: Box<dyn Format>,
    sink: FileSink,
    /// The events that came while the file was not writable. The last gap has no end
    /// while that lasts.
    gaps: Vec<Range<EventId>>,
    has_events: bool,
    lost: u64,
    /// Whether trouble goes to stderr as it happens. Otherwise the program is told at the end.
    warns: bool,
    last_warning: String,
}

impl TraceOutput {
    pub(super) fn new(format: Box<dyn Format>, file: OutputFile, warns: bool) -> Self {
        Self {
            format,
            sink: FileSink::new(file),
            gaps: Vec::new(),
            has_events: false,
            lost: 0,
            warns,
            last_warning: String::new(),
        }
    }

    #[inline(always)]
    pub(super) fn for_new_event(&mut self) -> Option<&mut dyn Format> {
        if !self.sink.is_writable() {
            self.lost += 1;
            return None;
        }
        self.has_events = true;
        Some(&mut *self.format)
    }

    /// A range that is in the trace gets its end, stalled or not.
    #[inline(always)]
    pub(super) fn for_end_of(&mut self, begun_by: EventId) -> Option<&mut dyn Format> {
        let was_missed = self.gaps.iter().any(|gap| gap.contains(&begun_by));
        (!was_missed).then_some(&mut *self.format)
    }

    pub(super) fn rename_thread(&mut self, thread: &ThreadInfo) {
        if self.sink.is_writable() {
            self.format.rename_thread(thread);
        }
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        self.lost += events;
    }

    pub(super) fn is_due(&mut self) -> bool {
        self.sink.is_writable() && self.format.output().len() >= WRITE_AT_BYTES
    }

    /// Writes what has gathered. `next` is the id of the next event.
    pub(super) fn write(&mut self, next: EventId) {
        // A process with no events leaves no file beside another's.
        if !self.has_events && !self.sink.is_open() {
            return;
        }
        let was_writable = self.sink.is_writable();
        self.sink.write(self.format.output());
        match (was_writable, self.sink.is_writable(), self.gaps.last_mut()) {
            (true, false, _) => self.gaps.push(next..EventId::NEVER),
            (false, true, Some(gap)) => gap.end = next,
            _ => {}
        }
        // A stall is reported when it is over, and its loss is known.
        if self.warns
            && !self.sink.is_stalled()
            && let Err(error) = self.check_for_new_trouble()
        {
            report::warn(format_args!("{error}"));
        }
    }

    /// Whether every event so far is in the file.
    pub(super) fn check(&self) -> io::Result<()> {
        self.sink.check(self.lost)
    }

    /// Like `check`, but silent about trouble that it has given before.
    fn check_for_new_trouble(&mut self) -> io::Result<()> {
        match self.check() {
            Err(error) if error.to_string() != self.last_warning => {
                self.last_warning = error.to_string();
                Err(error)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.format.finish();
        self.warns = false;
        self.write(EventId::NEVER);
        self.check_for_new_trouble()
    }
}
