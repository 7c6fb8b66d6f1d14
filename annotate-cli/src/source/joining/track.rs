//! The events of a part, kept in the spool thread by thread.
//!
//! A file has its threads in any order, and a range's end long after its beginning. To nest the ranges
//! of several files takes one thread at a time, and each range's length as it begins.

use std::collections::VecDeque;
use std::{io, mem, slice};

use annotate_trace::list::{grown_to, remove_newest};
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, Fields, LabelId, LabelInfo, Number, RangeEnd, RangeId,
    ThreadInfo, TraceEvent,
};
use annotate_trace::usage::{Allocations, Outcome, Usage};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::source::pools::{Spool, Stored};

/// A track's events are stored once they take about this much memory.
const CHUNK_BYTES: usize = 64 << 10;
/// How many events a [`Cursor`] shows.
const LOOKAHEAD: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    pub(super) kind: Kind,
    /// Its own number, or for an end that of the beginning.
    pub(super) id: u64,
    pub(super) label: u32,
    pub(super) time: u64,
    is_long: bool,
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Kind {
    Push(Hindsight),
    Pop(Ending),
    Mark,
    Start,
    End { length: u64, ending: Ending },
    Sample,
}

/// What any end says besides its details.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ending {
    is_unfinished: bool,
    waited: Option<u64>,
    allocations: Option<(u64, u64)>,
    outcome: u8,
}

impl Ending {
    fn of(end: &RangeEnd<'_>) -> Self {
        Self {
            is_unfinished: end.is_unfinished,
            waited: end.usage.waited,
            allocations: end.usage.allocations.map(|it| (it.count, it.bytes)),
            outcome: end.usage.outcome as u8,
        }
    }

    /// For an unfinished range that is taken to last longer. Nothing shows that it then computed.
    fn lengthen(&mut self, nanos: u64) {
        self.waited = self.waited.map(|it| it.saturating_add(nanos));
    }
}

/// What the end of a push/pop range says of its beginning.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Hindsight {
    pub(super) length: u64,
    pub(super) is_unfinished: bool,
    pub(super) range_id: u64,
}

#[derive(Serialize, Deserialize)]
struct Extras {
    dynamic_name: String,
    payload: Option<Payload>,
    range_id: u64,
    parent: Option<u64>,
    split_id: Option<u64>,
    fields: Vec<u8>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Payload(#[serde(with = "StoredNumber")] Number);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Number")]
enum StoredNumber {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

impl Event {
    /// Whether it is the end of a piece of a split range, or the beginning of the next.
    pub(super) fn is_split(&self) -> bool {
        (self.extras.as_ref()).is_some_and(|it| it.split_id.is_some())
    }

    pub(super) fn take_details(&mut self) -> Details {
        let details = self.extras.as_mut().map(|it| Details {
            range_id: RangeId(it.range_id),
            parent: it.parent.map(RangeId),
            split_id: it.split_id,
            fields: Fields::from_bytes(mem::take(&mut it.fields)),
            drawing: None,
        });
        details.unwrap_or_default()
    }

    pub(super) fn as_beginning<'a>(
        &'a self,
        tracks: &'a Tracks,
        details: &'a Details,
    ) -> TraceEvent<'a> {
        let own_name = self.extras.as_ref().map_or("", |it| &it.dynamic_name);
        TraceEvent {
            id: EventId(self.id),
            label: tracks.label(self.label),
            dynamic_name: tracks
                .first_names
                .get(&self.label)
                .map_or(own_name, |it| it),
            payload: self.extras.as_ref().and_then(|it| Some(it.payload?.0)),
            time: self.time,
            details: details.get(),
            is_long: self.is_long,
        }
    }

    pub(super) fn as_end<'a>(&self, ending: Ending, details: &'a Details) -> RangeEnd<'a> {
        RangeEnd {
            is_unfinished: ending.is_unfinished,
            usage: Usage {
                waited: ending.waited,
                allocations: (ending.allocations)
                    .map(|(count, bytes)| Allocations { count, bytes }),
                outcome: Outcome::numbered(ending.outcome.into()),
            },
            details: details.get(),
            ..RangeEnd::at(EventId(self.id), self.time)
        }
    }

    fn bytes(&self) -> usize {
        let extras = self.extras.as_deref();
        size_of::<Self>()
            + extras.map_or(0, |it| {
                size_of::<Extras>() + it.dynamic_name.len() + it.fields.len()
            })
    }
}

