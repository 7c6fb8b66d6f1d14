//! The events of one CUDA context: those that are free, and the pairs that the device has yet to reach.
//!
//! A method that takes the driver needs the context alive and current.

use std::collections::VecDeque;
use std::ops::Range;

use annotate_trace::model::{Fields, Number, RangeId};

use super::driver::{Driver, Event, Result};
use crate::enabled::backend::BackendSet;
use crate::enabled::catalog::Label;
use crate::enabled::sys::report;

const MAX_PENDING: usize = 4096;

/// While the oldest pair waits, the other streams are looked at once in so many pairs.
const PAIRS_PER_SWEEP: usize = 64;

/// CUDA gives times as `f32` milliseconds, which are coarse at a distance. So the anchor moves on
/// when it is this many nanoseconds old.
const MAX_ANCHOR_AGE: i64 = 1_000_000_000;

/// The time of the first anchor. Another stream's events may be earlier.
const FIRST_ANCHOR_TIME: u64 = 1 << 62;

/// What a span keeps of the range that launched its work.
pub(crate) struct Launch {
    pub(crate) label: &'static Label,
    pub(crate) name: String,
    pub(crate) payload: Option<Number>,
    pub(crate) fields: Fields,
    pub(crate) range_id: RangeId,
    pub(crate) heard_by: BackendSet,
}

/// A range's time on its stream.
pub(crate) struct Span {
    pub(crate) launch: Launch,
    pub(crate) track: String,
    pub(crate) clock: u64,
    /// The host's time just before the first event was recorded.
    pub(crate) submitted: u64,
    /// On `clock`, which all streams of the context share. It is empty until the pair is resolved.
    pub(crate) device: Range<u64>,
}

pub(super) struct Pair {
    pub(super) start: Event,
    pub(super) end: Event,
    pub(super) stream_id: u64,
    pub(super) span: Span,
}

#[derive(Default)]
pub(super) struct Events {
    pub(super) free: Vec<Event>,
    /// Those that will never be read, until they can be destroyed.
    pub(super) discarded: Vec<Event>,
    /// In the order of their ends.
    pending: VecDeque<Pair>,
    added_since_sweep: usize,
    /// An event that has been reached, and its time.
    anchor: Option<(Event, u64)>,
}

impl Events {
    /// Resolves pairs, oldest first, and then adds `pair` if there is room.
    pub(super) fn add(&mut self, driver: &Driver, pair: Pair, done: &mut Vec<Span>) -> Result<()> {
        static FULL: report::Once = report::Once::new();

        while !self.pending.is_empty() && self.try_resolve(driver, 0, done)? {}
        self.added_since_sweep = (self.added_since_sweep + 1) % PAIRS_PER_SWEEP;
        if self.added_since_sweep == 0 {
            self.resolve_all(driver, done)?;
        }
        if self.pending.len() < MAX_PENDING {
            self.pending.push_back(pair);
        } else {
            self.discarded.extend([pair.start, pair.end]);
            FULL.warn(format_args!(
                "{MAX_PENDING} ranges are waiting for a CUDA device: further ones get no device time until it catches up"
            ));
        }
        (self.discarded.drain(..)).try_for_each(|event| driver.destroy(event))
    }

    /// Resolves all that can be, and returns when the oldest of the others was submitted.
    pub(super) fn resolve_all(
        &mut self,
        driver: &Driver,
        done: &mut Vec<Span>,
    ) -> Result<Option<u64>> {
        // A stream works in order, so one query tells of all its later pairs.
        let (mut at, mut busy_streams) = (0, Vec::new());
        while let Some(&Pair { stream_id, .. }) = self.pending.get(at) {
            if busy_streams.contains(&stream_id) {
                at += 1;
            } else if !self.try_resolve(driver, at, done)? {
                busy_streams.push(stream_id);
            }
        }
        Ok(self.pending.iter().map(|pair| pair.span.submitted).min())
    }

    /// Moves a pending pair to `done` if the device has reached its end, and returns whether it has.
    fn try_resolve(&mut self, driver: &Driver, at: usize, done: &mut Vec<Span>) -> Result<bool> {
        let Pair { start, end, .. } = self.pending[at];
        if !driver.is_reached(end)? {
            return Ok(false);
        }
        let length = driver.nanos_between(start, end)?;
        self.free.push(end);
        let time = self.time_of(driver, start)?;
        done.extend(self.pending.remove(at).map(|pair| Span {
            device: time..time.saturating_add(length.max(0).cast_unsigned()),
            ..pair.span
        }));
        Ok(true)
    }

    /// The event then is free, or is the anchor.
    fn time_of(&mut self, driver: &Driver, event: Event) -> Result<u64> {
        let Some((anchor, anchor_time)) = self.anchor else {
            return Ok(self.anchor.insert((event, FIRST_ANCHOR_TIME)).1);
        };
        let age = driver.nanos_between(anchor, event)?;
        let time = anchor_time.saturating_add_signed(age);
        if age > MAX_ANCHOR_AGE {
            self.anchor = Some((event, time));
            self.free.push(anchor);
        } else {
            self.free.push(event);
        }
        Ok(time)
    }
}
