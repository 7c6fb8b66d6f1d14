//! From events to whole ranges.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use annotate_trace::device::{DEVICE_SUFFIX, lane_title};
use annotate_trace::list::{grown_to, reset};
use annotate_trace::model::{
    Details, DomainId, EVENTS_LOST, EventId, EventSink, FieldValue, Fields, Number, RangeEnd,
    RangeId, SourceLocation, ThreadInfo, TraceEvent,
};
use annotate_trace::summary::{Length, POLL_SUFFIX, Totals};
use annotate_trace::usage::{SelfTime, Usage};
use foldhash::{HashMap, HashSet};

use crate::names::plain_name;
use crate::source::{Extent, Process, Sample, TraceSink, as_float, parse_number, thread_label};

/// A name, and where it comes from. A future and its polls share one.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Site {
    pub(crate) domain: String,
    pub(crate) name: String,
    /// Empty if it has none.
    pub(crate) source: SourceLocation<String>,
    /// Whether its ranges are a device's spans. Then its name ends with [`DEVICE_SUFFIX`].
    pub(crate) is_device: bool,
    /// Whether the name is in the source, which bounds how many such there are.
    pub(crate) is_static: bool,
    /// The same site with its [plain name](plain_name), if that differs.
    pub(crate) plain: Option<Arc<Site>>,
}

impl Site {
    /// `totals` with its name and place.
    pub(crate) fn describe(&self, totals: Totals) -> Totals {
        Totals {
            domain: self.domain.clone(),
            name: self.name.clone(),
            module: self.source.module.clone(),
            file: self.source.file.clone(),
            line: self.source.line,
            ..totals
        }
    }

    /// Files may differ in whether they know a name to be static.
    fn identity(&self) -> (&str, &str, &SourceLocation<String>, bool) {
        (&self.domain, &self.name, &self.source, self.is_device)
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for Site {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// The time between two moments.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stretch {
    pub(crate) from: u64,
    pub(crate) to: u64,
}

impl Stretch {
    pub(crate) fn length(self) -> u64 {
        self.to.saturating_sub(self.from)
    }

    pub(crate) fn overlap(self, other: Self) -> u64 {
        self.to
            .min(other.to)
            .saturating_sub(self.from.max(other.from))
    }
}

/// A range, with all its parts if it was split.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    /// It tells the range from all others of its process, in every read of the file.
    pub(crate) begun_by: EventId,
    pub(crate) site: Arc<Site>,
    pub(crate) is_poll: bool,
    /// `None` for a start/end range.
    pub(crate) thread: Option<Arc<ThreadInfo>>,
    /// For a device's span, the name of its track.
    pub(crate) track: Option<Box<str>>,
    /// How many ranges were open on its thread as it began.
    pub(crate) depth: usize,
    pub(crate) start: u64,
    pub(crate) payload: Option<Number>,
    /// As in [`Details::parent`].
    pub(crate) parent: Option<RangeId>,
    /// This and the rest are complete only once it has ended.
    pub(crate) id: RangeId,
    pub(crate) fields: Fields,
    pub(crate) length: Length,
    pub(crate) self_time: SelfTime,
    /// The longest stretch of its self time.
    pub(crate) longest_alone: Stretch,
    pub(crate) usage: Usage,
    /// The time for which it was the newest on its thread, as far as is known, while events were lost.
    pub(crate) lost_time: u64,
    /// Whether it is unfinished, and nothing shows that time went on after its own last event. A hang
    /// that ended in a kill looks so.
    pub(crate) is_unbounded: bool,
    pub(crate) is_split: bool,
}

impl Range {
    pub(crate) fn end(&self) -> u64 {
        self.start.saturating_add(self.length.nanos)
    }

    pub(crate) fn stretch(&self) -> Stretch {
        Stretch {
            from: self.start,
            to: self.end(),
        }
    }

    /// With its payload.
    pub(crate) fn all_fields(&self) -> impl Iterator<Item = (&str, FieldValue<'_>)> {
        let payload = self.payload.map(|it| ("payload", FieldValue::Number(it)));
        payload.into_iter().chain(self.fields.iter())
    }

    /// One of those, if it is a finite number or spells one.
    pub(crate) fn number(&self, field: &str) -> Option<f64> {
        let payload = self.payload.filter(|_| field == "payload");
        let value = payload.map(FieldValue::Number);
        let number = match value.or_else(|| self.fields.get(field))? {
            FieldValue::Number(number) => number,
            FieldValue::Text(text) => parse_number(text).ok()?,
            FieldValue::Bool(_) => return None,
        };
        Some(as_float(number)).filter(|it| it.is_finite())
    }

    pub(crate) fn cpu(&self) -> Option<u64> {
        self.usage.cpu(self.length.nanos)
    }

    pub(crate) fn self_cpu(&self) -> Option<u64> {
        self.self_time.cpu(&self.usage)
    }

