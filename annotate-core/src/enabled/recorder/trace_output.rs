//! One trace: its encoder, its file, and the events that it missed while the file was stalled.

use std::ops::Range;
use std::path::PathBuf;
use std::{io, mem};

use annotate_trace::encoder::Encoder;
use annotate_trace::format::{LeftOut, MAX_DEPTH};
use annotate_trace::forward_events;
use annotate_trace::list::grown_to;
use annotate_trace::model::{
    DomainId, EVENTS_LOST, EventId, EventSink, LabelInfo, RangeEnd, ThreadInfo, TraceEvent,
};
use annotate_trace::replay::Replay;

use super::file_sink::FileSink;
use super::{memory, watchdog};
use crate::enabled::sys::{os, report};

/// Large enough to make a write cheap, and small enough to stay in the processor's cache.
const WRITE_AT_BYTES: usize = 128 * 1024;

/// A trace with no maximum size gets a line when it is this large.
const LARGE_BYTES: u64 = 1 << 30;

pub(super) struct TraceOutput {
    encoder: Encoder,
    /// 0 for no limit.
    max_size: u64,
    pub(super) sink: FileSink,
    /// Whether pushes and pops go straight to the format: nothing filters them, or needs to note them.
    is_direct: bool,
    /// The events that came while the file was not writable. The last gap has no end
    /// while that lasts.
    gaps: Vec<Range<EventId>>,
    /// By thread: whether one of its pushes or pops is missing since the last that was written.
    unmarked_gaps: Vec<bool>,
    pub(super) gap_label: Option<LabelInfo>,
    has_events: bool,
    pub(super) lost: u64,
    stage: Stage,
    /// Whether it is `ANNOTATE_TRACE`'s, whose trouble goes to stderr as it happens. A program is
    /// told of its own at the end.
    is_environment: bool,
    last_warning: String,
    large_warning: report::Once,
}

#[derive(PartialEq)]
enum Stage {
    Growing,
    /// It has reached its maximum size. One more round brings the ends that came before that.
    Full,
    /// Its last byte is made. The file stays open, and so locked, until the session finishes.
    Complete,
}

impl TraceOutput {
    pub(super) fn new(
        encoder: Encoder,
        max_size: u64,
        sink: FileSink,
        is_environment: bool,
    ) -> Self {
        Self {
            encoder,
            max_size,
            sink,
            is_direct: false,
            gaps: Vec::new(),
            unmarked_gaps: Vec::new(),
            gap_label: None,
            has_events: false,
            lost: 0,
            stage: Stage::Growing,
            is_environment,
            last_warning: String::new(),
            large_warning: report::Once::new(),
        }
    }

    /// The encoder, for a beginning, a mark or a sample. `None` while the file is stalled.
    fn for_new_event(&mut self) -> Option<&mut Encoder> {
        if !self.sink.is_writable() {
            self.lost += u64::from(self.stage == Stage::Growing);
            return None;
        }
        self.has_events = true;
        self.is_direct = self.gaps.is_empty() && self.encoder.is_unfiltered();
        Some(&mut self.encoder)
    }

    /// Has `write` give the encoder an end. A range that is in the trace gets it, stalled or not.
    fn add_end(&mut self, end: RangeEnd<'_>, write: impl FnOnce(&mut Encoder)) {
        if !self.lacks_beginning(end) {
            write(&mut self.encoder);
        }
        // All open ranges end at once as a trace is completed, and there may be a million.
        if end.is_unfinished {
            self.write_if_due(EventId::NEVER);
        }
    }

    fn lacks_beginning(&self, end: RangeEnd<'_>) -> bool {
        self.gaps.iter().any(|gap| gap.contains(&end.begun_by))
    }

    /// Comes before a push or a pop, so that the time of lost ranges is not their caller's own.
    fn mark_gap(&mut self, thread: &ThreadInfo, time: u64, is_lost: bool) {
        let had_gap = mem::replace(grown_to(&mut self.unmarked_gaps, thread.index), is_lost);
        if let Some(label) = self.gap_label.as_ref().filter(|_| had_gap && !is_lost) {
            let mark = TraceEvent {
                id: EventId::NEVER,
                label,
                dynamic_name: EVENTS_LOST,
                payload: None,
                time,
                details: None,
                is_long: false,
            };
            self.encoder.mark(thread, &mark);
        }
    }

    #[cold]
    #[inline(never)]
    fn push_indirectly(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.mark_gap(thread, range.time, !self.sink.is_writable());
        if let Some(encoder) = self.for_new_event() {
            encoder.push(thread, range);
        }
    }

    #[cold]
    #[inline(never)]
    fn pop_indirectly(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        self.mark_gap(thread, end.time, self.lacks_beginning(end));
        self.add_end(end, |encoder| encoder.pop(thread, domain, end));
    }

    pub(super) fn is_complete(&self) -> bool {
        self.stage == Stage::Complete
    }

    pub(super) fn wants_events(&self) -> bool {
        !self.sink.has_failed() && !self.is_complete()
    }

    /// Has the next write make a sibling, even with no event.
    pub(super) fn expect_events(&mut self) {
        self.has_events = true;
    }

    /// The path of its file. A sibling is made now, to learn its name.
    pub(super) fn path(&mut self, next: EventId) -> PathBuf {
        self.expect_events();
        self.write(next);
        self.sink.path().to_owned()
    }

