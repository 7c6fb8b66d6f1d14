//! From chunks of blocks to *segments*: runs of one thread's items, with each gap marked.
//!
//! On the way, labels get their ids, long records are put together, and late fields are set aside.

use std::collections::HashMap;
use std::mem;

use super::bytes::PoolBytes;
use super::fetch::{Chunk, Rest};
use super::label::Labels;
use super::layout::Layout;
use super::note::{FIRST_PART, Item, LAST_PART, NoteKind};
use crate::clock::ClockReading;
use crate::model::RangeId;
use crate::record::{Record, RecordKind};

/// No true record is longer.
const MAX_RECORD_WORDS: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Segment {
    /// The thread's serial number.
    pub(super) thread: u64,
    /// Whether the thread's items before these are unknown. If so, they include its open ranges.
    pub(super) follows_gap: bool,
    /// Whether the thread has gone on in a later block.
    pub(super) has_successor: bool,
    /// How many ranges, marks and samples begin in it.
    pub(super) events: u64,
    pub(super) words: Vec<u64>,
}

/// What one or more fetches brought.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) segments: Vec<Segment>,
    pub(super) readings: Vec<ClockReading>,
    /// Records of the kind `LateFields`.
    pub(super) late_fields: Vec<u64>,
}

#[derive(Debug)]
pub(super) struct Splitter {
    layout: Layout,
    pub(super) labels: Labels,
    /// By sequence number, the blocks that may get more.
    pending: HashMap<u64, PendingBlock>,
    /// By serial number, the threads of which nothing has been missed since their latest `Thread` note.
    threads: HashMap<u64, Thread>,
    /// How many events were read from blocks that will get no more.
    pub(super) released_events: u64,
    /// How often a block, or the rest of one, could not be understood.
    pub(super) damaged_blocks: u64,
    /// Whether any thread's items are known to be missing.
    pub(super) has_gaps: bool,
}

#[derive(Debug, Default)]
struct PendingBlock {
    writer: Option<u64>,
    events: u64,
}

#[derive(Debug, Default)]
struct Thread {
    /// The count that its next `Thread` note should have.
    next_count: u64,
    /// The beginning of a long record.
    parts: Vec<u64>,
}

