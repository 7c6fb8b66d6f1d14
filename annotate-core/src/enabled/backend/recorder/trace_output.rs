//! One trace: a format, its file, and the events that it missed while the file was stalled.

use std::ops::Range;
use std::{io, mem};

use annotate_trace::format::{Format, LeftOut, MAX_DEPTH};
use annotate_trace::model::{DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent};

use super::file_sink::FileSink;
use super::memory;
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
    pub(super) fn new(format: Box<dyn Format>, sink: FileSink, warns: bool) -> Self {
        Self {
            format,
            sink,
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

    pub(super) fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.format.forget_thread(thread);
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        self.lost += events;
    }

    pub(super) fn set_isolated(&mut self, is_isolated: bool) {
        self.sink.set_isolated(is_isolated);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.sink.has_failed()
    }

    /// Frees the format's tables, writes the events so far, and gives the trace up.
    pub(super) fn run_out_of_memory(&mut self) {
        let rest = mem::take(self.format.output());
        self.format = Box::new(Abandoned(rest));
        self.send(EventId::NEVER, FileSink::write);
        self.sink.fail(memory::error());
        self.format = Box::new(Abandoned(Vec::new()));
    }

    /// To be called every few hundred events. `next` is the id of the next one.
    pub(super) fn write_if_due(&mut self, next: EventId) {
        if self.has_failed() {
            return;
        }
        if self.sink.is_writable() && self.format.output().len() >= WRITE_AT_BYTES {
            self.send(next, FileSink::begin_write);
        }
        // During a stall the ends of ranges gather without bound.
        if self.format.is_out_of_memory()
            || self.format.output().try_reserve(WRITE_AT_BYTES).is_err()
        {
            self.run_out_of_memory();
        }
    }

    /// Writes what has gathered. `next` is the id of the next event.
    pub(super) fn write(&mut self, next: EventId) {
        static TOO_DEEP: report::Once = report::Once::new();
        if self.format.has_left_out_deep_events() {
            TOO_DEEP.warn(format_args!(
                "ranges and marks nested more than {MAX_DEPTH} deep are left out of the timeline, which Perfetto could not show; the summary counts every range"
            ));
        }
        if self.format.is_out_of_memory() {
            self.run_out_of_memory();
        }
        self.send(next, FileSink::write);
        // A stall is reported when it is over, and its loss is known.
        if self.warns
            && !self.sink.is_stalled()
            && let Err(error) = self.check_for_new_trouble()
        {
            report::warn(format_args!("{error}"));
        }
    }

    fn send(&mut self, next: EventId, write: fn(&mut FileSink, &mut Vec<u8>)) {
        // A process with no events leaves no file beside another's.
        if !self.has_events && !self.sink.is_open() {
            return;
        }
        let was_writable = self.sink.is_writable();
        write(&mut self.sink, self.format.output());
        match (was_writable, self.sink.is_writable(), self.gaps.last_mut()) {
            (true, false, _) => self.gaps.push(next..EventId::NEVER),
            (false, true, Some(gap)) => gap.end = next,
            _ => {}
        }
        if self.has_failed() {
            self.format = Box::new(Abandoned(Vec::new()));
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
        let written = self.check_for_new_trouble();
        written.and(self.sink.close())
    }
}

/// Takes the place of a failed trace's format, and keeps nothing of any event.
struct Abandoned(Vec<u8>);

impl Format for Abandoned {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }

    fn note(&mut self, _: LeftOut) {}
}

impl EventSink for Abandoned {
    fn push(&mut self, _: &ThreadInfo, _: &TraceEvent<'_>) {}

    fn pop(&mut self, _: &ThreadInfo, _: DomainId, _: RangeEnd<'_>) {}

    fn end(&mut self, _: &TraceEvent<'_>, _: RangeEnd<'_>) {}
}
