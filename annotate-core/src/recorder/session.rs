//! One recording: the environment's, or a `Recording`. It has a trace, a summary, or both.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use super::file::OutputFile;
use super::format::{self, Ending, Format, Moment, Summarizer, Thread};
use super::outlet::Outlet;
use super::pulse::NO_PROGRESS;
use super::trace::Trace;
use crate::config::{Config, PathPattern, SummaryTarget};
use crate::{Summary, SummaryRow, report};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SessionId(u64);

impl SessionId {
    const ENVIRONMENT: Self = Self(0);
}

/// What a session records to: all that a forked child needs to start its own.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) id: SessionId,
    pub(super) trace: Option<PathPattern>,
    summary: Option<SummaryTarget>,
    /// A child cannot work it out: another thread may have held Rust's lock on the environment.
    process_title: String,
}

pub(super) struct Session {
    plan: Plan,
    /// The number of the first event that it sees.
    first: u64,
    trace: Option<Trace>,
    summarizer: Option<Summarizer>,
    summary_file: Option<OutputFile>,
    /// Events that never reached the writer, while there is no trace to count them.
    lost: u64,
}

impl Session {
    /// An output that cannot be opened gets one line and is left out. `None` if none is left.
    pub(super) fn from_environment(config: &Config) -> Option<Self> {
        let claim = |what, pattern, keep_earlier_image| {
            let file = OutputFile::claim(what, pattern, keep_earlier_image);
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
        let plan = Plan {
            id: SessionId::ENVIRONMENT,
            trace: config.trace.clone().filter(|_| trace_file.is_some()),
            summary,
            process_title: format::process_title(),
        };
        (plan.trace.is_some() || plan.summary.is_some()).then(|| {
            report::log(format_args!("recorder: attached"));
            Self::new(plan, trace_file, summary_file)
        })
    }

    pub(super) fn from_code(trace: Option<PathPattern>) -> io::Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let file = trace
            .as_ref()
            .map(|path| OutputFile::claim("trace", path, false));
        let plan = Plan {
            id: SessionId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            trace,
            summary: None,
            process_title: format::process_title(),
        };
        Ok(Self::new(plan, file.transpose()?, None))
    }

    /// It touches no file until it has something to write.
    pub(super) fn in_forked_child(plan: Plan) -> Self {
        let trace_file = plan
            .trace
            .as_ref()
            .map(|path| OutputFile::in_forked_child("trace", path));
        let summary_file = match &plan.summary {
            Some(SummaryTarget::File(path)) => Some(OutputFile::in_forked_child("summary", path)),
            _ => None,
        };
        Self::new(plan, trace_file, summary_file)
    }

    fn new(plan: Plan, trace_file: Option<OutputFile>, summary_file: Option<OutputFile>) -> Self {
        let is_environment = plan.id == SessionId::ENVIRONMENT;
        let format = |path| format::for_path(path, &plan.process_title);
        let trace = plan.trace.as_ref().map(format).zip(trace_file);
        Self {
            first: 0,
            trace: trace.map(|(format, file)| Trace::new(format, file, is_environment)),
            summarizer: (plan.summary.is_some() || !is_environment).then(Summarizer::default),
            summary_file,
            lost: 0,
            plan,
        }
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(super) fn begin_at(&mut self, first: u64) {
        self.first = first;
    }

    #[inline(always)]
    fn format_for_new_event(&mut self) -> Option<&mut dyn Format> {
        self.trace.as_mut()?.for_new_event()
    }

    #[inline(always)]
    fn format_for(&mut self, ending: Ending) -> Option<&mut dyn Format> {
        self.trace.as_mut()?.for_end_of(ending.number)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, thread: &Thread, range: &Moment<'_>) {
        if range.number < self.first {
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
    pub(super) fn pop(&mut self, thread: &Thread, domain: u16, ending: Ending) {
        if ending.number < self.first {
            return;
        }
        if let Some(format) = self.format_for(ending) {
            format.pop(thread, domain, ending);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.pop(thread, domain, ending.time);
        }
    }

    pub(super) fn start(&mut self, range: &Moment<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.start(range);
        }
    }

    pub(super) fn end(&mut self, start: &Moment<'_>, ending: Ending) {
        if ending.number < self.first {
            return;
        }
        if let Some(format) = self.format_for(ending) {
            format.end(start, ending);
        }
        if let Some(summarizer) = &mut self.summarizer {
            summarizer.span(start, ending.time);
        }
    }

    pub(super) fn mark(&mut self, thread: &Thread, mark: &Moment<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.mark(thread, mark);
        }
    }

    pub(super) fn counter(&mut self, thread: &Thread, sample: &Moment<'_>) {
        if let Some(format) = self.format_for_new_event() {
            format.counter(thread, sample);
        }
    }

    pub(super) fn rename(&mut self, thread: &Thread) {
        if let Some(trace) = &mut self.trace {
            trace.rename(thread);
        }
    }

    pub(super) fn count_loss(&mut self, events: u64) {
        match &mut self.trace {
            Some(trace) => trace.count_loss(events),
            None => self.lost += events,
        }
    }

    /// Writes if enough has gathered. `next` is the number of the next event.
    pub(super) fn write_if_due(&mut self, next: u64) {
        if let Some(trace) = &mut self.trace
            && trace.is_due()
        {
            trace.write(next);
        }
    }

    pub(super) fn write(&mut self, next: u64) {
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
        self.trace.as_ref().map_or(Ok(()), Trace::check)
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<SummaryRow>> {
        self.trace.take().map_or(Ok(()), Trace::finish)?;
        self.check()?;
        Ok(self.summarizer.map(Summarizer::rows).unwrap_or_default())
    }

    /// Completes the files, and says on stderr what went wrong. A table for stderr goes to `table`.
    pub(super) fn finish_at_exit(&mut self, table: &mut String) {
        self.first = u64::MAX;
        let trace = self.trace.take().map_or(Ok(()), Trace::finish);
        let results = [trace, self.check(), self.write_summary(table)];
        for error in results.into_iter().filter_map(Result::err) {
            report::warn(format_args!("{error}"));
        }
    }

    fn write_summary(&mut self, table: &mut String) -> io::Result<()> {
        let Some(target) = &self.plan.summary else {
            return Ok(());
        };
        let rows = self
            .summarizer
            .take()
            .map(Summarizer::rows)
            .unwrap_or_default();
        let is_empty = rows.is_empty();
        let title = format::summary_title(&self.plan.process_title);
        let text = match target {
            SummaryTarget::File(path) if path.has_extension("csv") => format::csv(&rows),
            _ => format!("{title}\n{}\n", Summary { rows }),
        };
        match self.summary_file.take() {
            None => *table = text,
            Some(file) if is_empty && !file.is_open() => {}
            Some(file) => {
                let mut outlet = Outlet::new(file);
                outlet.write(&mut text.into_bytes());
                outlet.check(0)?;
            }
        }
        Ok(())
    }
}
