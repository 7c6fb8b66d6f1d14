//! From chunks of blocks to *segments*: runs of one thread's items, with each gap marked.
//!
//! On the way, labels get their ids, long records are put together, and late fields are set aside.

use std::collections::HashMap;
use std::mem;

use super::fetch::{Chunk, Rest};
use super::losses::Losses;
use super::round::{Round, Segment, Writer};
use crate::clock::ClockReading;
use crate::pool::bytes::PoolBytes;
use crate::pool::label::Labels;
use crate::pool::layout::Layout;
use crate::pool::memo::{FIRST_PART, Item, LAST_PART, MemoKind};
use crate::record::{Record, RecordKind};

/// No true record is longer.
const MAX_RECORD_WORDS: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Splitter {
    layout: Layout,
    pub(super) labels: Labels,
    /// By sequence number, the blocks that may get more.
    pending: HashMap<u64, PendingBlock>,
    /// By serial number, the threads of which nothing has been missed since their latest `Thread` memo.
    threads: HashMap<u64, Thread>,
    /// How many events were read from blocks that will get no more.
    pub(super) released_events: u64,
    /// How often a block, or the rest of one, could not be understood.
    pub(super) damaged_blocks: u64,
    /// How often a thread's items were found to be missing.
    gaps: u64,
}

#[derive(Debug, Default)]
struct PendingBlock {
    writer: Option<Writer>,
    events: u64,
}

#[derive(Debug, Default)]
struct Thread {
    /// The count that its next `Thread` memo should have.
    next_count: u64,
    /// The beginning of a long record.
    parts: Vec<u64>,
}

