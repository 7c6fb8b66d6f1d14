//! Plays the logs of all copies of the library in a process as the events of one.
//!
//! Each copy has its own labels, ids and idea of the time. Domains are matched by name, and threads
//! by the system's id. A start/end range with no parent in its own copy gets the range that another
//! had open on its thread.

use std::collections::BTreeMap;

use annotate_trace::format::LeftOut;
use annotate_trace::list::grown_to;
use annotate_trace::model::{Details, DomainId, LabelId, LabelInfo, RangeId};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::entry::{Entry, Kind};
use super::log::{Cursor, EventLog, Stream, Thread};
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, Found, ProcessEvents, ThreadId};
use crate::source::labels::{Origin, Role};
use crate::source::limits::DEPTH;

/// Each copy turns ticks into times by itself, and their results differ by less than this.
const CLOCK_ERROR_NANOS: u64 = 100_000;
/// A copy's number goes above this many bits of its ids.
const ID_BITS: u32 = 40;
/// The ids of the splits that are made here lie above the copies', and below those of thread lanes.
const FIRST_SPLIT_ID: u64 = 1 << 51;
/// Where the ids begin that parents get here if they have none. Ranges' ids are apart from splits'.
const FIRST_PARENT_ID: u64 = 1 << 51;

/// The part of a log that is read, by its process's monotonic clock.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) from: u64,
    /// A range that is open then is unfinished.
    pub(crate) to: u64,
    /// Whether a range that is open at `from` begins there. If not, it is left out.
    pub(crate) keeps_open: bool,
}

impl Window {
    pub(crate) const ALL: Self = Self {
        from: 0,
        to: u64::MAX,
        keeps_open: false,
    };

    fn read<'a>(&self, stream: &'a Stream) -> Result<Cursor<'a>> {
        Ok(match self.keeps_open {
            true => stream.read_from(self.from)?,
            false => stream.read(),
        })
    }

    /// Whether an event that begins then is read.
    fn keeps(&self, time: u64) -> bool {
        time <= self.to && (self.keeps_open || time >= self.from)
    }
}

pub(super) struct LibraryCopy<'a> {
    pub(super) log: &'a EventLog,
    /// The time of the ends that its open ranges got.
    pub(super) ended_at: u64,
    /// Other copies show that those were still open then.
    pub(super) process_ended_at: u64,
}

/// `wall_offset` is added to all times.
pub(super) fn play(
    copies: Vec<LibraryCopy<'_>>,
    window: Window,
    wall_offset: u64,
    events: &mut ProcessEvents,
    to: &mut Destination<'_>,
) -> Result<()> {
    let mut threads: IndexMap<_, Vec<(usize, &Thread)>> = IndexMap::new();
    for (number, copy) in copies.iter().enumerate() {
        for thread in copy.log.threads.values() {
            // Within one copy, threads that had the same id can be told apart.
            let serial = (copies.len() == 1).then_some(thread.info.serial);
            let parts = threads.entry((thread.info.tid, serial)).or_default();
            parts.push((number, thread));
        }
    }
    let mut player = Player {
        static_labels: vec![Vec::new(); copies.len()],
        copies: &copies,
        window,
        wall_offset,
        split_count: 0,
        parent_count: 0,
        parents: HashMap::default(),
        events,
        to,
    };
    for parts in threads.values() {
        player.play_thread(parts)?;
    }
    (0..copies.len()).try_for_each(|copy| player.play_started(copy))
}

struct Player<'a, 'b> {
    copies: &'a [LibraryCopy<'a>],
    window: Window,
    wall_offset: u64,
    /// By copy, and then by its own label: the process's label, if the name is static.
    static_labels: Vec<Vec<Option<LabelId>>>,
    split_count: u64,
    parent_count: u64,
    /// By track: the parents that start/end ranges have in other copies.
    parents: HashMap<u64, RangeId>,
    events: &'a mut ProcessEvents,
    to: &'a mut Destination<'b>,
}

