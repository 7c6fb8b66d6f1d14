//! One recording: the environment's, or a `Recording`. It has a trace, a summary, or both.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::forward_events;
use annotate_trace::model::{DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::replay::Replay;
use annotate_trace::summary::{MAX_ROWS, OTHER_NAMES, Summarizer, SummaryRow};

use super::file_sink::FileSink;
use super::memory;
use super::output_file::OutputFile;
use super::settings::{Settings, SummaryTarget};
use super::summary_output::SummaryOutput;
use super::trace_output::TraceOutput;
use super::watchdog::{self, NO_PROGRESS};
use super::write_through::Origin;
use crate::enabled::backend::records::process_info;
use crate::enabled::config::PathPattern;
use crate::enabled::sys::{os, report};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SessionId(u64);

impl SessionId {
    const ENVIRONMENT: Self = Self(0);
}

/// What a session records to: all that a forked child needs to start its own.
#[derive(Clone)]
pub(super) struct SessionSettings {
    pub(super) id: SessionId,
    pub(super) trace: Option<PathPattern>,
    trace_options: TraceOptions,
    summary: Option<SummaryTarget>,
    /// A forked child cannot work the title out: another thread may have held Rust's lock on the environment.
    process_title: String,
    /// When a `Recording` began, or 0. A device's span is reported late, and may be older.
    began: u64,
}

impl SessionSettings {
    /// Whether anything is written, rather than only returned to the program.
    pub(super) fn has_outputs(&self) -> bool {
        self.trace.is_some() || self.has_summary()
    }

    pub(super) fn has_summary(&self) -> bool {
        self.summary.is_some()
    }

    pub(super) fn has_summary_file(&self) -> bool {
        matches!(self.summary, Some(SummaryTarget::File(_)))
    }
}

pub(super) struct Session {
    settings: SessionSettings,
    /// The first event that it sees.
    pub(super) first: EventId,
    /// The latest span of a device that is older than the session. Its end comes next.
    older_span: EventId,
    trace: Option<TraceOutput>,
    summarizer: Option<Summarizer>,
    summary_output: Option<SummaryOutput>,
    /// Events that never reached the writer, while there is no trace to count them.
    lost: u64,
    /// Whether the summary was given up for want of memory.
    has_lost_summary: bool,
}

impl Session {
    /// An output that cannot be opened gets one line and is left out. `None` if none is left.
    ///
    /// A `worker` leaves the path to its parent, which may load the library later and would replace
    /// the file. One that was spawned may be a rank, and takes a path that could be its own.
    pub(super) fn from_environment(config: Settings, worker: Option<Origin>) -> Option<Self> {
        let is_forked = worker == Some(Origin::Forked);
        let claim = |what, pattern: &PathPattern, keep_if_from_before_exec| {
            if is_forked || worker.is_some() && pattern.is_literal() {
                let file = OutputFile::in_forked_child(what, pattern);
                file.warn_of_earlier_run();
                return Some(file);
            }
            let file = OutputFile::claim(what, pattern, keep_if_from_before_exec);
            file.inspect_err(|error| report::warn(format_args!("{error}")))
                .ok()
        };
        let trace_file = config
            .trace
            .as_ref()
            .and_then(|path| claim("trace", path, true));
        let (summary, summary_file) = match &config.summary {
            Some(SummaryTarget::File(path)) => {
                let file = claim("summary", path, false);
                (config.summary.clone().filter(|_| file.is_some()), file)
            }
            other => (other.clone(), None),
        };
        let settings = SessionSettings {
            id: SessionId::ENVIRONMENT,
            trace: config.trace.clone().filter(|_| trace_file.is_some()),
            trace_options: config.trace_options,
            summary,
            process_title: process_info::title(),
            began: 0,
        };
        settings.has_outputs().then(|| {
            report::log(format_args!("recorder: attached"));
            let mut session = Self::new(settings, trace_file, summary_file);
            if let Some(output) = session.summary_output.as_mut().filter(|_| !is_forked) {
                output.begin();
            }
            session
        })
    }

    pub(super) fn from_code(
        trace: Option<PathPattern>,
        trace_options: TraceOptions,
    ) -> io::Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let file = trace
            .as_ref()
            .map(|path| OutputFile::claim("trace", path, false));
        let settings = SessionSettings {
            id: SessionId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            trace,
            trace_options,
            summary: None,
            process_title: process_info::title(),
            began: os::monotonic_nanos(),
        };
        Ok(Self::new(settings, file.transpose()?, None))
    }

    /// It touches no file until it has something to write.
    pub(super) fn in_forked_child(settings: SessionSettings) -> Self {
        let trace_file = settings
            .trace
            .as_ref()
            .map(|path| OutputFile::in_forked_child("trace", path));
        let summary_file = match &settings.summary {
            Some(SummaryTarget::File(path)) => Some(OutputFile::in_forked_child("summary", path)),
            _ => None,
        };
        Self::new(settings, trace_file, summary_file)
    }

    fn new(
        settings: SessionSettings,
        trace_file: Option<OutputFile>,
        summary_file: Option<OutputFile>,
    ) -> Self {
        let is_environment = settings.id == SessionId::ENVIRONMENT;
        let trace = settings
            .trace
            .as_ref()
            .zip(trace_file)
            .map(|(pattern, file)| {
                let process = process_info::now(&settings.process_title);
                let encoder =
                    Encoder::new(&pattern.path_for_format(), &process, settings.trace_options);
                let sink = FileSink::new(file, format!("trace {}", pattern.path().display()));
                TraceOutput::new(
                    encoder,
                    settings.trace_options.max_size,
                    sink,
                    is_environment,
                )
            });
        Self {
            first: EventId(0),
            older_span: EventId::NEVER,
            trace,
            summarizer: (settings.summary.is_some() || !is_environment).then(Summarizer::default),
            summary_output: (settings.summary.as_ref())
                .map(|target| SummaryOutput::new(target, summary_file, &settings.process_title)),
            lost: 0,
            has_lost_summary: false,
            settings,
        }
    }

    pub(super) fn settings(&self) -> &SessionSettings {
        &self.settings
    }

    pub(super) fn trace(&mut self) -> Option<&mut TraceOutput> {
        self.trace.as_mut()
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        match &mut self.trace {
            Some(trace) if !trace.is_complete() => trace.lost += events,
            _ => self.lost += events,
        }
    }

    /// Whether it has an output that has neither finished nor failed.
    pub(super) fn wants_events(&self) -> bool {
        self.summarizer.is_some() || self.trace.as_ref().is_some_and(TraceOutput::wants_events)
    }

    /// Has the file thread write each file, if a blocked write would hold up another output, and
    /// returns whether it does. A `Recording`'s summary is no such output: it fails with its trace.
    pub(super) fn isolate_files(&mut self, has_other_sessions: bool) -> bool {
        let is_isolated =
            has_other_sessions || self.trace.is_some() && self.summary_output.is_some();
        if let Some(trace) = &mut self.trace {
            trace.sink.set_isolated(is_isolated);
        }
        if let Some(output) = &mut self.summary_output {
            output.set_isolated(is_isolated);
        }
        is_isolated && (self.trace.is_some() || self.replaces_summary())
    }

    /// Gives up both outputs, and frees what they hold.
    pub(super) fn run_out_of_memory(&mut self) {
        self.has_lost_summary |= self.summarizer.take().is_some();
        if let Some(trace) = &mut self.trace {
            trace.run_out_of_memory();
        }
    }

    /// Writes if enough has gathered. `next` is the id of the next event.
    pub(super) fn write_if_due(&mut self, next: EventId) {
        if let Some(trace) = &mut self.trace {
            trace.write_if_due(next);
        }
    }

    /// To be called when every buffer has been read once.
    pub(super) fn end_round(&mut self, replay: &Replay) {
        self.warn_of_merged_names();
        if let Some(trace) = &mut self.trace {
            trace.end_round(replay);
        }
        let output = self.summary_output.as_mut();
        if replay.next_event() > self.first && output.is_some_and(SummaryOutput::take_turn) {
            self.write_summary(replay, &mut SummaryOutput::begin_save);
        }
    }

    /// Has `write` give the summary's output, if there is one, the rows so far.
    pub(super) fn write_summary(
        &mut self,
        replay: &Replay,
        write: &mut dyn FnMut(&mut SummaryOutput, &[SummaryRow]),
    ) {
        if self.summary_output.is_some()
            && let Ok(rows) = self.rows_so_far(replay)
            && let Some(output) = &mut self.summary_output
        {
            write(output, &rows);
        }
    }

    pub(super) fn replaces_summary(&self) -> bool {
        (self.summary_output.as_ref()).is_some_and(SummaryOutput::is_replaced)
    }

    /// Has the next writes make the outputs, even if they bring no event.
    pub(super) fn expect_ranges(&mut self) {
        if let Some(trace) = &mut self.trace {
            trace.expect_events();
        }
        if let Some(output) = &mut self.summary_output {
            output.expect_ranges();
        }
    }

    /// The rows that finishing now would give.
    pub(super) fn rows_so_far(&self, replay: &Replay) -> io::Result<Vec<SummaryRow>> {
        let summarizer = (self.summarizer.as_ref())
            .filter(|it| memory::is_enough_to_copy_summary(it.bytes_to_finish()))
            .ok_or_else(no_memory_for_summary)?;
        let mut copy = Self {
            settings: self.settings.clone(),
            trace: None,
            summarizer: Some(summarizer.clone()),
            summary_output: None,
            ..*self
        };
        replay.end_open_ranges(os::monotonic_nanos(), &mut copy);
        copy.take_rows()
    }

    /// Whether every event so far was recorded.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.lost > 0 {
            let lost = self.lost;
            let message =
                format!("the recorder made {NO_PROGRESS}: the summary lacks {lost} events");
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        self.trace.as_ref().map_or(Ok(()), TraceOutput::check)
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<SummaryRow>> {
        self.trace.take().map_or(Ok(()), TraceOutput::finish)?;
        self.check()?;
        self.take_rows()
    }

    /// Completes the files, and says on stderr what went wrong.
    pub(super) fn finish_at_exit(&mut self, has_later_events: bool, table: &mut String) {
        self.first = EventId::NEVER;
        let trace = self.trace.take().map_or(Ok(()), TraceOutput::finish);
        let results = [
            trace,
            self.check(),
            self.finish_summary(has_later_events, table),
        ];
        for error in results.into_iter().filter_map(Result::err) {
            report::warn(format_args!("{error}"));
        }
    }

    fn finish_summary(&mut self, has_later_events: bool, table: &mut String) -> io::Result<()> {
        if let Some(mut output) = self.summary_output.take()
            && (has_later_events || !output.is_final())
        {
            output.write_final(&self.take_rows()?, table);
        }
        Ok(())
    }

    fn take_rows(&mut self) -> io::Result<Vec<SummaryRow>> {
        self.warn_of_merged_names();
        let summarizer = self.summarizer.take().unwrap_or_default();
        if self.has_lost_summary || !os::has_spare_memory(summarizer.bytes_to_finish()) {
            return Err(no_memory_for_summary());
        }
        Ok(summarizer.into_rows(watchdog::note_progress))
    }

    fn send(&mut self, event: &dyn Fn(&mut dyn EventSink)) {
        self.trace.iter_mut().for_each(|trace| event(trace));
        self.summarizer
            .iter_mut()
            .for_each(|summary| event(summary));
    }

    fn warn_of_merged_names(&self) {
        static FULL: report::Once = report::Once::new();
        if self
            .summarizer
            .as_ref()
            .is_some_and(Summarizer::has_merged_names)
        {
            FULL.warn(format_args!(
                "the summary has {MAX_ROWS} rows: further names share the row {OTHER_NAMES:?} of their domain"
            ));
        }
    }
}

fn no_memory_for_summary() -> io::Error {
    let error = memory::error();
    io::Error::new(error.kind(), format!("cannot make the summary: {error}"))
}

/// Passes on the ranges that began after the session did, to its trace and its summary.
impl EventSink for Session {
    #[inline(always)]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if range.id < self.first {
            return;
        }
        if let Some(trace) = &mut self.trace {
            trace.push(thread, range);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.push(thread, range);
        }
    }

    #[inline(always)]
    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        if end.begun_by < self.first {
            return;
        }
        if let Some(trace) = &mut self.trace {
            trace.pop(thread, domain, end);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.pop(thread, domain, end);
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if range.time < self.settings.began && range.device_track().is_some() {
            self.older_span = range.id;
            return;
        }
        self.send(&|sink| sink.start(thread, range));
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if end.begun_by >= self.first && end.begun_by != self.older_span {
            self.send(&|sink| sink.end(start, end));
        }
    }

    forward_events!(mark, counter, rename_thread, forget_thread => |this, pass| this.send(&pass));
}
