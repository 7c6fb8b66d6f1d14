//! The flags that choose which events are read, and the sink that applies them.

use std::collections::BTreeSet;
use std::time::Duration;

use annotate_trace::domain_filter::DomainFilter;
use annotate_trace::filter::MinDuration;
use annotate_trace::format::LeftOut;
use annotate_trace::forward_events;
use annotate_trace::list::grown_to;
use annotate_trace::model::{
    DomainId, EVENTS_LOST, EventSink, LabelInfo, RangeEnd, ThreadInfo, TraceEvent,
};
use annotate_trace::quantity::parse_duration;
use annotate_trace::summary::readable;
use anyhow::{Error, Result, ensure};

use super::filters::Filters;
use super::process::{Extent, Process, TraceSink};
use super::samples::is_sample;
use super::window::{Window, WindowFilter};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What is read")]
pub(crate) struct Selection {
    /// Only these domains: NAME, PREFIX*, -NAME or -PREFIX*, with commas
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = DomainFilter::parse)]
    domains: Option<DomainFilter>,
    /// Only ranges that begin this long after the first event, or later
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) from: Option<Duration>,
    /// Stop this long after the first event
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) to: Option<Duration>,
    /// Leave out shorter ranges, such as 10us
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) min_duration: Option<Duration>,
    /// They come before the rest, so that a range has the fields of an ancestor that those leave out.
    #[command(flatten)]
    pub(super) filters: Filters,
}