impl Splitter {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            labels: Labels::default(),
            pending: HashMap::new(),
            threads: HashMap::new(),
            released_events: 0,
            damaged_blocks: 0,
            has_gaps: false,
        }
    }

    pub(super) fn split(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        chunk: &Chunk,
        batch: &mut Batch,
    ) {
        let mut block = self.pending.remove(&chunk.sequence).unwrap_or_default();
        let first_new = batch.segments.len();
        batch.segments.extend(block.writer.map(|thread| Segment {
            thread,
            ..Segment::default()
        }));
        let mut words = &chunk.words[..];
        let mut is_whole = chunk.rest != Rest::Lost;
        while is_whole && !words.is_empty() {
            is_whole = Item::take(&mut words)
                .and_then(|item| self.add(pool, item, &mut block.writer, batch))
                .is_some();
            self.damaged_blocks += u64::from(!is_whole);
        }
        let new = &mut batch.segments[first_new..];
        block.events += new.iter().map(|segment| segment.events).sum::<u64>();
        if let Some(last) = new.last_mut().filter(|_| block.writer.is_some()) {
            last.has_successor = chunk.rest != Rest::Pending;
        }
        if !is_whole {
            self.has_gaps = true;
            if let Some(thread) = block.writer.take() {
                self.threads.remove(&thread);
            }
        }
        if chunk.rest == Rest::Pending {
            self.pending.insert(chunk.sequence, block);
        } else {
            self.released_events += block.events;
        }
    }

    /// `None` if the item is damaged.
    #[inline]
    fn add(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        item: Item<'_>,
        writer: &mut Option<u64>,
        batch: &mut Batch,
    ) -> Option<()> {
        if item.note == Some(NoteKind::Thread) {
            let &[thread, _, count] = item.body().first_chunk()?;
            batch.segments.push(self.begin_segment(thread, count));
            *writer = Some(thread);
        }
        let (thread, segment) = ((*writer)?, batch.segments.last_mut()?);
        match item.note {
            None => return self.add_record(pool, item.words, batch),
            Some(NoteKind::Part) => return self.add_part(pool, item, thread, batch),
            Some(NoteKind::Open) if !segment.follows_gap => return Some(()),
            Some(NoteKind::Open | NoteKind::Started) => {
                segment.words.extend(self.with_label_ids(pool, item)?);
                return Some(());
            }
            Some(NoteKind::Clock) => {
                let &[ticks, nanos] = item.body().first_chunk()?;
                batch.readings.push(ClockReading { ticks, nanos });
            }
            Some(NoteKind::ThreadEnded) => {
                self.threads.remove(&thread);
                *writer = None;
            }
            Some(NoteKind::Thread) => {}
        }
        segment.words.extend(item.words);
        Some(())
    }

    fn begin_segment(&mut self, thread: u64, count: u64) -> Segment {
        let known = self.threads.remove(&thread);
        let known = known.filter(|known| known.next_count == count);
        let follows_gap = known.is_none();
        self.has_gaps |= follows_gap && count > 0;
        let next = Thread {
            next_count: count.wrapping_add(1),
            ..known.unwrap_or_default()
        };
        self.threads.insert(thread, next);
        Segment {
            thread,
            follows_gap,
            ..Segment::default()
        }
    }

    #[inline(always)]
    fn add_record(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        record: &[u64],
        batch: &mut Batch,
    ) -> Option<()> {
        let (kind, segment) = (RecordKind::of(record[0])?, batch.segments.last_mut()?);
        if kind == RecordKind::LateFields {
            batch.late_fields.extend(record);
            return Some(());
        }
        let header = self.with_label_id(pool, record[0])?;
        segment.events += u64::from(kind.has_label());
        if let &[_, ticks] = record {
            // Most records are so short that a call to copy them would cost more than all else.
            segment.words.extend([header, ticks]);
        } else {
            segment.words.push(header);
            segment.words.extend(&record[1..]);
        }
        Some(())
    }

    fn add_part(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        part: Item<'_>,
        thread: u64,
        batch: &mut Batch,
    ) -> Option<()> {
        let parts = &mut self.threads.get_mut(&thread)?.parts;
        if part.argument() & FIRST_PART != 0 {
            parts.clear();
        } else if parts.is_empty() {
            // The record began in a gap. If it opens a range, the `Open` note had that.
            return Some(());
        }
        parts.extend(part.body());
        if part.argument() & LAST_PART == 0 {
            return (parts.len() <= MAX_RECORD_WORDS).then_some(());
        }
        let record = mem::take(parts);
        (Record::length_of(&record)? == record.len()).then_some(())?;
        self.add_record(pool, &record, batch)
    }

    /// A record's header, with the label's id in place of its offset.
    #[inline(always)]
    fn with_label_id(&mut self, pool: &(impl PoolBytes + ?Sized), header: u64) -> Option<u64> {
        if !RecordKind::of(header)?.has_label() {
            return Some(header);
        }
        let id = self
            .labels
            .id_of(pool, &self.layout, Record::subject_in(header))?;
        Some(Record::with_subject(header, id.0))
    }

    /// The same for the records in an `Open` or `Started` note.
    pub(super) fn with_label_ids(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        note: Item<'_>,
    ) -> Option<Vec<u64>> {
        let mut words = note.words.to_vec();
        let mut at = match note.note? {
            NoteKind::Open => 1,
            NoteKind::Started => 3,
            _ => return None,
        };
        while at < words.len() {
            words[at] = self.with_label_id(pool, words[at])?;
            at += Record::length_of(&words[at..])?;
        }
        Some(words)
    }
}

impl Segment {
    /// The ids in its records of one kind: `Start` or `End`.
    pub(super) fn range_ids(&self, kind: RecordKind) -> impl Iterator<Item = RangeId> {
        Item::all(&self.words)
            .filter(move |item| item.note.is_none() && RecordKind::of(item.words[0]) == Some(kind))
            .filter_map(|item| Record::range_id_in(item.words))
    }
}
