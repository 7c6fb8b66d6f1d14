//! The events of one pool, kept so that they can be read again, thread by thread.

use std::collections::{BTreeMap, VecDeque, vec_deque};
use std::sync::Arc;
use std::{env, io, mem};

use annotate_trace::format::LeftOut;
use annotate_trace::list::grown_to;
use annotate_trace::model::{DomainId, EventSink, LabelInfo, RangeEnd, ThreadInfo, TraceEvent};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::entry::{Entry, Kind, NewEntry, Stamp};
use super::spool::{Spool, Stored};

/// A stream's entries go to the spool when they take this many bytes.
const CHUNK_BYTES: usize = 32 << 10;

/// A clone is cheap, and keeps the events so far.
#[derive(Clone)]
pub(in crate::source) struct EventLog {
    spool: Spool,
    /// By id.
    pub(super) labels: Vec<Option<Arc<LabelInfo>>>,
    /// By serial number.
    pub(super) threads: IndexMap<u64, Thread, RandomState>,
    /// Where in `threads` the latest event's thread was. The next is usually on the same.
    last_thread: usize,
    /// The start/end ranges, which are on no thread.
    pub(super) started: Stream,
    /// Those of the record that is being played.
    ticks: u64,
    /// Why the spool took no more. Later events are ignored.
    error: Option<Arc<io::Error>>,
}

#[derive(Clone)]
pub(super) struct Thread {
    pub(super) info: ThreadInfo,
    pub(super) stream: Stream,
    has_ended: bool,
}

/// Entries, in the order in which they came.
#[derive(Clone, Default)]
pub(super) struct Stream {
    /// The ranges that were open at the end of the chunks that have been forgotten.
    carried: OpenRanges,
    chunks: VecDeque<Chunk>,
    /// The entries after those of the chunks.
    tail: Vec<u8>,
    /// The stamp of the last entry in `tail`. A chunk's first entry follows a stamp of zeros.
    last: Stamp,
    /// The latest time of any entry.
    latest: u64,
}

#[derive(Clone)]
struct Chunk {
    bytes: Stored,
    /// No entry in it is later.
    latest: u64,
}

/// The beginnings of ranges, by their event's number.
#[derive(Clone, Default)]
struct OpenRanges(BTreeMap<u64, Entry>);

impl OpenRanges {
    fn note(&mut self, entry: &Entry) {
        match entry.kind {
            Kind::Push | Kind::Start => drop(self.0.insert(entry.stamp.event, entry.clone())),
            Kind::Pop | Kind::End => drop(self.0.remove(&entry.stamp.event)),
            Kind::Mark | Kind::Counter | Kind::Orphan => {}
        }
    }
}

