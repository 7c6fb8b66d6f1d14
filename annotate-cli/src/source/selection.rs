//! The flags that choose which events are read, and the sink that applies them.

use std::time::Duration;

use annotate_trace::domain_filter::DomainFilter;
use annotate_trace::filter::MinDuration;
use annotate_trace::format::LeftOut;
use annotate_trace::list::{grown_to, remove_newest};
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent,
};
use annotate_trace::quantity::parse_duration;
use annotate_trace::summary::readable;
use anyhow::{Result, ensure};

use super::process::{Extent, Process, TraceSink};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What is read")]
pub(crate) struct Selection {
    /// Only these domains: NAME, PREFIX*, -NAME or -PREFIX*, with commas
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = DomainFilter::parse)]
    pub(super) domains: Option<DomainFilter>,
    /// Only ranges that begin this long after the first event, or later
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) from: Option<Duration>,
    /// Stop this long after the first event
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) to: Option<Duration>,
    /// Leave out shorter ranges, such as 10us
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) min_duration: Option<Duration>,
}

impl Selection {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.to.is_none() || self.from <= self.to,
            "--from is later than --to"
        );
        Ok(())
    }

    pub(crate) fn keeps_domain(&self, name: &str) -> bool {
        self.domains
            .as_ref()
            .is_none_or(|filter| filter.decide(name) != Some(false))
    }

    pub(crate) fn has_domains(&self) -> bool {
        self.domains.is_some()
    }

    pub(crate) fn has_from(&self) -> bool {
        self.from.is_some()
    }

    pub(super) fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Whether it can be applied only to single ranges, and not to a summary.
    pub(super) fn needs_ranges(&self) -> bool {
        self.has_window() || self.min_duration.is_some()
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.domains.is_none() && !self.needs_ranges()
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
        to.map_or("when the trace ends".to_owned(), |to| {
            format!("at {}", readable(to))
        })
    }

    /// The notes for a trace that is written from what it keeps.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let note = |what: String| what + LeftOut::LAST_WORDS;
        let notes = [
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

/// The parser gives no duration that is too long for this.
fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

/// Passes on what a recording would have held that had those domains, ran for that window, and had
/// that minimum duration.
pub(super) struct Selected<'a> {
    selection: &'a Selection,
    from: u64,
    to: u64,
    /// By domain: whether it is kept.
    domains: Vec<Option<bool>>,
    /// By thread: its open ranges that are kept.
    kept: Vec<Vec<EventId>>,
    min_duration: Option<MinDuration>,
    sink: &'a mut dyn TraceSink,
}

impl<'a> Selected<'a> {
    /// `start` is the time of the first event of all sources.
    pub(super) fn new(selection: &'a Selection, start: u64, sink: &'a mut dyn TraceSink) -> Self {
        let (from, to) = selection.window(start);
        Self {
            selection,
            from,
            to,
            domains: Vec::new(),
            kept: Vec::new(),
            min_duration: None,
            sink,
        }
    }

    fn keeps(&mut self, event: &TraceEvent<'_>) -> bool {
        let is_kept = grown_to(&mut self.domains, event.label.domain.index())
            .get_or_insert_with(|| self.selection.keeps_domain(&event.label.domain_name));
        *is_kept && (self.from..=self.to).contains(&event.time)
    }

    fn send(&mut self, event: impl FnOnce(&mut dyn EventSink)) {
        match &mut self.min_duration {
            Some(filter) => event(&mut filter.before(self.sink)),
            None => event(self.sink),
        }
    }

    /// A range that outlasts the window is unfinished at its end.
    fn send_end(
        &mut self,
        end: RangeEnd<'_>,
        event: impl FnOnce(&mut dyn EventSink, RangeEnd<'_>),
    ) {
        if end.time <= self.to {
            return self.send(|sink| event(sink, end));
        }
        // Its late fields may have come after the window.
        let details = end.details.map(|details| Details {
            range_id: details.range_id,
            ..Details::default()
        });
        let end = RangeEnd {
            begun_by: end.begun_by,
            time: self.to,
            is_unfinished: true,
            details: details.as_ref().and_then(Details::get),
        };
        self.send(|sink| event(sink, end));
    }
}

impl TraceSink for Selected<'_> {
    fn begin_process(&mut self, process: &Process) {
        (self.domains, self.kept) = (Vec::new(), Vec::new());
        self.min_duration = self.selection.min_duration.map(nanos).map(MinDuration::new);
        self.sink.begin_process(process);
    }

    fn end_process(&mut self, process: &Process, extent: &Extent) {
        if let Some(filter) = &mut self.min_duration {
            while !filter.release_old_ranges(u64::MAX, self.sink) {}
        }
        self.sink.end_process(process, extent);
    }
}

impl EventSink for Selected<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.keeps(range) {
            grown_to(&mut self.kept, thread.index).push(range.id);
            self.send(|sink| sink.push(thread, range));
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let kept = grown_to(&mut self.kept, thread.index);
        if kept.last() >= Some(&end.begun_by)
            && remove_newest(kept, |&id| id == end.begun_by).is_some()
        {
            self.send_end(end, |sink, end| sink.pop(thread, domain, end));
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.keeps(range) {
            self.send(|sink| sink.start(thread, range));
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if self.keeps(start) {
            self.send_end(end, |sink, end| sink.end(start, end));
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if self.keeps(mark) {
            self.send(|sink| sink.mark(thread, mark));
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if self.keeps(sample) {
            self.send(|sink| sink.counter(thread, sample));
        }
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.send(|sink| sink.rename_thread(thread));
    }
}
