//! What a [`Collector`](super::Collector) hands a [`Player`](super::Player), at once or through a file.

use super::losses::Losses;
use super::packing::{pack, unpack};
use crate::clock::ClockReading;
use crate::model::{LabelInfo, RangeId};
use crate::pool::label::{self, LabelEntry};
use crate::pool::memo::Item;
use crate::record::RecordKind;

/// What two looks at a pool brought. The default brought nothing.
///
/// Another thread may have started a range, or given it fields, just after the first look at its
/// block, and before an end that this look did get. So only the first look's segments are *due*,
/// and the second brings whatever came before them.
#[derive(Clone, Debug, Default)]
pub struct Round {
    /// When the pool began.
    pub(super) began: ClockReading,
    pub(super) segments: Vec<Segment>,
    /// How many of the segments are due.
    pub(super) due: usize,
    pub(super) labels: Vec<LabelInfo>,
    pub(super) readings: Vec<ClockReading>,
    /// Records of the kind `LateFields`.
    pub(super) late_fields: Vec<u64>,
    /// The `Started` memos of the start/end ranges that were open as the reading began.
    pub(super) slots: Vec<u64>,
    /// After a loss: the start/end ranges that were open between the two looks.
    pub(super) still_open: Option<Vec<RangeId>>,
    pub(super) losses: Losses,
    pub(super) has_gaps: bool,
    pub(super) has_ties: bool,
    /// Whether the losses so far are from before the recording, as a flight recorder's are at first.
    pub is_history: bool,
    /// Whether the pool has gone while its process runs on, so that no open range will be seen to end.
    pub is_closed: bool,
}

/// A run of one thread's items.
#[derive(Clone, Debug, Default)]
pub(super) struct Segment {
    pub(super) writer: Writer,
    /// Whether the thread's items before these are unknown. If so, they include its open ranges.
    pub(super) follows_gap: bool,
    /// Whether the thread has left the block.
    pub(super) has_successor: bool,
    /// How many ranges, marks and samples begin in it.
    pub(super) events: u64,
    pub(super) words: Vec<u64>,
}

/// A thread of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Writer {
    /// Unique in the pool.
    pub(super) serial: u64,
    /// The system's id, which is the same in all pools of the process.
    pub(super) tid: u64,
}

impl Segment {
    /// The ids in its records of one kind: `Start` or `End`.
    pub(super) fn range_ids(&self, kind: RecordKind) -> impl Iterator<Item = RangeId> {
        Item::all(&self.words).filter_map(move |item| item.range_id(kind))
    }
}

impl Round {
    /// How many ranges, marks and samples begin in it.
    pub fn events(&self) -> u64 {
        self.segments.iter().map(|segment| segment.events).sum()
    }

    /// Whether it tells a player nothing that the round before did not.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
            && self.labels.is_empty()
            && self.late_fields.is_empty()
            && self.still_open.is_none()
            && !self.is_closed
    }

    /// Those of all rounds so far, with no allowance for the ranges that a player knows from copies.
    pub fn losses(&self) -> Losses {
        self.losses
    }

    /// Whether any range's end may have been lost so far.
    pub fn has_gaps(&self) -> bool {
        self.has_gaps || self.is_closed
    }

    /// Whether a range that may have a parent begins in it.
    pub fn has_ties(&self) -> bool {
        self.has_ties
    }

    /// Appends it to `out`, for [`decode`](Self::decode) in the same process.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u64>) {
        let put_list = |out: &mut Vec<u64>, words: &[u64]| {
            out.push(words.len() as u64);
            out.extend(words);
        };
        out.extend([self.began.ticks, self.began.nanos, self.due as u64]);
        out.extend(self.losses.counts());
        let flags = [
            self.still_open.is_some(),
            self.has_gaps,
            self.has_ties,
            self.is_history,
            self.is_closed,
        ];
        out.extend(flags.map(u64::from));
        let readings = self.readings.iter().flat_map(|it| [it.ticks, it.nanos]);
        let still_open = self.still_open.iter().flatten().map(|id| id.0);
        put_list(out, &Vec::from_iter(readings));
        put_list(out, &Vec::from_iter(still_open));
        put_list(out, &self.late_fields);
        put_list(out, &self.slots);
        out.push(self.labels.len() as u64);
        for label in &self.labels {
            out.push(label.id.0.into());
            LabelEntry::of(label).encode(&mut |word| out.push(word));
        }
        out.push(self.segments.len() as u64);
        for segment in &self.segments {
            out.extend([segment.writer.serial, segment.writer.tid, segment.events]);
            out.extend([segment.follows_gap, segment.has_successor].map(u64::from));
            let length_at = out.len();
            out.push(0);
            pack(&segment.words, out);
            out[length_at] = (out.len() - length_at - 1) as u64;
        }
    }

    /// Takes a round off `words`. `None` if they are damaged.
    #[inline]
    pub fn decode(words: &mut &[u64]) -> Option<Self> {
        let [ticks, nanos, due] = take(words)?;
        let losses = Losses::from_counts(take(words)?);
        let [knows_open, has_gaps, has_ties, is_history, is_closed] =
            take(words)?.map(|flag| flag != 0);
        let readings = take_list(words)?.as_chunks().0.iter();
        let still_open = take_list(words)?.iter().copied().map(RangeId);
        let (late_fields, slots) = (take_list(words)?.to_vec(), take_list(words)?.to_vec());
        let labels = take_each(words, |words| {
            let [id, length] = take(&mut { *words })?;
            label::decode(id as u32, &words.split_off(..1 + length as usize)?[1..])
        })?;
        let segments = take_each(words, |words| {
            let [serial, tid, events, follows_gap, has_successor] = take(words)?;
            Some(Segment {
                writer: Writer { serial, tid },
                follows_gap: follows_gap != 0,
                has_successor: has_successor != 0,
                events,
                words: unpack(take_list(words)?)?,
            })
        })?;
        Some(Self {
            began: ClockReading { ticks, nanos },
            due: segments.len().min(due as usize),
            segments,
            labels,
            readings: Vec::from_iter(readings.map(|&[ticks, nanos]| ClockReading { ticks, nanos })),
            late_fields,
            slots,
            still_open: knows_open.then(|| still_open.collect()),
            losses,
            has_gaps,
            has_ties,
            is_history,
            is_closed,
        })
    }
}

fn take<const COUNT: usize>(words: &mut &[u64]) -> Option<[u64; COUNT]> {
    words.split_off(..COUNT)?.try_into().ok()
}

fn take_list<'a>(words: &mut &'a [u64]) -> Option<&'a [u64]> {
    let [length] = take(words)?;
    words.split_off(..length as usize)
}

fn take_each<T>(words: &mut &[u64], one: impl Fn(&mut &[u64]) -> Option<T>) -> Option<Vec<T>> {
    let [count] = take(words)?;
    (0..count).map(|_| one(words)).collect()
}