impl EventLog {
    pub(in crate::source) fn new(spool: &Spool) -> Self {
        Self {
            spool: spool.clone(),
            labels: Vec::new(),
            threads: IndexMap::default(),
            last_thread: 0,
            started: Stream::default(),
            ticks: 0,
            error: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// The note of what it lacks, if the spool has failed.
    pub(super) fn failure(&self) -> Option<String> {
        let (error, folder) = (self.error.as_ref()?, env::temp_dir());
        Some(format!(
            "events after a temporary file in {} failed with \"{error}\"{}",
            folder.display(),
            LeftOut::LAST_WORDS
        ))
    }

    /// Moves all entries from memory to the spool. Those that it does not take stay readable.
    pub(super) fn flush(&mut self) {
        let streams = self.threads.values_mut().map(|thread| &mut thread.stream);
        for stream in streams.chain([&mut self.started]) {
            let _ = stream.flush(&self.spool);
        }
    }

    /// Frees about all that is older than `time`. `keeps_open` keeps the ranges that are open then.
    pub(in crate::source) fn forget_before(
        &mut self,
        time: u64,
        keeps_open: bool,
    ) -> io::Result<()> {
        self.threads
            .retain(|_, thread| !thread.has_ended || thread.stream.latest >= time);
        let streams = self.threads.values_mut().map(|thread| &mut thread.stream);
        for stream in streams.chain([&mut self.started]) {
            stream.forget_before(time, keeps_open)?;
        }
        self.spool.rotate();
        Ok(())
    }

    #[inline]
    fn add_beginning(&mut self, thread: Option<&ThreadInfo>, kind: Kind, event: &TraceEvent<'_>) {
        grown_to(&mut self.labels, event.label.id.index())
            .get_or_insert_with(|| Arc::new(event.label.clone()));
        let entry = NewEntry {
            kind,
            stamp: self.stamp(event.time, event.id.0),
            label: event.label.id.0,
            dynamic_name: event.dynamic_name,
            payload: event.payload,
            details: event.details,
            is_unfinished: false,
        };
        self.add(thread, &entry);
    }

    #[inline]
    fn add_end(&mut self, thread: Option<&ThreadInfo>, kind: Kind, end: RangeEnd<'_>) {
        let entry = NewEntry {
            kind,
            stamp: self.stamp(end.time, end.begun_by.0),
            details: end.details,
            is_unfinished: end.is_unfinished,
            ..NewEntry::default()
        };
        self.add(thread, &entry);
    }

    #[inline]
    fn stamp(&self, time: u64, event: u64) -> Stamp {
        let ticks = self.ticks;
        Stamp { time, ticks, event }
    }

    #[inline(always)]
    fn add(&mut self, thread: Option<&ThreadInfo>, entry: &NewEntry<'_>) {
        if self.error.is_some() {
            return;
        }
        let stream = match thread {
            None => &mut self.started,
            Some(info) => {
                let last = self.threads.get_index(self.last_thread);
                if last.is_none_or(|(&serial, _)| serial != info.serial) {
                    self.last_thread = self.find_or_add_thread(info);
                }
                &mut self.threads[self.last_thread].stream
            }
        };
        entry.encode(
            mem::replace(&mut stream.last, entry.stamp),
            &mut stream.tail,
        );
        stream.latest = stream.latest.max(entry.stamp.time);
        if stream.tail.len() >= CHUNK_BYTES {
            self.error = stream.flush(&self.spool).err().map(Arc::new);
        }
    }

    fn find_or_add_thread(&mut self, info: &ThreadInfo) -> usize {
        let entry = self.threads.entry(info.serial);
        let index = entry.index();
        entry.or_insert_with(|| Thread {
            info: info.clone(),
            stream: Stream::default(),
            has_ended: false,
        });
        index
    }
}

impl EventSink for EventLog {
    #[inline]
    fn next_record_at(&mut self, ticks: u64) {
        self.ticks = ticks;
    }

    #[inline]
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.add_beginning(Some(thread), Kind::Push, range);
    }

    #[inline]
    fn pop(&mut self, thread: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        self.add_end(Some(thread), Kind::Pop, end);
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.add_beginning(None, Kind::Start, range);
        if range.details.is_none_or(|it| it.parent.is_none()) && range.device_track().is_none() {
            let orphan = NewEntry {
                kind: Kind::Orphan,
                stamp: self.stamp(range.time, range.id.0),
                ..NewEntry::default()
            };
            self.add(Some(thread), &orphan);
        }
    }

    fn end(&mut self, _: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.add_end(None, Kind::End, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.add_beginning(Some(thread), Kind::Mark, mark);
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.add_beginning(Some(thread), Kind::Counter, sample);
    }

    fn rename_thread(&mut self, info: &ThreadInfo) {
        if let Some(thread) = self.threads.get_mut(&info.serial) {
            thread.info.name.clone_from(&info.name);
        }
    }

    fn forget_thread(&mut self, info: &ThreadInfo) {
        if let Some(thread) = self.threads.get_mut(&info.serial) {
            thread.has_ended = true;
            // What the spool does not take stays in memory.
            let _ = thread.stream.flush(&self.spool);
        }
    }
}

impl Stream {
    fn flush(&mut self, spool: &Spool) -> io::Result<()> {
        if !self.tail.is_empty() {
            self.chunks.push_back(Chunk {
                bytes: spool.store(&self.tail)?,
                latest: self.latest,
            });
            (self.tail, self.last) = Default::default();
        }
        Ok(())
    }

    fn forget_before(&mut self, time: u64, keeps_open: bool) -> io::Result<()> {
        let old = self.chunks.partition_point(|chunk| chunk.latest < time);
        let forgotten = Self {
            chunks: self.chunks.drain(..old).collect(),
            ..Self::default()
        };
        if keeps_open {
            let mut cursor = forgotten.read();
            while cursor.advance()? {
                self.carried.note(&cursor.entry);
            }
        }
        Ok(())
    }

    /// All its entries.
    pub(super) fn read(&self) -> Cursor<'_> {
        Cursor {
            entry: Entry::default(),
            first: self.carried.0.values().cloned().collect(),
            chunks: self.chunks.iter(),
            tail: &self.tail,
            bytes: Vec::new(),
            position: 0,
            last: Stamp::default(),
        }
    }

    /// The beginnings of the ranges that are open at `time`, and the entries from then on.
    pub(super) fn read_from(&self, time: u64) -> io::Result<Cursor<'_>> {
        let (mut cursor, mut open) = (self.read(), OpenRanges::default());
        let mut next = None;
        while next.is_none() && cursor.advance()? {
            match cursor.entry.stamp.time < time {
                true => open.note(&cursor.entry),
                false => next = Some(cursor.entry.clone()),
            }
        }
        let unread = mem::take(&mut cursor.first);
        cursor.first = open.0.into_values().chain(next).chain(unread).collect();
        Ok(cursor)
    }
}

/// Reads a stream.
pub(super) struct Cursor<'a> {
    /// What [`advance`](Self::advance) has read.
    pub(super) entry: Entry,
    /// These come before `bytes`.
    first: VecDeque<Entry>,
    chunks: vec_deque::Iter<'a, Chunk>,
    tail: &'a [u8],
    bytes: Vec<u8>,
    position: usize,
    last: Stamp,
}

impl Cursor<'_> {
    /// Returns `false` at the stream's end.
    #[inline]
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        if let Some(entry) = self.first.pop_front() {
            self.entry = entry;
            return Ok(true);
        }
        if self.position == self.bytes.len() {
            self.bytes = match self.chunks.next() {
                Some(chunk) => chunk.bytes.load()?,
                None if self.tail.is_empty() => return Ok(false),
                None => mem::take(&mut self.tail).to_vec(),
            };
            (self.position, self.last) = Default::default();
        }
        let mut rest = &self.bytes[self.position..];
        let decoded = self.entry.decode(self.last, &mut rest);
        decoded.ok_or_else(|| io::Error::other("a temporary file is damaged"))?;
        (self.position, self.last) = (self.bytes.len() - rest.len(), self.entry.stamp);
        Ok(true)
    }
}
