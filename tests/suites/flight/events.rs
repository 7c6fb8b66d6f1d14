//! Reads pools into lists of events, and holds the reader to the rules of `EventSink`.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use annotate_tests::PoolReader;
use annotate_trace::model::{
    DomainId, EventId, EventSink, FieldValue, Number, RangeEnd, RangeId, ThreadInfo, TraceEvent,
};
use annotate_trace::pool::{Outcome, PoolBytes};

/// A pool in a file, or in a process's memory.
pub(crate) struct PoolAt {
    pub(crate) file: File,
    pub(crate) start: u64,
}

impl PoolAt {
    pub(crate) fn file(path: &Path) -> Self {
        let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self { file, start: 0 }
    }

    /// Whether the file's process still has it.
    pub(crate) fn is_alive(&self) -> bool {
        !try_lock(&self.file, libc::LOCK_SH)
    }
}

pub(crate) fn try_lock(file: &File, kind: libc::c_int) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) == 0 }
}

impl PoolBytes for PoolAt {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(into, self.start + offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    PushPop,
    StartEnd,
    Mark,
    Sample,
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) tid: u64,
    pub(crate) thread: String,
    /// How many push/pop ranges were open around it, in all domains.
    pub(crate) depth: usize,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) is_unfinished: bool,
    pub(crate) has_lost_end: bool,
    pub(crate) payload: Option<u64>,
    pub(crate) id: Option<RangeId>,
    pub(crate) parent: Option<RangeId>,
    /// `name=value`
    pub(crate) fields: Vec<String>,
}

/// In the order in which they began.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) all: Vec<Event>,
    /// Each open range's place in `all`.
    open: HashMap<EventId, usize>,
    /// By index.
    threads: HashMap<usize, Lane>,
}

#[derive(Default)]
struct Lane {
    now: u64,
    stack: Vec<(DomainId, EventId)>,
}

impl Events {
    pub(crate) fn snapshot(pool: &(impl PoolBytes + ?Sized)) -> (Self, Outcome) {
        let mut events = Self::default();
        let outcome = PoolReader::open(pool).and_then(|it| it.snapshot(pool, None, &mut events));
        events.assert_all_ended();
        (events, outcome.unwrap())
    }

    pub(crate) fn in_file(path: &Path) -> Self {
        Self::snapshot(&PoolAt::file(path)).0
    }

    #[track_caller]
    pub(crate) fn assert_all_ended(&self) {
        let open = Vec::from_iter(self.open.values().map(|&at| &self.all[at]));
        assert!(open.is_empty(), "{open:?} got no end");
    }

    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &Event> {
        self.all.iter().filter(move |event| event.name == name)
    }

    #[track_caller]
    pub(crate) fn only(&self, name: &str) -> &Event {
        let found = Vec::from_iter(self.named(name));
        assert_eq!(found.len(), 1, "{name:?} among {:?}", self.counts());
        found[0]
    }

    pub(crate) fn counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for event in &self.all {
            *counts.entry(&*event.name).or_default() += 1;
        }
        counts
    }

    pub(crate) fn unfinished(&self) -> Vec<&str> {
        let unfinished = self.all.iter().filter(|event| event.is_unfinished);
        unfinished.map(|event| &*event.name).collect()
    }

    fn lane(&mut self, thread: &ThreadInfo, time: u64) -> &mut Lane {
        let lane = self.threads.entry(thread.index).or_default();
        assert!(time >= lane.now, "time goes back on {thread:?}");
        lane.now = time;
        lane
    }

    fn add(&mut self, kind: Kind, thread: &ThreadInfo, event: &TraceEvent<'_>) {
        assert_ne!(thread.serial, 0);
        if matches!(kind, Kind::PushPop | Kind::StartEnd) {
            assert_eq!(self.open.insert(event.id, self.all.len()), None);
        }
        self.all.push(Event {
            kind,
            name: event.name().to_owned(),
            tid: thread.tid,
            thread: thread.name.clone(),
            depth: self
                .threads
                .get(&thread.index)
                .map_or(0, |it| it.stack.len()),
            start: event.time,
            end: event.time,
            is_unfinished: false,
            has_lost_end: false,
            payload: event.payload.map(|number| match number {
                Number::Unsigned(value) => value,
                Number::Signed(value) => value.cast_unsigned(),
                Number::Float(value) => value as u64,
            }),
            id: event.details.and_then(|details| details.range_id.get()),
            parent: event.details.and_then(|details| details.parent),
            fields: Vec::from_iter(
                event
                    .details
                    .iter()
                    .flat_map(|it| it.fields.iter())
                    .map(spelled),
            ),
        });
    }

    fn close(&mut self, end: RangeEnd<'_>) {
        let range = &mut self.all[self.open.remove(&end.begun_by).expect("it is open")];
        assert!(end.time >= range.start, "{range:?} ends before it begins");
        (range.end, range.is_unfinished) = (end.time, end.is_unfinished);
        range.has_lost_end = end.is_lost;
        if let Some(details) = end.details {
            range.id = range.id.or(details.range_id.get());
            range.fields.extend(details.fields.iter().map(spelled));
        }
    }
}

fn spelled((name, value): (&str, FieldValue<'_>)) -> String {
    match value {
        FieldValue::Text(text) => format!("{name}={text}"),
        FieldValue::Number(Number::Unsigned(value)) => format!("{name}={value}"),
        FieldValue::Number(Number::Signed(value)) => format!("{name}={value}"),
        other => format!("{name}={other:?}"),
    }
}

impl EventSink for Events {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.add(Kind::PushPop, thread, range);
        let stack = &mut self.lane(thread, range.time).stack;
        stack.push((range.label.domain, range.id));
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let stack = &mut self.lane(thread, end.time).stack;
        let newest = stack.iter().rposition(|&(open, _)| open == domain);
        assert_eq!(stack.remove(newest.expect("one is open")).1, end.begun_by);
        self.close(end);
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.add(Kind::StartEnd, thread, range);
    }

    fn end(&mut self, _: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.close(end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.lane(thread, mark.time);
        self.add(Kind::Mark, thread, mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.add(Kind::Sample, thread, sample);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        let lane = self.threads.remove(&thread.index).unwrap_or_default();
        assert!(lane.stack.is_empty(), "{thread:?} has open ranges");
    }
}

/// Asserts that the payloads rise by one from each to the next, and returns their range.
#[track_caller]
pub(crate) fn consecutive<'a>(events: impl Iterator<Item = &'a Event>) -> std::ops::Range<u64> {
    let payloads = Vec::from_iter(events.map(|event| event.payload.unwrap()));
    let gap = payloads.windows(2).find(|pair| pair[1] != pair[0] + 1);
    assert_eq!(gap, None);
    payloads
        .first()
        .map_or(0..0, |&first| first..first + payloads.len() as u64)
}