impl Selection {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.to.is_none() || self.from <= self.to,
            "--from is later than --to"
        );
        self.filters.check()
    }

    /// The same, but each range is given its own or its nearest ancestor's value of `field`.
    pub(crate) fn inheriting(&self, field: Option<&str>) -> Self {
        let mut selection = self.clone();
        selection.filters.inherited = field.map(str::to_owned);
        selection
    }

    /// The same, but a range that is open as a window begins is kept, so that its samples stay under it.
    pub(crate) fn for_samples(&self) -> Self {
        let mut selection = self.clone();
        selection.filters.keeps_open = true;
        selection
    }

    /// Whether the events must be read twice.
    pub(crate) fn has_filters(&self) -> bool {
        self.filters.is_any_on()
    }

    /// Whether a filter chooses among the ranges of a thread.
    pub(crate) fn hides_ranges(&self) -> bool {
        self.filters.hides_ranges()
    }

    pub(crate) fn keeps_thread_without_ranges(&self, name: &str, tid: u32) -> bool {
        let names = [name, &tid.to_string(), &format!("{name} {tid}")];
        !self.hides_ranges()
            && !self.filters.has_ranks()
            && self.filters.keeps_thread(names.into_iter())
    }

    /// For an error that says that something is not there.
    pub(crate) fn qualified(&self, error: Error) -> Error {
        match self.hides_ranges() {
            true => error.context("among what the filters keep"),
            false => error,
        }
    }

    /// The sentence for an answer that has no ranges.
    pub(crate) fn why_empty(&self) -> &'static str {
        if self.has_filters() || !self.keeps_all() {
            "The filters keep no range."
        } else {
            "No ranges were recorded."
        }
    }

    /// Whether it keeps only a part of a run's time.
    pub(crate) fn is_excerpt(&self) -> bool {
        self.has_window() || self.filters.has_steps()
    }

    /// Another profiler's `cat` may be a list with commas, and then goes by any of its names.
    pub(crate) fn keeps_domain(&self, name: &str) -> bool {
        let filter = self.domains.as_ref();
        filter.is_none_or(|filter| filter.decide_any(names_of(name)) != Some(false))
    }

    /// The notes on the parts of `--domains` that match none of those `used`.
    pub(super) fn complaints<'a>(&self, used: impl Iterator<Item = &'a String>) -> Vec<String> {
        let used = Vec::from_iter(BTreeSet::from_iter(used.flat_map(|it| names_of(it))));
        let filter = self.domains.as_ref();
        filter.map_or(Vec::new(), |it| it.complaints("--domains", &used))
    }

    /// The same with nothing but its domains.
    pub(super) fn of_domains(&self) -> Self {
        Self {
            domains: self.domains.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn has_domains(&self) -> bool {
        self.domains.is_some()
    }

    pub(crate) fn has_from(&self) -> bool {
        self.from.is_some()
    }

    pub(crate) fn has_to(&self) -> bool {
        self.to.is_some()
    }

    pub(crate) fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Whether it can be applied only to single ranges, and not to a summary.
    pub(super) fn needs_ranges(&self) -> bool {
        self.has_window() || self.min_duration.is_some() || self.filters.needs_ranges()
    }

    /// In nanoseconds: that of the ranges which a reader must give.
    pub(super) fn least_length(&self) -> u64 {
        self.min_duration
            .filter(|_| !self.has_filters())
            .map_or(0, nanos)
    }

    fn keeps_all(&self) -> bool {
        self.domains.is_none() && !self.has_window() && self.min_duration.is_none()
    }

    /// The first and the last time that is kept, in traces that begin at `start`.
    pub(crate) fn window(&self, start: u64) -> (u64, u64) {
        let after_start = |duration| start.saturating_add(nanos(duration));
        (
            self.from.map_or(0, after_start),
            self.to.map_or(u64::MAX, after_start),
        )
    }

    /// When the ranges that are unfinished were last seen open, in traces that last for `length`.
    pub(super) fn last_moment(&self, length: u64) -> String {
        let to = self.to.filter(|&to| nanos(to) < length);
        let end = if self.filters.has_steps() {
            "when those calls or the trace end"
        } else {
            "when the trace ends"
        };
        to.map_or(end.to_owned(), |to| format!("at {}", readable(to)))
    }

    /// The notes for a trace that is written from what it keeps.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let note = |what: String| what + LeftOut::LAST_WORDS;
        let notes = [
            self.has_filters().then(|| {
                note(format!(
                    "ranges that the filters {} did not keep",
                    self.filters.words()
                ))
            }),
            self.domains
                .as_ref()
                .map(|_| note("some domains".to_owned())),
            self.from
                .map(|from| note(format!("ranges that began in the first {} ns", nanos(from)))),
            self.to
                .map(|to| note(format!("events after the first {} ns", nanos(to)))),
            self.min_duration
                .map(|least| LeftOut::ShorterThan(nanos(least)).to_string()),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn names_of(domain: &str) -> impl Iterator<Item = &str> + Clone {
    domain.split(',').map(str::trim)
}

/// The parser gives no duration that is too long for this.
fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

/// Passes on what a recording would have held that had those domains, ran for that window, and had
/// that minimum duration. [`before`](Self::before) joins it to a sink.
pub(super) struct Selector<'a> {
    selection: &'a Selection,
    /// By domain: whether it is kept.
    domains: Vec<Option<bool>>,
    window: WindowFilter,
    min_duration: Option<MinDuration>,
}

impl<'a> Selector<'a> {
    /// `start` is the time of the first event of all sources.
    pub(super) fn new(selection: &'a Selection, start: u64) -> Self {
        let (from, to) = selection.window(start);
        let window = Window {
            from,
            to,
            keeps_open: selection.filters.keeps_open,
        };
        Self {
            selection,
            domains: Vec::new(),
            window: WindowFilter::new(window),
            min_duration: None,
        }
    }

    /// Has `read` give events for `sink`.
    pub(super) fn before<T>(
        &mut self,
        sink: &mut dyn TraceSink,
        read: impl FnOnce(&mut dyn TraceSink) -> T,
    ) -> T {
        match self.selection.keeps_all() {
            true => read(sink),
            false => read(&mut Selected { by: self, sink }),
        }
    }
}

struct Selected<'a, 'b> {
    by: &'b mut Selector<'a>,
    sink: &'b mut dyn TraceSink,
}

impl Selected<'_, '_> {
    fn keeps(&mut self, label: &LabelInfo) -> bool {
        *grown_to(&mut self.by.domains, label.domain.index())
            .get_or_insert_with(|| self.by.selection.keeps_domain(&label.domain_name))
    }

    fn send(&mut self, event: impl FnOnce(&mut dyn EventSink)) {
        let window = &mut self.by.window;
        match &mut self.by.min_duration {
            Some(filter) => event(&mut window.before(&mut filter.before(self.sink))),
            None => event(&mut window.before(self.sink)),
        }
    }
}

impl TraceSink for Selected<'_, '_> {
    fn begin_process(&mut self, process: &Process) {
        let by = &mut *self.by;
        (by.domains, by.window) = (Vec::new(), WindowFilter::new(by.window.window));
        by.min_duration = by.selection.min_duration.map(nanos).map(MinDuration::new);
        let mut process = process.clone();
        process.stop.take_if(|stop| stop.time > by.window.window.to);
        self.sink.begin_process(&process);
    }

    fn end_process(&mut self, process: &Process, extent: &Extent) {
        if let Some(filter) = &mut self.by.min_duration {
            while !filter.release_old_ranges(u64::MAX, self.sink) {}
        }
        self.sink.end_process(process, extent);
    }
}

impl EventSink for Selected<'_, '_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.keeps(range.label) {
            self.send(|sink| sink.push(thread, range));
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        if self.by.domains.get(domain.index()) == Some(&Some(true)) {
            self.send(|sink| sink.pop(thread, domain, end));
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.keeps(range.label) {
            self.send(|sink| sink.start(thread, range));
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if self.keeps(start.label) {
            self.send(|sink| sink.end(start, end));
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if self.keeps(mark.label) || mark.name() == EVENTS_LOST || is_sample(mark.label) {
            self.send(|sink| sink.mark(thread, mark));
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if self.keeps(sample.label) {
            self.send(|sink| sink.counter(thread, sample));
        }
    }

    forward_events!(rename_thread, forget_thread => |this, pass| this.send(pass));
}