    /// Its thread, or its device's lane.
    pub(crate) fn runs_on(&self) -> Option<String> {
        let thread = self.thread.as_deref().map(thread_label);
        thread.or_else(|| self.track.as_deref().map(lane_title))
    }

    /// Its name in the summary.
    pub(crate) fn row_name(&self) -> String {
        [
            &*self.site.name,
            if self.is_poll { POLL_SUFFIX } else { "" },
        ]
        .concat()
    }
}

/// Takes in ranges, through [`Ranges`].
pub(crate) trait RangeSink {
    /// What it keeps for a range while that is open.
    type State: Default;

    /// `around` belongs to the newest range that is open on the same thread.
    fn begin(&mut self, _range: &Range, _around: Option<&Self::State>) -> Self::State {
        Self::State::default()
    }

    fn end(&mut self, range: Range, state: Self::State);

    fn mark(&mut self, _thread: &ThreadInfo, _time: u64) {}

    fn counter(&mut self, _sample: &TraceEvent<'_>) {}

    /// One of a thread's stack. `around` is as for [`begin`](Self::begin).
    fn sample(&mut self, _sample: Sample, _around: Option<&Self::State>) {}

    /// Only pools tell when a thread has ended.
    fn end_thread(&mut self, _thread: &ThreadInfo) {}

    fn begin_process(&mut self, _process: &Process) {}

    fn end_process(&mut self) {}
}

struct OpenRange<State> {
    range: Range,
    state: State,
    /// The event that began its current part, and its time.
    part: (EventId, u64),
}

#[derive(Default)]
struct Thread<State> {
    info: Option<Arc<ThreadInfo>>,
    open: Vec<OpenRange<State>>,
    /// The time up to which self time has been given out.
    accounted_to: u64,
    /// When a range last began on it, or was seen to end.
    last_event: u64,
}

impl<State> Thread<State> {
    fn account_to(&mut self, time: u64) {
        if let Some(OpenRange { range, .. }) = self.open.last_mut() {
            let alone = Stretch {
                from: self.accounted_to,
                to: time,
            };
            range.self_time.nanos = range.self_time.nanos.saturating_add(alone.length());
            if alone.length() > range.longest_alone.length() {
                range.longest_alone = alone;
            }
        }
        self.accounted_to = time;
    }
}

/// Pairs events into ranges for `sink`.
pub(crate) struct Ranges<S: RangeSink> {
    pub(crate) sink: S,
    /// By label: its latest site on the host, and on a device.
    sites: Vec<[Option<Arc<Site>>; 2]>,
    threads: Vec<Thread<S::State>>,
    started: HashMap<EventId, OpenRange<S::State>>,
    /// By split id.
    between_parts: HashMap<u64, OpenRange<S::State>>,
    /// The parents of unbounded ranges, such as a future whose last poll hangs.
    unbounded_parents: HashSet<RangeId>,
}

impl<S: RangeSink> Ranges<S> {
    pub(crate) fn new(sink: S) -> Self {
        Self {
            sink,
            sites: Vec::new(),
            threads: Vec::new(),
            started: HashMap::default(),
            between_parts: HashMap::default(),
            unbounded_parents: HashSet::default(),
        }
    }

    fn site_of(&mut self, event: &TraceEvent<'_>, is_device: bool) -> Arc<Site> {
        let latest = &mut grown_to(&mut self.sites, event.label.id.index())[usize::from(is_device)];
        let suffix = if is_device { DEVICE_SUFFIX } else { "" };
        latest.take_if(|site| {
            event.label.name.is_none() && site.name.strip_suffix(suffix) != Some(event.dynamic_name)
        });
        Arc::clone(latest.get_or_insert_with(|| {
            let named = |name: &str| Site {
                domain: event.label.domain_name.clone(),
                name: [name, suffix].concat(),
                source: event.label.source.clone().unwrap_or_default(),
                is_device,
                is_static: event.label.name.is_some() && event.label.source.is_some(),
                plain: None,
            };
            let plain = Some(plain_name(event.name())).filter(|it| it != event.name());
            Arc::new(Site {
                plain: plain.map(|name| Arc::new(named(&name))),
                ..named(event.name())
            })
        }))
    }

    fn begin_part(
        &mut self,
        thread: Option<&ThreadInfo>,
        event: &TraceEvent<'_>,
    ) -> OpenRange<S::State> {
        let (details, part) = (
            event.details.unwrap_or(Details::NONE),
            (event.id, event.time),
        );
        if let Some(earlier) = details
            .split_id
            .and_then(|id| self.between_parts.remove(&id))
        {
            return OpenRange { part, ..earlier };
        }
        let track = details.device_track().filter(|_| thread.is_none());
        let site = self.site_of(event, track.is_some());
        let mut fields = Fields::new();
        match track {
            None => fields.clone_from(&details.fields),
            Some(_) => (details.fields.iter().skip(1)).for_each(|(name, it)| fields.push(name, it)),
        }
        let (thread, around) = match thread {
            None => (None, &[][..]),
            Some(info) => {
                let thread = grown_to(&mut self.threads, info.index);
                let info = thread.info.get_or_insert_with(|| Arc::new(info.clone()));
                (Some(Arc::clone(info)), &thread.open[..])
            }
        };
        let range = Range {
            begun_by: event.id,
            site,
            is_poll: event.label.is_poll && track.is_none(),
            thread,
            track: track.map(Box::from),
            depth: around.len(),
            start: event.time,
            payload: event.payload,
            parent: details.parent,
            id: details.range_id,
            fields,
            length: Length::default(),
            self_time: SelfTime::default(),
            longest_alone: Stretch::default(),
            usage: Usage::UNKNOWN,
            lost_time: 0,
            is_unbounded: false,
            is_split: false,
        };
        let state = self
            .sink
            .begin(&range, around.last().map(|open| &open.state));
        OpenRange { range, state, part }
    }