impl Extras {
    fn of(name: &str, payload: Option<Number>, details: Option<&Details>) -> Option<Box<Self>> {
        let has_any = !name.is_empty() || payload.is_some() || details.is_some();
        let details = details.unwrap_or(Details::NONE);
        has_any.then(|| {
            Box::new(Self {
                dynamic_name: name.to_owned(),
                payload: payload.map(Payload),
                range_id: details.range_id.0,
                parent: details.parent.map(|it| it.0),
                split_id: details.split_id,
                fields: details.fields.bytes().to_vec(),
            })
        })
    }
}

/// The events of one thread, or those that are on none.
#[derive(Default)]
pub(super) struct Track {
    pub(super) thread: ThreadInfo,
    /// The time of its first event.
    pub(super) first: Option<u64>,
    pub(super) has_ended: bool,
    chunks: Vec<Stored>,
    /// By their beginnings: the hindsight on the ranges that were open when their chunk was stored.
    late_hindsight: HashMap<u64, Hindsight>,
}

/// All that a part holds.
#[derive(Default)]
pub(super) struct Tracks {
    /// By their ids.
    labels: Vec<Option<Box<LabelInfo>>>,
    /// By label: the name that [`agree_on_dynamic_names`] has taken from it.
    first_names: HashMap<u32, String>,
    pub(super) threads: Vec<Track>,
    /// Start/end ranges and samples.
    pub(super) others: Track,
}

impl Tracks {
    pub(super) fn label(&self, id: u32) -> &LabelInfo {
        let label = self.labels[LabelId(id).index()].as_deref();
        label.expect("the label is kept with its first event")
    }
}

/// A reader takes the first name of a site for a static one. Where that is another in each part, the
/// ranges of one name would have two rows.
pub(super) fn agree_on_dynamic_names(parts: &mut [Tracks]) {
    let site = |it: &LabelInfo| Some((it.domain_name.clone(), it.source.clone()?, it.is_poll));
    let labels = parts.iter().flat_map(|it| it.labels.iter().flatten());
    let dynamic = HashSet::from_iter(
        labels
            .filter(|it| it.name.is_none())
            .filter_map(|it| site(it)),
    );
    for part in parts {
        let mut ids = HashMap::default();
        for label in part.labels.iter_mut().flatten() {
            if let Some(site) = site(label).filter(|it| dynamic.contains(it)) {
                (part.first_names).extend(label.name.take().map(|name| (label.id.0, name)));
                label.id = *ids
                    .entry((site, label.category.clone()))
                    .or_insert(label.id);
            }
        }
    }
}

#[derive(Default)]
struct OpenTrack {
    track: Track,
    chunk: Vec<Event>,
    bytes: usize,
    /// For each open range: its current piece, and its first if it has been split.
    open: Vec<(Piece, Option<Piece>)>,
    /// By split id: the first piece.
    between_pieces: HashMap<u64, Piece>,
}

/// A range, or what it has between two splits. The [`Hindsight`] of the first is that of the whole range.
#[derive(Clone, Copy)]
struct Piece {
    id: u64,
    start: u64,
    range_id: u64,
}

impl OpenTrack {
    fn add(&mut self, event: Event, spool: &Spool) -> io::Result<()> {
        self.track.first.get_or_insert(event.time);
        self.bytes += event.bytes();
        self.chunk.push(event);
        match self.bytes < CHUNK_BYTES {
            true => Ok(()),
            false => self.store(spool),
        }
    }

