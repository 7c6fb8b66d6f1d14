//! One trace: a format, its outlet, and the events that it missed while the outlet was stalled.

use std::io;
use std::ops::Range;

use super::file::OutputFile;
use super::format::{Format, Thread};
use super::outlet::Outlet;
use crate::report;

/// Large enough to make a write cheap, and small enough to stay in the processor's cache.
const WRITE_AT_BYTES: usize = 128 * 1024;

pub(super) struct Trace {
    format: Box<dyn Format>,
    outlet: Outlet,
    /// The numbers of the events that came while the outlet was not flowing. The last gap has no end
    /// while that lasts.
    gaps: Vec<Range<u64>>,
    has_events: bool,
    lost: u64,
    /// Whether trouble goes to stderr as it happens. Otherwise the program is told at the end.
    warns: bool,
    last_warning: String,
}

impl Trace {
    pub(super) fn new(format: Box<dyn Format>, file: OutputFile, warns: bool) -> Self {
        Self {
            format,
            outlet: Outlet::new(file),
            gaps: Vec::new(),
            has_events: false,
            lost: 0,
            warns,
            last_warning: String::new(),
        }
    }

    #[inline(always)]
    pub(super) fn for_new_event(&mut self) -> Option<&mut dyn Format> {
        if !self.outlet.is_flowing() {
            self.lost += 1;
            return None;
        }
        self.has_events = true;
        Some(&mut *self.format)
    }

    /// A range that is in the trace gets its end, stalled or not.
    #[inline(always)]
    pub(super) fn for_end_of(&mut self, number: u64) -> Option<&mut dyn Format> {
        let was_missed = self.gaps.iter().any(|gap| gap.contains(&number));
        (!was_missed).then_some(&mut *self.format)
    }

    pub(super) fn rename(&mut self, thread: &Thread) {
        if self.outlet.is_flowing() {
            self.format.rename(thread);
        }
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        self.lost += events;
    }

    pub(super) fn is_due(&mut self) -> bool {
        self.outlet.is_flowing() && self.format.output().len() >= WRITE_AT_BYTES
    }

    /// Writes what has gathered. `next` is the number of the next event.
    pub(super) fn write(&mut self, next: u64) {
        // A process with no events leaves no file beside another's.
        if !self.has_events && !self.outlet.is_open() {
            return;
        }
        let was_flowing = self.outlet.is_flowing();
        self.outlet.write(self.format.output());
        match (was_flowing, self.outlet.is_flowing(), self.gaps.last_mut()) {
            (true, false, _) => self.gaps.push(next..u64::MAX),
            (false, true, Some(gap)) => gap.end = next,
            _ => {}
        }
        // A stall is reported when it is over, and its loss is known.
        if self.warns
            && !self.outlet.is_stalled()
            && let Err(error) = self.news()
        {
            report::warn(format_args!("{error}"));
        }
    }

    /// Whether every event so far is in the file.
    pub(super) fn check(&self) -> io::Result<()> {
        self.outlet.check(self.lost)
    }

    /// Like `check`, but silent about trouble that it has given before.
    fn news(&mut self) -> io::Result<()> {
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
        self.write(u64::MAX);
        self.news()
    }
}