    fn end_part(&mut self, mut open: OpenRange<S::State>, end: RangeEnd<'_>) {
        let range = &mut open.range;
        range.length = Length {
            nanos: (range.length.nanos).saturating_add(end.time.saturating_sub(open.part.1)),
            is_bound: end.is_unfinished,
        };
        range.usage = end.usage.after(range.usage);
        if let Some(details) = end.details {
            range.id = details.range_id.get().unwrap_or(range.id);
            range.fields.update(&details.fields);
            if let Some(split_id) = details.split_id {
                range.is_split = true;
                self.between_parts.insert(split_id, open);
                return;
            }
        }
        if range.is_unbounded {
            self.unbounded_parents
                .extend(range.parent.and_then(RangeId::get));
        }
        self.sink.end(open.range, open.state);
    }
}

impl<S: RangeSink> TraceSink for Ranges<S> {
    fn begin_process(&mut self, process: &Process) {
        (self.sites, self.threads) = (Vec::new(), Vec::new());
        self.unbounded_parents.clear();
        self.sink.begin_process(process);
    }

    fn end_process(&mut self, _: &Process, _: &Extent) {
        // Their later parts went unheard.
        let mut split = Vec::from_iter(self.between_parts.drain().map(|(_, open)| open));
        split.sort_by_key(|open| open.range.begun_by);
        for mut open in split {
            (open.range.length.is_bound, open.range.usage) = (true, Usage::UNKNOWN);
            self.sink.end(open.range, open.state);
        }
        self.sink.end_process();
    }
}

impl<S: RangeSink> EventSink for Ranges<S> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let open = self.begin_part(Some(thread), range);
        let thread = grown_to(&mut self.threads, thread.index);
        thread.account_to(range.time);
        thread.last_event = range.time;
        thread.open.push(open);
    }

    fn pop(&mut self, info: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let thread = grown_to(&mut self.threads, info.index);
        thread.account_to(end.time);
        if !end.is_unfinished {
            thread.last_event = end.time;
        }
        if let Some(at) = thread
            .open
            .iter()
            .rposition(|open| open.part.0 == end.begun_by)
        {
            let (all, usage) = (&mut thread.open, &end.usage);
            let is_split = end.is_split() || all[at].range.is_split;
            SelfTime::note_end(all, |it| &mut it.range.self_time, at, usage, is_split);
            let mut open = all.remove(at);
            open.range.is_unbounded = end.is_unfinished && end.time <= thread.last_event;
            self.end_part(open, end);
        }
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let open = self.begin_part(None, range);
        self.started.insert(range.id, open);
    }

    fn end(&mut self, _: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if let Some(mut open) = self.started.remove(&end.begun_by) {
            open.range.is_unbounded = end.is_unfinished
                && (end.time <= open.range.start
                    || self.unbounded_parents.contains(&open.range.id));
            self.end_part(open, end);
        }
    }

    fn mark(&mut self, info: &ThreadInfo, mark: &TraceEvent<'_>) {
        let thread = grown_to(&mut self.threads, info.index);
        if let Some(sample) = Sample::of(mark) {
            return self
                .sink
                .sample(sample, thread.open.last().map(|it| &it.state));
        }
        self.sink.mark(info, mark.time);
        if mark.name() == EVENTS_LOST {
            let lost = mark.time.saturating_sub(thread.accounted_to);
            thread.accounted_to = mark.time;
            if let Some(newest) = thread.open.last_mut() {
                newest.range.lost_time = newest.range.lost_time.saturating_add(lost);
                newest.range.self_time.doubt();
            }
        }
    }

    fn counter(&mut self, _: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.sink.counter(sample);
    }

    fn rename_thread(&mut self, info: &ThreadInfo) {
        let (thread, info) = (
            grown_to(&mut self.threads, info.index),
            Arc::new(info.clone()),
        );
        for open in &mut thread.open {
            open.range.thread = Some(Arc::clone(&info));
        }
        thread.info = Some(info);
    }

    fn forget_thread(&mut self, info: &ThreadInfo) {
        reset(&mut self.threads, info.index);
        self.sink.end_thread(info);
    }
}
