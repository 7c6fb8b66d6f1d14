//! One recording: the environment's, or a `Recording`. It has a trace, a summary, or both.

use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, process};

use annotate_trace::format::{self, Format};
use annotate_trace::model::{DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::summary::{self, MAX_ROWS, OTHER_NAMES, Summarizer, SummaryRow};
use annotate_trace::text::for_terminal;

use super::file_sink::FileSink;
use super::output_file::OutputFile;
use super::trace_output::TraceOutput;
use super::watchdog::{self, NO_PROGRESS};
use super::{memory, process_info};
use crate::enabled::config::{Config, PathPattern, SummaryTarget};
use crate::enabled::sys::{os, report};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SessionId(u64);

impl SessionId {
    const ENVIRONMENT: Self = Self(0);
}

/// What a session records to: all that a forked child needs to start its own.
#[derive(Clone)]
pub(super) struct SessionSettings {
    pub(super) id: SessionId,
    pub(super) trace: Option<PathPattern>,
    summary: Option<SummaryTarget>,
    /// A forked child cannot work the title out: another thread may have held Rust's lock on the environment.
    process_title: String,
}

pub(super) struct Session {
    settings: SessionSettings,
    /// The first event that it sees.
    first: EventId,
    trace: Option<TraceOutput>,
    summarizer: Option<Summarizer>,
    summary_file: Option<OutputFile>,
    /// Events that never reached the writer, while there is no trace to count them.
    lost: u64,
    /// Whether the summary was given up for want of memory.
    has_lost_summary: bool,
}

impl Session {
    /// An output that cannot be opened gets one line and is left out. `None` if none is left.
    pub(super) fn from_environment(config: &Config) -> Option<Self> {
        let claim = |what, pattern, keep_if_from_before_exec| {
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
            summary,
            process_title: process_info::title(),
        };
        (settings.trace.is_some() || settings.summary.is_some()).then(|| {
            report::log(format_args!("recorder: attached"));
            Self::new(settings, trace_file, summary_file)
        })
    }

    pub(super) fn from_code(trace: Option<PathPattern>) -> io::Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let file = trace
            .as_ref()
            .map(|path| OutputFile::claim("trace", path, false));
        let settings = SessionSettings {
            id: SessionId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            trace,
            summary: None,
            process_title: process_info::title(),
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
        let format = |pattern: &PathPattern| {
            format::for_path(
                &pattern.path_for_format(),
                &process_info::now(&settings.process_title),
                format::Lanes::Domain,
            )
        };
        let trace = settings
            .trace
            .as_ref()
            .zip(trace_file)
            .map(|(pattern, file)| {
                let sink = FileSink::new(file, format!("trace {}", pattern.path().display()));
                TraceOutput::new(format(pattern), sink, is_environment)
            });
        Self {
            first: EventId(0),
            trace,
            summarizer: (settings.summary.is_some() || !is_environment).then(Summarizer::default),
            summary_file,
            lost: 0,
            has_lost_summary: false,
            settings,
        }
    }

    pub(super) fn settings(&self) -> &SessionSettings {
        &self.settings
    }

    pub(super) fn begin_at(&mut self, first: EventId) {
        self.first = first;
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        match &mut self.trace {
            Some(trace) => trace.count_loss(events),
            None => self.lost += events,
        }
    }

    /// Whether it has an output that has neither finished nor failed.
    pub(super) fn wants_events(&self) -> bool {
        self.summarizer.is_some() || self.trace.as_ref().is_some_and(|trace| !trace.has_failed())
    }

    /// Has the file thread write the trace, if a blocked write would hold up another output, and
    /// returns whether it does. A `Recording`'s summary is no such output: it fails with its trace.
    pub(super) fn isolate_trace(&mut self, has_other_sessions: bool) -> bool {
        let Some(trace) = &mut self.trace else {
            return false;
        };
        let is_isolated = has_other_sessions || self.settings.summary.is_some();
        trace.set_isolated(is_isolated);
        is_isolated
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

    /// All open ranges end at once as a session finishes, and there may be a million.
    #[inline(always)]
    fn write_if_finishing(&mut self, end: RangeEnd<'_>) {
        if end.is_unfinished {
            self.write_if_due(EventId::NEVER);
        }
    }

    pub(super) fn write(&mut self, next: EventId) {
        self.warn_of_merged_names();
        if let Some(trace) = &mut self.trace {
            trace.write(next);
        }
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

    /// Completes the files, and says on stderr what went wrong. A table for stderr goes to `table`.
    pub(super) fn finish_at_exit(&mut self, table: &mut String) {
        self.first = EventId::NEVER;
        let trace = self.trace.take().map_or(Ok(()), TraceOutput::finish);
        let results = [trace, self.check(), self.write_summary(table)];
        for error in results.into_iter().filter_map(Result::err) {
            report::warn(format_args!("{error}"));
        }
    }

    fn take_rows(&mut self) -> io::Result<Vec<SummaryRow>> {
        self.warn_of_merged_names();
        let summarizer = self.summarizer.take().unwrap_or_default();
        if self.has_lost_summary || !os::has_spare_memory(summarizer.bytes_to_finish()) {
            let error = memory::error();
            return Err(io::Error::new(
                error.kind(),
                format!("cannot make the summary: {error}"),
            ));
        }
        Ok(summarizer.into_rows(watchdog::note_progress))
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

    fn write_summary(&mut self, table: &mut String) -> io::Result<()> {
        let Some(target) = self.settings.summary.clone() else {
            return Ok(());
        };
        let rows = self.take_rows()?;
        let text = match target {
            SummaryTarget::File(path) if path.is_csv() => summary::csv(&rows),
            _ => {
                let (title, pid) = (for_terminal(&self.settings.process_title), process::id());
                format!("Summary of {title}, pid {pid}\n{}\n", summary::table(&rows))
            }
        };
        match self.summary_file.take() {
            None => *table = text,
            Some(file) if rows.is_empty() && !file.is_open() => {}
            Some(file) => {
                let mut sink = FileSink::new(file, "summary".to_owned());
                sink.write(&mut text.into_bytes());
                sink.check(0)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn format_for_new_event(&mut self) -> Option<&mut dyn Format> {
        self.trace.as_mut()?.for_new_event()
    }

    #[inline(always)]
    fn format_for(&mut self, end: RangeEnd<'_>) -> Option<&mut dyn Format> {
        self.trace.as_mut()?.for_end_of(end.begun_by)
    }
}

/// Passes on the ranges that began after the session did, to its trace and its summary.
impl EventSink for Session {
    #[inline(always)]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if range.id < self.first {
            return;
        }
        if let Some(format) = self.format_for_new_event() {
            format.push(thread, range);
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
        if let Some(format) = self.format_for(end) {
            format.pop(thread, domain, end);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.pop(thread, domain, end);
        }
        self.write_if_finishing(end);
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.start(thread, range);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.start(thread, range);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if end.begun_by < self.first {
            return;
        }
        if let Some(format) = self.format_for(end) {
            format.end(start, end);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.end(start, end);
        }
        self.write_if_finishing(end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.mark(thread, mark);
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.counter(thread, sample);
        }
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        if let Some(trace) = &mut self.trace {
            trace.rename_thread(thread);
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        if let Some(trace) = &mut self.trace {
            trace.forget_thread(thread);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.forget_thread(thread);
        }
    }
}