    fn store(&mut self, spool: &Spool) -> io::Result<()> {
        // The time since the event before takes fewer bytes.
        let mut before = 0;
        for event in &mut self.chunk {
            event.time = event
                .time
                .wrapping_sub(mem::replace(&mut before, event.time));
        }
        let mut bytes = postcard::to_stdvec(&self.chunk).map_err(io::Error::other)?;
        bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        (self.track.chunks).push(spool.try_store(&Vec::from_iter(words))?);
        self.chunk.clear();
        self.bytes = 0;
        Ok(())
    }

    fn note_beginning(&mut self, range: &TraceEvent<'_>) {
        let split_id = range.details.and_then(|it| it.split_id);
        let first = split_id.and_then(|id| self.between_pieces.remove(&id));
        let piece = Piece {
            id: range.id.0,
            start: range.time,
            range_id: 0,
        };
        self.open.push((piece, first));
    }

    fn note_end(&mut self, end: &RangeEnd<'_>) {
        let is_its = |(piece, _): &(Piece, _)| piece.id == end.begun_by.0;
        let Some((mut piece, mut first)) = remove_newest(&mut self.open, is_its) else {
            return;
        };
        let details = end.details.unwrap_or(Details::NONE);
        for piece in [&mut piece].into_iter().chain(&mut first) {
            piece.range_id = details.range_id.get().map_or(piece.range_id, |it| it.0);
            let hindsight = Hindsight {
                length: end.time.saturating_sub(piece.start),
                is_unfinished: end.is_unfinished,
                range_id: piece.range_id,
            };
            match self
                .chunk
                .iter_mut()
                .rfind(|it| it.id == piece.id && matches!(it.kind, Kind::Push(_)))
            {
                Some(push) => push.kind = Kind::Push(hindsight),
                None => _ = self.track.late_hindsight.insert(piece.id, hindsight),
            }
        }
        (self.between_pieces).extend(details.split_id.map(|id| (id, first.unwrap_or(piece))));
    }

    fn finish(mut self, spool: &Spool) -> io::Result<Track> {
        if !self.chunk.is_empty() {
            self.store(spool)?;
        }
        Ok(self.track)
    }
}

/// Makes [`Tracks`] of the events of one part.
pub(super) struct TrackWriter<'a> {
    spool: &'a Spool,
    labels: Vec<Option<Box<LabelInfo>>>,
    /// By serial number.
    threads: IndexMap<u64, OpenTrack, foldhash::fast::RandomState>,
    others: OpenTrack,
    failure: Option<io::Error>,
}

impl<'a> TrackWriter<'a> {
    pub(super) fn new(spool: &'a Spool) -> Self {
        Self {
            spool,
            labels: Vec::new(),
            threads: IndexMap::default(),
            others: OpenTrack::default(),
            failure: None,
        }
    }

    pub(super) fn finish(self) -> io::Result<Tracks> {
        self.failure.map_or(Ok(()), Err)?;
        let threads = self.threads.into_values().map(|it| it.finish(self.spool));
        Ok(Tracks {
            labels: self.labels,
            first_names: HashMap::default(),
            threads: threads.collect::<io::Result<_>>()?,
            others: self.others.finish(self.spool)?,
        })
    }

    fn track(&mut self, thread: &ThreadInfo) -> &mut OpenTrack {
        self.threads.entry(thread.serial).or_insert_with(|| {
            let mut open = OpenTrack::default();
            open.track.thread = thread.clone();
            open
        })
    }

    fn add(&mut self, thread: Option<&ThreadInfo>, event: Event) {
        if self.failure.is_none() {
            let spool = self.spool;
            let track = match thread {
                Some(thread) => self.track(thread),
                None => &mut self.others,
            };
            self.failure = track.add(event, spool).err();
        }
    }

