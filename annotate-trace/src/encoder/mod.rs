//! From events to the bytes of one trace file.
//!
//! ```text
//! events ──▶ minimum duration ──▶ thread lanes ──▶ size limit ──▶ format ──▶ gzip ──▶ bytes
//! ```

mod file_bytes;
mod gzip;
mod size_limit;

use std::collections::TryReserveError;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use self::file_bytes::FileBytes;
use self::size_limit::SizeLimit;
use crate::file_kind::is_gzip;
use crate::filter::{Filter, MinDuration, ThreadLanes};
use crate::format::{self, Lanes, LeftOut};
use crate::forward_events;
use crate::model::{EventSink, ProcessInfo};

pub use gzip::gzipped;

/// What a trace keeps, and how it lays that out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TraceOptions {
    /// Which ranges share a lane.
    pub lanes: Lanes,
    /// Shorter ranges are left out.
    pub min_duration: Duration,
    /// The most bytes that the file may take, or 0 for no limit.
    pub max_size: u64,
}

impl TraceOptions {
    /// A smaller `max_size` might not hold even a trace with no events.
    pub const LEAST_MAX_SIZE: u64 = 10_000;

    /// Says why the options cannot be kept to, if so.
    pub fn check(&self) -> Result<(), String> {
        match self.max_size {
            1..Self::LEAST_MAX_SIZE => Err(format!(
                "a trace needs at least {} bytes",
                Self::LEAST_MAX_SIZE
            )),
            _ => Ok(()),
        }
    }
}

/// A format, with whatever its path and its options put before and after it.
///
/// Give it events, and [`take`](Self::take) its bytes whenever enough are
/// [`pending`](Self::pending). At the end [`finish`](Self::finish) it, and take the rest.
pub struct Encoder {
    min_duration: Option<Box<dyn Filter>>,
    thread_lanes: Option<Box<dyn Filter>>,
    size_limit: Option<SizeLimit>,
    file: FileBytes,
}

impl Encoder {
    /// Begins a trace of `process`, of the kind that the extensions of `path` ask for.
    pub fn new(path: &Path, process: &ProcessInfo, options: TraceOptions) -> Self {
        let min_nanos = u64::try_from(options.min_duration.as_nanos()).unwrap_or(u64::MAX);
        let mut format = format::for_path(path, process, options.lanes, None);
        if min_nanos > 0 {
            format.note(LeftOut::ShorterThan(min_nanos));
        }
        let file = FileBytes::new(format, is_gzip(path));
        Self {
            min_duration: (min_nanos > 0).then(|| Box::new(MinDuration::new(min_nanos)) as _),
            thread_lanes: (options.lanes == Lanes::Thread)
                .then(|| Box::<ThreadLanes>::default() as _),
            size_limit: (options.max_size > 0)
                .then(|| SizeLimit::new(options.max_size, process, &file)),
            file,
        }
    }

    /// Whether events may go straight to the [`format`](Self::format), which is quicker.
    pub fn is_unfiltered(&self) -> bool {
        self.min_duration.is_none() && self.thread_lanes.is_none() && self.size_limit.is_none()
    }

    /// The sink behind the filters and the size limit.
    #[inline(always)]
    pub fn format(&mut self) -> &mut dyn EventSink {
        &mut *self.file.format
    }

    fn send(&mut self, events: &mut dyn FnMut(&mut dyn EventSink)) {
        self.send_past_min_duration(&mut |min_duration, sink| match min_duration {
            Some(filter) => filter.send(sink, events),
            None => events(sink),
        });
    }

    /// See [`MinDuration::release_old_ranges`].
    pub fn release_old_ranges(&mut self, time: u64) -> bool {
        let mut is_done = true;
        self.send_past_min_duration(&mut |filter, sink| {
            is_done = filter.as_mut().is_none_or(|it| it.release(time, sink));
        });
        is_done
    }

    fn send_past_min_duration(
        &mut self,
        events: &mut impl FnMut(&mut Option<Box<dyn Filter>>, &mut dyn EventSink),
    ) {
        let sink: &mut dyn EventSink = match &mut self.size_limit {
            Some(limit) => &mut limit.before(&mut self.file),
            None => &mut *self.file.format,
        };
        match &mut self.thread_lanes {
            Some(lanes) => lanes.send(sink, &mut |sink| events(&mut self.min_duration, sink)),
            None => events(&mut self.min_duration, sink),
        }
    }

    /// The time at which the trace ends, once it has reached its maximum size. It then takes only
    /// the ends of its open ranges, and marks those unfinished that are later than this.
    pub fn cut_at(&self) -> Option<u64> {
        self.size_limit.as_ref()?.cut_at()
    }

    /// Whether an event is missing for want of memory.
    pub fn is_out_of_memory(&self) -> bool {
        self.file.is_out_of_memory()
    }

    /// See [`Format::has_left_out_deep_events`](format::Format::has_left_out_deep_events).
    pub fn has_left_out_deep_events(&self) -> bool {
        self.file.format.has_left_out_deep_events()
    }

    /// Says that the trace lacks events which never reached the encoder. A maximum size leaves room
    /// for one such note.
    pub fn note(&mut self, left_out: LeftOut) {
        self.file.format.note(left_out);
    }

    /// Adds whatever follows the last event. Every range must have had its end.
    pub fn finish(&mut self) {
        if let Some(limit) = self.size_limit.as_ref().filter(|it| it.cut_at().is_some()) {
            self.file.format.note(LeftOut::BeyondSize(limit.max_bytes));
        }
        self.file.format.finish();
        self.close();
    }

    /// Frees all but the bytes that have not been taken. Later events are ignored.
    pub fn close(&mut self) {
        (self.min_duration, self.thread_lanes, self.size_limit) = (None, None, None);
        self.file.close();
    }

    /// About how many bytes have not been taken, before compression.
    pub fn pending(&mut self) -> usize {
        self.file.pending()
    }

    /// Makes room for so many more bytes, so that events cannot abort for want of it.
    pub fn try_reserve(&mut self, bytes: usize) -> Result<(), TryReserveError> {
        self.file.format.output().try_reserve(bytes)
    }

    /// Gives `write` the file's next bytes, from which it removes those that it has written. In a
    /// compressed file they are whole gzip members.
    pub fn take(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.file.take(write);
    }

    /// How many bytes have been taken.
    pub fn size(&self) -> u64 {
        self.file.taken
    }
}

impl EventSink for Encoder {
    forward_events!(
        push, pop, start, end, mark, counter, rename_thread, forget_thread
            => |this, pass| this.send(&mut { pass })
    );
}

impl fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Encoder").finish_non_exhaustive()
    }
}