    /// Frees the encoder's tables, writes the events so far, and gives the trace up.
    pub(super) fn run_out_of_memory(&mut self) {
        if self.is_complete() {
            return;
        }
        self.encoder.close();
        self.send(EventId::NEVER, FileSink::write);
        self.sink.fail(memory::error());
        self.discard_if_failed();
    }

    /// To be called every few hundred events. `next` is the id of the next one.
    pub(super) fn write_if_due(&mut self, next: EventId) {
        if !self.wants_events() {
            return;
        }
        if self.sink.is_writable() && self.encoder.pending() >= WRITE_AT_BYTES {
            self.send(next, FileSink::begin_write);
        }
        // During a stall the ends of ranges gather without bound.
        if self.encoder.is_out_of_memory() || self.encoder.try_reserve(WRITE_AT_BYTES).is_err() {
            self.run_out_of_memory();
        }
    }

    /// Lets in the ranges that were open, and had the minimum duration, at `time`.
    pub(super) fn release_old_ranges(&mut self, time: u64, next: EventId) {
        while !self.encoder.release_old_ranges(time) {
            self.write_if_due(next);
            watchdog::note_progress();
        }
    }

    /// To be called when every buffer has been read once.
    pub(super) fn end_round(&mut self, replay: &Replay) {
        match self.stage {
            Stage::Growing if self.encoder.cut_at().is_some() => self.stage = Stage::Full,
            Stage::Full => {
                replay.end_open_ranges(os::monotonic_nanos(), self);
                self.complete();
            }
            _ => {}
        }
        self.write(replay.next_event());
    }

    /// Every range has had its end.
    fn complete(&mut self) {
        self.warn_of_deep_events();
        if self.encoder.cut_at().is_some() {
            let (path, size) = (self.sink.path().display(), self.max_size);
            report::warn(format_args!(
                "the trace {path} has reached its maximum size of {size} bytes, counting room for the ends of its open ranges, and ends here; a summary goes on"
            ));
        }
        if self.lost > 0 {
            self.encoder.note(LeftOut::DuringStall(self.lost));
        }
        self.encoder.finish();
        self.stage = Stage::Complete;
    }

    /// Writes what has gathered. `next` is the id of the next event.
    pub(super) fn write(&mut self, next: EventId) {
        self.write_quietly(next);
        // A stall is reported when it is over, and its loss is known.
        if self.is_environment
            && !self.sink.is_stalled()
            && let Err(error) = self.check_for_new_trouble()
        {
            report::warn(format_args!("{error}"));
        }
    }

    fn write_quietly(&mut self, next: EventId) {
        self.warn_of_deep_events();
        self.send(next, FileSink::write);
        if self.encoder.is_out_of_memory() {
            self.sink.fail(memory::error());
            self.discard_if_failed();
        }
        if self.max_size == 0 && self.encoder.size() >= LARGE_BYTES {
            let settings = match self.is_environment {
                true => "ANNOTATE_MIN_DURATION, ANNOTATE_MAX_SIZE",
                false => "the recording's min_duration, max_size",
            };
            self.large_warning.warn(format_args!(
                "the trace {} has passed 1 GiB: {settings} or a path that ends in .gz would keep it smaller",
                self.sink.path().display()
            ));
        }
    }

    fn warn_of_deep_events(&self) {
        static TOO_DEEP: report::Once = report::Once::new();
        if self.encoder.has_left_out_deep_events() {
            TOO_DEEP.warn(format_args!(
                "ranges and marks nested more than {MAX_DEPTH} deep are left out of the timeline, which Perfetto could not show; the summary counts every range"
            ));
        }
    }

    fn send(&mut self, next: EventId, write: fn(&mut FileSink, &mut Vec<u8>)) {
        // A process with no events leaves no file beside another's.
        if !self.has_events && !self.sink.is_open() {
            return;
        }
        let was_writable = self.sink.is_writable();
        self.encoder.take(|bytes| write(&mut self.sink, bytes));
        match (was_writable, self.sink.is_writable(), self.gaps.last_mut()) {
            (true, false, _) => self.gaps.push(next..EventId::NEVER),
            (false, true, Some(gap)) => gap.end = next,
            _ => {}
        }
        self.is_direct &= self.gaps.is_empty();
        self.discard_if_failed();
    }

    fn discard_if_failed(&mut self) {
        if self.sink.has_failed() {
            self.encoder.close();
            self.encoder.take(|bytes| *bytes = Vec::new());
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
        if !self.is_complete() {
            self.complete();
        }
        self.write_quietly(EventId::NEVER);
        let written = self.check_for_new_trouble();
        written.and(self.sink.close())
    }
}

impl EventSink for TraceOutput {
    #[inline(always)]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.is_direct {
            self.encoder.format().push(thread, range);
        } else {
            self.push_indirectly(thread, range);
        }
    }

    #[inline(always)]
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        if self.is_direct && !end.is_unfinished {
            self.encoder.format().pop(thread, domain, end);
        } else {
            self.pop_indirectly(thread, domain, end);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.add_end(end, |encoder| encoder.end(start, end));
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        if self.sink.is_writable() {
            self.encoder.rename_thread(thread);
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.encoder.forget_thread(thread);
    }

    forward_events!(start, mark, counter => |this, pass| this.for_new_event().map(|encoder| pass(encoder)));
}