    fn begin(&mut self, thread: Option<&ThreadInfo>, kind: Kind, event: &TraceEvent<'_>) {
        grown_to(&mut self.labels, event.label.id.index())
            .get_or_insert_with(|| Box::new(event.label.clone()));
        let event = Event {
            kind,
            id: event.id.0,
            label: event.label.id.0,
            time: event.time,
            is_long: event.is_long,
            extras: Extras::of(event.dynamic_name, event.payload, event.details),
        };
        self.add(thread, event);
    }
}

impl EventSink for TrackWriter<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.track(thread).note_beginning(range);
        self.begin(Some(thread), Kind::Push(Hindsight::default()), range);
    }

    fn pop(&mut self, thread: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        self.track(thread).note_end(&end);
        let event = Event {
            kind: Kind::Pop(Ending::of(&end)),
            id: end.begun_by.0,
            label: 0,
            time: end.time,
            is_long: false,
            extras: Extras::of("", None, end.details),
        };
        self.add(Some(thread), event);
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        self.begin(None, Kind::Start, range);
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let kind = Kind::End {
            length: end.time.saturating_sub(start.time),
            ending: Ending::of(&end),
        };
        let event = TraceEvent {
            time: end.time,
            details: end.details,
            ..*start
        };
        self.begin(None, kind, &event);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.begin(Some(thread), Kind::Mark, mark);
    }

    fn counter(&mut self, _: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.begin(None, Kind::Sample, sample);
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.track(thread)
            .track
            .thread
            .name
            .clone_from(&thread.name);
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.track(thread).track.has_ended = true;
    }
}

/// What puts a part's times among those of its process.
#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    /// It is added to all times.
    pub(super) shift: i64,
    /// If the part was cut short: when, and up to when its open ranges count. Both are shifted.
    pub(super) cut: Option<(u64, u64)>,
}

impl Timing {
    pub(super) fn shifted(self, time: u64) -> u64 {
        time.saturating_add_signed(self.shift).min(i64::MAX as u64)
    }

    fn apply(self, event: &mut Event) {
        event.time = self.shifted(event.time);
        let Some((cut, end)) = self.cut else { return };
        match &mut event.kind {
            Kind::Push(it) if it.is_unfinished && event.time + it.length == cut => {
                it.length += end - cut;
            }
            Kind::Pop(ending) if ending.is_unfinished && event.time == cut => {
                event.time = end;
                ending.lengthen(end - cut);
            }
            Kind::End { length, ending } if ending.is_unfinished && event.time == cut => {
                (event.time, *length) = (end, *length + end - cut);
                ending.lengthen(end - cut);
            }
            _ => {}
        }
    }
}

/// Reads a track.
pub(super) struct Cursor<'a> {
    track: &'a Track,
    chunks: slice::Iter<'a, Stored>,
    timing: Timing,
    events: VecDeque<Event>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(track: &'a Track, timing: Timing) -> io::Result<Self> {
        let mut cursor = Self {
            track,
            chunks: track.chunks.iter(),
            timing,
            events: VecDeque::new(),
        };
        cursor.fill()?;
        Ok(cursor)
    }

    /// The next few events.
    pub(super) fn ahead(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().take(LOOKAHEAD)
    }

    pub(super) fn take(&mut self) -> io::Result<Option<Event>> {
        let event = self.events.pop_front();
        self.fill()?;
        Ok(event)
    }

    fn fill(&mut self) -> io::Result<()> {
        while self.events.len() < LOOKAHEAD
            && let Some(chunk) = self.chunks.next()
        {
            let mut words = Vec::new();
            chunk.load(&mut words)?;
            let events: Vec<Event> =
                postcard::from_bytes(bytemuck::cast_slice(&words)).map_err(io::Error::other)?;
            let mut time = 0_u64;
            for mut event in events {
                time = time.wrapping_add(event.time);
                event.time = time;
                if let Kind::Push(hindsight) = &mut event.kind
                    && let Some(late) = self.track.late_hindsight.get(&event.id)
                {
                    *hindsight = *late;
                }
                self.timing.apply(&mut event);
                self.events.push_back(event);
            }
        }
        Ok(())
    }
}