/// The thread that is being played.
struct Lane {
    thread: ThreadId,
    /// Oldest first.
    open: Vec<Pushed>,
    /// The keys of the open ranges that are left out, for the limit on depth.
    too_deep: HashSet<(usize, u64)>,
    /// The time of its latest event, by the wall clock.
    now: u64,
}

struct Pushed {
    /// Its copy, and its number there.
    key: (usize, u64),
    domain: DomainId,
    label: LabelId,
    /// Kept only where another copy may split the range.
    dynamic_name: String,
    /// Its unfinished end, which waits for those of the newer ranges of its domain.
    waiting_end: Option<Box<Arguments>>,
    /// The tracks of other copies' start/end ranges that began directly inside it.
    children: Vec<u64>,
}

impl<'a> Player<'a, '_> {
    /// `parts` are what each copy has of the thread.
    fn play_thread(&mut self, parts: &[(usize, &Thread)]) -> Result<()> {
        let mut cursors = Vec::new();
        for &(copy, thread) in parts {
            let mut cursor = self.window.read(&thread.stream)?;
            if self.advance(copy, &mut cursor)? {
                cursors.push((copy, cursor));
            }
        }
        let mut names = parts.iter().map(|(_, thread)| &*thread.info.name);
        let name = names.rfind(|name| !name.is_empty()).unwrap_or_default();
        let mut lane = Lane {
            thread: self.events.add_thread(parts[0].1.info.tid, name)?,
            open: Vec::new(),
            too_deep: HashSet::default(),
            now: 0,
        };
        while !cursors.is_empty() {
            let earlier =
                |a: usize, b: usize| match is_before(&cursors[b].1.entry, &cursors[a].1.entry) {
                    true => b,
                    false => a,
                };
            let next = (1..cursors.len()).fold(0, earlier);
            let (copy, cursor) = &mut cursors[next];
            self.play_on_thread(&mut lane, *copy, &mut cursor.entry)?;
            if !self.advance(*copy, cursor)? {
                cursors.remove(next);
            }
        }
        while let Some((time, end)) = self.end_of_window()
            && let Some(range) = lane.open.pop()
        {
            let (thread, time) = (lane.thread, time.max(lane.now));
            self.events
                .pop(thread, Some(range.domain), time, &end, self.to)?;
        }
        Ok(())
    }

    fn play_on_thread(&mut self, lane: &mut Lane, copy: usize, entry: &mut Entry) -> Result<()> {
        let key = (copy, entry.stamp.event);
        if entry.kind == Kind::Orphan {
            if let Some(around) = lane.open.last_mut().filter(|open| open.key.0 != copy) {
                around.children.push(unique(copy, entry.stamp.event));
            }
            return Ok(());
        }
        if entry.kind == Kind::Pop {
            if !lane.too_deep.remove(&key)
                && let Some(at) = lane.open.iter().rposition(|open| open.key == key)
            {
                lane.now = lane.now.max(self.time_of_end(entry));
                self.adopt_children(&mut lane.open[at], &mut entry.arguments);
                self.pop(lane, at, &entry.arguments)?;
            }
            return Ok(());
        }
        if !self.window.keeps(entry.stamp.time) {
            return Ok(());
        }
        lane.now = lane.now.max(self.on_wall_clock(entry.stamp.time));
        let found = self.found(copy, entry, lane.now)?;
        match (entry.kind, entry.arguments.payload) {
            // A file that is so deep is refused. A recording cannot be made again.
            (Kind::Push, _) if lane.open.len() == DEPTH.most => {
                if lane.too_deep.is_empty() {
                    self.events.note(&format!(
                        "ranges deeper than {}{}",
                        DEPTH.most,
                        LeftOut::LAST_WORDS
                    ))?;
                }
                lane.too_deep.insert(key);
            }
            (Kind::Push, _) => lane.open.push(Pushed {
                key,
                domain: self.events.push(lane.thread, found, self.to)?,
                label: found.label,
                dynamic_name: match self.copies.len() {
                    1 => String::new(),
                    _ => found.name.to_owned(),
                },
                waiting_end: None,
                children: Vec::new(),
            }),
            (Kind::Mark, _) => self.events.mark(lane.thread, found, self.to)?,
            (_, Some(value)) => self
                .events
                .counter(found.label, found.time, value, self.to)?,
            (_, None) => {}
        }
        Ok(())
    }

    /// Makes the range its children's parent, by the id that its end has or now gets.
    #[inline]
    fn adopt_children(&mut self, range: &mut Pushed, end: &mut Arguments) {
        if range.children.is_empty() {
            return;
        }
        let id = &mut end.details.range_id;
        if *id == RangeId::NONE {
            *id = RangeId(FIRST_PARENT_ID + self.parent_count);
            self.parent_count += 1;
        }
        self.parents
            .extend(range.children.drain(..).map(|track| (track, *id)));
    }

    /// Ends the open range at `at`. Newer ranges of its domain are another copy's, and are split.
    fn pop(&mut self, lane: &mut Lane, at: usize, end: &Arguments) -> Result<()> {
        let (thread, domain, now) = (lane.thread, lane.open[at].domain, lane.now);
        let is_of_domain = |open: &&Pushed| open.domain == domain;
        let newer = lane.open[at + 1..].iter().filter(is_of_domain).count() as u64;
        if newer > 0 && end.is_unfinished {
            lane.open[at].waiting_end = Some(Box::new(end.clone()));
            return Ok(());
        }
        let split = |nth: u64| {
            let mut arguments = Arguments::default();
            arguments.details.split_id = Some(FIRST_SPLIT_ID + self.split_count + nth);
            arguments
        };
        for nth in (0..newer).rev() {
            self.events
                .pop(thread, Some(domain), now, &split(nth), self.to)?;
        }
        self.events.pop(thread, Some(domain), now, end, self.to)?;
        lane.open.remove(at);
        for (nth, range) in (0..).zip(lane.open[at..].iter().filter(is_of_domain)) {
            let part = Found {
                label: range.label,
                name: &range.dynamic_name,
                time: now,
                arguments: &split(nth),
            };
            self.events.push(thread, part, self.to)?;
        }
        self.split_count += newer;

        while self.copies.len() > 1
            && let Some(at) = lane.open.iter().rposition(|open| open.domain == domain)
            && let Some(end) = lane.open[at].waiting_end.take()
        {
            self.events.pop(thread, Some(domain), now, &end, self.to)?;
            lane.open.remove(at);
        }
        Ok(())
    }

    /// These come in no order of time. So one that began before the window is held back until it is
    /// known to reach into it.
    fn play_started(&mut self, copy: usize) -> Result<()> {
        let mut cursor = self.copies[copy].log.started.read();
        let (mut open, mut older) = (HashSet::default(), BTreeMap::new());
        while self.advance(copy, &mut cursor)? {
            let entry = &mut cursor.entry;
            let track = unique(copy, entry.stamp.event);
            let is_early = entry.stamp.time < self.window.from;
            if let Some(parent) = self.parents.remove(&track) {
                entry.arguments.details.parent = Some(parent);
            }
            match entry.kind {
                Kind::Start if !self.window.keeps(entry.stamp.time) => {}
                Kind::Start if is_early => drop(older.insert(track, entry.clone())),
                Kind::Start => _ = open.insert(self.start(copy, entry)?),
                _ => {
                    if let Some(start) = older.remove(&track).filter(|_| !is_early) {
                        open.insert(self.start(copy, &start)?);
                    }
                    if open.remove(&track) {
                        let time = self.time_of_end(entry);
                        self.events.end(track, time, &entry.arguments, self.to)?;
                    }
                }
            }
        }
        for start in older.values() {
            open.insert(self.start(copy, start)?);
        }
        if let Some((time, end)) = self.end_of_window() {
            let mut open = Vec::from_iter(open);
            open.sort_unstable();
            for track in open {
                self.events.end(track, time, &end, self.to)?;
            }
        }
        Ok(())
    }

    /// Returns the range's track.
    fn start(&mut self, copy: usize, entry: &Entry) -> Result<u64> {
        let track = unique(copy, entry.stamp.event);
        let found = self.found(copy, entry, self.on_wall_clock(entry.stamp.time))?;
        self.events.start(track, found, self.to)?;
        Ok(track)
    }

    /// Reads the next entry, and puts its ids and its time in the process's terms.
    #[inline]
    fn advance(&self, copy: usize, cursor: &mut Cursor<'_>) -> Result<bool> {
        let has_entry = cursor.advance()?;
        let Entry {
            stamp, arguments, ..
        } = &mut cursor.entry;
        if arguments.is_unfinished && stamp.time >= self.copies[copy].ended_at {
            stamp.time = stamp.time.max(self.copies[copy].process_ended_at);
        }
        if copy > 0 {
            let in_process = |id: RangeId| id.get().map_or(id, |id| RangeId(unique(copy, id.0)));
            let details = &mut arguments.details;
            details.range_id = in_process(details.range_id);
            details.parent = details.parent.map(in_process);
            details.split_id = details.split_id.map(|id| unique(copy, id));
        }
        Ok(has_entry)
    }

    #[inline]
    fn on_wall_clock(&self, time: u64) -> u64 {
        let time = time.max(self.window.from).min(self.window.to);
        time.saturating_add(self.wall_offset)
    }

    /// An end after the window becomes an unfinished one.
    #[inline]
    fn time_of_end(&self, end: &mut Entry) -> u64 {
        if end.stamp.time > self.window.to {
            end.arguments.is_unfinished = true;
            end.arguments.details = Details {
                range_id: end.arguments.details.range_id,
                ..Details::default()
            };
        }
        self.on_wall_clock(end.stamp.time)
    }

    /// For the ranges that have no end yet, in a log that is still being written.
    fn end_of_window(&self) -> Option<(u64, Arguments)> {
        let mut end = Arguments::default();
        end.is_unfinished = true;
        (self.window.to < u64::MAX).then(|| (self.on_wall_clock(self.window.to), end))
    }

    #[inline]
    fn found<'e>(&mut self, copy: usize, entry: &'e Entry, time: u64) -> Result<Found<'e>>
    where
        'a: 'e,
    {
        let own = self.copies[copy].log.labels.get(entry.label as usize);
        let own = own
            .and_then(Option::as_deref)
            .context("an event has no label")?;
        let name = own.name.as_deref().unwrap_or(&entry.dynamic_name);
        let label = match self.static_labels[copy].get(entry.label as usize) {
            Some(&Some(label)) => label,
            _ => self.look_up_label(copy, own, name, entry.kind)?,
        };
        Ok(Found {
            label,
            name,
            time,
            arguments: &entry.arguments,
        })
    }

    fn look_up_label(
        &mut self,
        copy: usize,
        own: &LabelInfo,
        name: &str,
        kind: Kind,
    ) -> Result<LabelId> {
        let labels = &mut self.events.labels;
        if kind == Kind::Counter {
            return labels.of_counter(&own.domain_name, name);
        }
        let origin = Origin {
            domain: labels.domain(&own.domain_name)?,
            name,
            category: own.category.as_deref(),
            site: (own.source.as_ref()).map(|source| (unique(copy, own.id.0.into()), source)),
            role: if own.is_poll { Role::Poll } else { Role::Other },
        };
        let label = labels.of_event(origin)?;
        if own.name.is_some() {
            *grown_to(&mut self.static_labels[copy], own.id.index()) = Some(label);
        }
        Ok(label)
    }
}

/// For entries of one thread, from two copies. Ticks are exact, but a suspend can restart them, and
/// an unfinished end has none of its own.
fn is_before(a: &Entry, b: &Entry) -> bool {
    let have_ticks = !a.arguments.is_unfinished && !b.arguments.is_unfinished;
    let (a_stamp, b_stamp) = (a.stamp, b.stamp);
    match have_ticks && a_stamp.time.abs_diff(b_stamp.time) < CLOCK_ERROR_NANOS {
        true => a_stamp.ticks < b_stamp.ticks,
        false => {
            (a_stamp.time, a.arguments.is_unfinished) < (b_stamp.time, b.arguments.is_unfinished)
        }
    }
}

/// A number of one copy, made unlike those of all others.
fn unique(copy: usize, number: u64) -> u64 {
    number ^ (copy as u64) << ID_BITS
}
