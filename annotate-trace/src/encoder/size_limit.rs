//! Keeping a trace within a size, and still complete.
//!
//! An event cannot be taken back once a format has it. So it is let through only if the most that
//! it could take still leaves room to end every open range. The first one that does not fit *cuts*
//! the trace: from then on only ends get through.

use super::file_bytes::FileBytes;
use crate::format::{Format, MAX_BYTES_PER_BYTE};
use crate::id_map::IdMap;
use crate::list::{grown_to, remove_newest, reset};
use crate::model::{
    Details, DomainId, EventId, EventSink, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent, Usage,
};

/// The most that an event takes besides its texts, even as the first of a new lane.
const MAX_EVENT_BYTES: usize = 768;
/// The most that a note takes besides the texts of its process, even if it repeats all the others.
const MAX_NOTE_BYTES: usize = 512;
/// Those of deep ranges, of a stall and of this limit.
const LATER_NOTES: u64 = 3;

#[derive(Default)]
pub(super) struct SizeLimit {
    pub(super) max_bytes: u64,
    /// The bytes that are set aside for the ends of the open ranges, and for the end of the file.
    reserved: u64,
    /// By thread: its open ranges that are in the trace, and what is set aside for each.
    pushed: Vec<Vec<(EventId, u64)>>,
    started: IdMap<u64>,
    /// The latest time in the trace. It stands still after the cut.
    latest: u64,
    is_cut: bool,
}

impl SizeLimit {
    pub(super) fn new(max_bytes: u64, process: &ProcessInfo, file: &FileBytes) -> Self {
        let texts = process.identity.len()
            + (process.title.len() + process.host.len()) * MAX_BYTES_PER_BYTE;
        Self {
            max_bytes,
            reserved: LATER_NOTES * file.max_size_of(MAX_NOTE_BYTES + texts),
            ..Self::default()
        }
    }

    /// Once the trace is cut, the time at which it ends.
    pub(super) fn cut_at(&self) -> Option<u64> {
        self.is_cut.then_some(self.latest)
    }

    pub(super) fn before<'a>(&'a mut self, file: &'a mut FileBytes) -> impl EventSink + 'a {
        Joined { limit: self, file }
    }
}

struct Joined<'a> {
    limit: &'a mut SizeLimit,
    file: &'a mut FileBytes,
}

impl Joined<'_> {
    fn room(&mut self) -> Option<u64> {
        let used = self.file.max_size() + self.limit.reserved;
        self.limit.max_bytes.checked_sub(used)
    }

    /// Cuts the trace if it has no room for `size` more bytes.
    fn has_room_or_cut(&mut self, size: u64) -> bool {
        if self.room() >= Some(size) {
            return true;
        }
        self.file.compress();
        let has_room = self.room() >= Some(size);
        self.limit.is_cut |= !has_room;
        has_room
    }

    /// Whether the event goes into the trace. If so, `end_size` is set aside.
    fn admit(&mut self, thread: &ThreadInfo, event: &TraceEvent<'_>, end_size: u64) -> bool {
        let size = self.file.max_size_of(max_bytes_of(thread, event));
        if self.limit.is_cut || !self.has_room_or_cut(size + end_size) {
            return false;
        }
        self.limit.reserved += end_size;
        self.limit.latest = self.limit.latest.max(event.time);
        true
    }

    /// What is set aside for the range's end, if the range goes into the trace.
    fn admit_range(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) -> Option<u64> {
        let end_size = self.file.max_size_of(self.file.format.max_end_bytes(range));
        self.admit(thread, range, end_size).then_some(end_size)
    }

    /// Has `write` write an end, for which `end_size` was set aside. It keeps its fields if they
    /// fit. A range that ends after the cut is unfinished at the cut.
    fn write_end(
        &mut self,
        end: RangeEnd<'_>,
        end_size: u64,
        write: impl FnOnce(&mut dyn Format, RangeEnd<'_>),
    ) {
        if !self.limit.is_cut {
            self.limit.latest = self.limit.latest.max(end.time);
        }
        let is_after_cut = end.time > self.limit.latest;
        let mut details = end.details.cloned();
        if let Some(details) = &mut details {
            let bytes = details.fields.0.len() * MAX_BYTES_PER_BYTE;
            if bytes > 0 && !self.has_room_or_cut(self.file.max_size_of(bytes)) {
                details.fields.clear();
            }
            details.split_id.take_if(|_| is_after_cut);
        }
        self.limit.reserved -= end_size;
        let end = RangeEnd {
            begun_by: end.begun_by,
            time: end.time.min(self.limit.latest),
            is_unfinished: end.is_unfinished || is_after_cut,
            is_lost: end.is_lost,
            details: details.as_ref().and_then(Details::get),
            usage: if is_after_cut {
                Usage::UNKNOWN
            } else {
                end.usage
            },
        };
        write(&mut *self.file.format, end);
    }

    /// Returns whether the name fits. It changes nothing in a format but the output, so it can be
    /// taken back.
    fn try_rename(&mut self, thread: &ThreadInfo) -> bool {
        let length = self.file.format.output().len();
        self.file.format.rename_thread(thread);
        let fits = self.room().is_some();
        if !fits {
            self.file.format.output().truncate(length);
        }
        fits
    }
}

fn max_bytes_of(thread: &ThreadInfo, event: &TraceEvent<'_>) -> usize {
    let label = event.label;
    let texts = thread.name.len()
        + 2 * event.device_track().map_or(0, str::len)
        + event.name().len()
        + 2 * label.domain_name.len()
        + label.category.as_ref().map_or(0, String::len)
        + (label.source.as_ref()).map_or(0, |source| source.file.len() + source.module.len())
        + event.details.map_or(0, |details| details.fields.0.len());
    MAX_EVENT_BYTES + texts * MAX_BYTES_PER_BYTE
}

impl EventSink for Joined<'_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if let Some(end_size) = self.admit_range(thread, range) {
            grown_to(&mut self.limit.pushed, thread.index).push((range.id, end_size));
            self.file.format.push(thread, range);
        }
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        let open = grown_to(&mut self.limit.pushed, thread.index);
        if let Some((_, size)) = remove_newest(open, |&(id, _)| id == end.begun_by) {
            self.write_end(end, size, |format, end| format.pop(thread, domain, end));
        }
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if let Some(end_size) = self.admit_range(thread, range) {
            self.limit.started.insert(range.id.0, end_size);
            self.file.format.start(thread, range);
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        if let Some(size) = self.limit.started.remove(start.id.0) {
            self.write_end(end, size, |format, end| format.end(start, end));
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        if self.admit(thread, mark, 0) {
            self.file.format.mark(thread, mark);
        }
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        if self.admit(thread, sample, 0) {
            self.file.format.counter(thread, sample);
        }
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        if !self.limit.is_cut && !self.try_rename(thread) {
            self.file.compress();
            self.limit.is_cut = !self.try_rename(thread);
        }
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        reset(&mut self.limit.pushed, thread.index);
        self.file.format.forget_thread(thread);
    }
}