impl Splitter {
    #[inline]
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            labels: Labels::default(),
            pending: HashMap::new(),
            threads: HashMap::new(),
            released_events: 0,
            damaged_blocks: 0,
            gaps: 0,
        }
    }

    /// Counts of which one at least rises with each loss.
    pub(super) fn signs_of_loss(&self, losses: Losses) -> [u64; 3] {
        [self.gaps, losses.overwritten, losses.dropped]
    }

    pub(super) fn split(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        chunk: &Chunk,
        round: &mut Round,
    ) {
        let mut block = self.pending.remove(&chunk.sequence).unwrap_or_default();
        let first_new = round.segments.len();
        round.segments.extend(block.writer.map(|writer| Segment {
            writer,
            ..Segment::default()
        }));
        let mut words = &chunk.words[..];
        let mut is_whole = chunk.rest != Rest::Lost;
        while is_whole && !words.is_empty() {
            is_whole = Item::take(&mut words)
                .and_then(|item| self.add(pool, item, &mut block.writer, round))
                .is_some();
            self.damaged_blocks += u64::from(!is_whole);
            if is_whole
                && block.writer.is_some()
                && let Some(segment) = round.segments.last_mut()
            {
                self.take_bare_records(pool, &mut words, segment);
            }
        }
        let new = &mut round.segments[first_new..];
        block.events += new.iter().map(|segment| segment.events).sum::<u64>();
        if let Some(last) = new.last_mut().filter(|_| block.writer.is_some()) {
            last.has_successor = chunk.rest != Rest::Pending;
        }
        if let [only] = new
            && only.words.is_empty()
            && !only.has_successor
        {
            round.segments.pop();
        }
        if !is_whole {
            self.gaps += 1;
            if let Some(writer) = block.writer.take() {
                self.threads.remove(&writer.serial);
            }
        }
        if chunk.rest == Rest::Pending {
            self.pending.insert(chunk.sequence, block);
        } else {
            self.released_events += block.events;
        }
    }

    /// Moves to `segment` the pushes and pops of two words with which `words` begin. Most records are such.
    fn take_bare_records(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        words: &mut &[u64],
        segment: &mut Segment,
    ) {
        segment.words.reserve(words.len());
        let mut rest = *words;
        while let Some((record, ticks)) = Record::decode_bare(&mut rest)
            && let Some(header) = self.with_label_id(pool, words[0])
        {
            segment.events += u64::from(record.kind.has_label());
            segment.words.extend([header, ticks]);
            *words = rest;
        }
    }

    /// `None` if the item is damaged.
    #[inline]
    fn add(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        item: Item<'_>,
        writer: &mut Option<Writer>,
        round: &mut Round,
    ) -> Option<()> {
        if item.memo == Some(MemoKind::Thread) {
            let &[serial, tid, count] = item.body().first_chunk()?;
            let writer = *writer.insert(Writer { serial, tid });
            round.segments.push(self.begin_segment(writer, count));
        }
        let (thread, segment) = ((*writer)?.serial, round.segments.last_mut()?);
        match item.memo {
            None => return self.add_record(pool, item.words, round),
            Some(MemoKind::Part) => return self.add_part(pool, item, thread, round),
            Some(MemoKind::Open) if !segment.follows_gap => return Some(()),
            Some(MemoKind::Open | MemoKind::Started) => {
                segment.words.extend(self.with_label_ids(pool, item)?);
                if item.memo == Some(MemoKind::Open) && !item.body().is_empty() {
                    self.labels.expect_gaps();
                }
                return Some(());
            }
            Some(MemoKind::Clock) => {
                let &[ticks, nanos] = item.body().first_chunk()?;
                round.readings.push(ClockReading { ticks, nanos });
            }
            Some(MemoKind::ThreadEnded) => {
                self.threads.remove(&thread);
                *writer = None;
            }
            Some(MemoKind::Thread) => {}
        }
        segment.words.extend(item.words);
        Some(())
    }

    #[inline]
    fn begin_segment(&mut self, writer: Writer, count: u64) -> Segment {
        let known = self.threads.remove(&writer.serial);
        let known = known.filter(|known| known.next_count == count);
        let follows_gap = known.is_none();
        self.gaps += u64::from(follows_gap && count > 0);
        let next = Thread {
            next_count: count.wrapping_add(1),
            ..known.unwrap_or_default()
        };
        self.threads.insert(writer.serial, next);
        Segment {
            writer,
            follows_gap,
            ..Segment::default()
        }
    }

    #[inline(always)]
    fn add_record(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        record: &[u64],
        round: &mut Round,
    ) -> Option<()> {
        let (kind, segment) = (RecordKind::of(record[0])?, round.segments.last_mut()?);
        if kind == RecordKind::LateFields {
            round.late_fields.extend(record);
            return Some(());
        }
        let header = self.with_label_id(pool, record[0])?;
        segment.events += u64::from(kind.has_label());
        round.has_ties |= kind == RecordKind::Start || Record::has_parent_in(record);
        segment.words.push(header);
        segment.words.extend(&record[1..]);
        Some(())
    }

    fn add_part(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        part: Item<'_>,
        thread: u64,
        round: &mut Round,
    ) -> Option<()> {
        let parts = &mut self.threads.get_mut(&thread)?.parts;
        if part.argument() & FIRST_PART != 0 {
            parts.clear();
        } else if parts.is_empty() {
            // The record began in a gap. If it opens a range, the `Open` memo had that.
            return Some(());
        }
        parts.extend(part.body());
        if part.argument() & LAST_PART == 0 {
            return (parts.len() <= MAX_RECORD_WORDS).then_some(());
        }
        let record = mem::take(parts);
        (Record::length_of(&record)? == record.len()).then_some(())?;
        self.add_record(pool, &record, round)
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

    /// The same for the records in an `Open` or `Started` memo.
    pub(super) fn with_label_ids(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        memo: Item<'_>,
    ) -> Option<Vec<u64>> {
        let mut words = memo.words.to_vec();
        let mut at = match memo.memo? {
            MemoKind::Open => 1,
            MemoKind::Started => 3,
            _ => return None,
        };
        while at < words.len() {
            words[at] = self.with_label_id(pool, words[at])?;
            at += Record::length_of(&words[at..])?;
        }
        Some(words)
    }
}
