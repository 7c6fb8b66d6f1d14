//! Push/pop ranges that are also timed on a CUDA stream.
//!
//! The timer is a backend that is never attached. It joins those of a range that has a stream, and so
//! hears that range's end at no cost to any other.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use annotate_trace::device::SpanReport;
use annotate_trace::list::remove_newest;
use annotate_trace::model::{Fields, RangeId};

use super::reentry::ReentryGuard;
use super::thread::{self, ThreadState};
use super::{control, range_id};
use crate::enabled::backend::cuda::{self, Launch, OpenPair, Span};
use crate::enabled::backend::{Backend, BackendEvent, BackendId, BackendSet, Details};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::config;
use crate::enabled::sys::local::{Local, here};
use crate::enabled::sys::os;
use crate::types::event::{RawStream, Stream};
use crate::types::intern::AtomicRef;

thread_local! {
    /// Oldest first.
    static OPEN: Local<Vec<(OpenPair, Launch)>> = const { Local::new(Vec::new()) };
}

/// The ways into the timer. Only [`link_stream_timer`] names them, so a program that makes no CUDA
/// stream is linked without it.
struct Entries {
    begin: fn(&BackendEvent<'_>, usize, BackendSet) -> bool,
    drain: fn(Duration),
}

static ENTRIES: AtomicRef<Entries> = AtomicRef::new();

/// Inlined into a plugin, it would leave the table pointing there after `dlclose`.
#[inline(never)]
pub(crate) fn link_stream_timer() {
    ENTRIES.get_or_init(|| &Entries {
        begin,
        drain: |patience| record(cuda::drain(patience)),
    });
}

/// Begins to time a range that `heard_by` has just accepted, if it has a CUDA stream. Returns the
/// backends that are to get its end.
#[inline(always)]
pub(super) fn with_timer(range: &BackendEvent<'_>, heard_by: BackendSet) -> BackendSet {
    let is_timed = |stream| {
        ENTRIES
            .get()
            .is_some_and(|it| (it.begin)(range, stream, heard_by))
    };
    match range.stream {
        Some(Stream(RawStream::Cuda(stream))) if is_timed(stream) => {
            heard_by.with(BackendId::STREAM_TIMER)
        }
        _ => heard_by,
    }
}

/// Returns whether the range is being timed.
fn begin(range: &BackendEvent<'_>, stream: usize, heard_by: BackendSet) -> bool {
    let heard_by = heard_by.ours();
    let has_vendor_taken_id = control::attached().contains(BackendId::STREAM_TIMER);
    if heard_by.is_empty() || has_vendor_taken_id {
        return false;
    }
    // The CUDA context is retained only for a trace, a summary or `run`, since that delays freeing device memory.
    let is_profiling = heard_by != BackendSet::POOLS || config::get().launcher.is_some();
    let Some(pair) = cuda::begin(stream, is_profiling) else {
        return false;
    };
    let thread = thread::current();
    set_up(&thread);
    let mut launch = Launch {
        label: range.label,
        name: range.name.to_owned(),
        payload: range.payload,
        fields: Fields::new(),
        range_id: range_id::identify(&thread, heard_by, |_| 0),
        heard_by,
    };
    launch.fields.update(&range.details.fields);
    here(&OPEN).with(|open| open.push((pair, launch)));
    true
}

fn set_up(thread: &ThreadState) {
    static HAS_EXIT_HANDLER: AtomicBool = AtomicBool::new(false);

    /// The driver has registered its own handler by now, so that one runs later.
    extern "C" fn at_exit() {
        if !os::has_ended_other_threads() {
            let reentry = ReentryGuard::enter();
            drain_streams(&reentry);
            cuda::close();
        }
    }

    BackendId::STREAM_TIMER.install("cuda", &StreamTimer);
    thread.register_with(BackendSet::EMPTY.with(BackendId::STREAM_TIMER));
    if !HAS_EXIT_HANDLER.swap(true, Ordering::Relaxed) {
        os::at_exit(at_exit);
    }
}

/// Records the device time of the ranges that have ended, waiting a while for their work.
pub(crate) fn drain_streams(_: &ReentryGuard) {
    ENTRIES
        .get()
        .inspect(|it| (it.drain)(Duration::from_secs(2)));
}

/// The same for the work that is done, with no wait.
pub(crate) fn poll_streams(_: &ReentryGuard) {
    ENTRIES.get().inspect(|it| (it.drain)(Duration::ZERO));
}

/// Their ranges were heard, so a later pause does not count.
fn record(spans: Vec<Span>) {
    for span in spans {
        let (launch, mut details) = (span.launch, Details::new());
        let backends = launch.heard_by.intersection(control::attached());
        if !thread::current().register_with(backends) {
            continue;
        }
        let report = SpanReport {
            track: &span.track,
            clock: span.clock,
            submitted: span.submitted,
            device: span.device,
        };
        report.write_to(&mut details.fields);
        details.fields.update(&launch.fields);
        details.parent = Some(launch.range_id);
        let mark = BackendEvent {
            name: &launch.name,
            payload: launch.payload,
            details: &details,
            ..BackendEvent::without_keys(launch.label)
        };
        backends.iter().for_each(|(_, backend)| backend.mark(&mark));
    }
}

struct StreamTimer;

impl Backend for StreamTimer {
    fn thread_ended(&self) {
        here(&OPEN).take();
    }

    fn forked(&self) {
        mem::forget(here(&OPEN).take());
    }

    /// Its ranges begin in [`with_timer`].
    fn push(&self, _: &BackendEvent<'_>) -> bool {
        false
    }

    fn pop(&self, domain: &'static DomainInfo) {
        let is_of_domain = |(_, launch): &(_, Launch)| launch.label.domain.id == domain.id;
        if let Some((pair, launch)) = here(&OPEN).with(|open| remove_newest(open, is_of_domain)) {
            record(cuda::end(pair, launch));
        }
    }

    /// The program has asked for the range's id, and the runtime's takes the place of ours.
    fn identify(&self, newer: usize, range_id: RangeId) -> RangeId {
        here(&OPEN).with(|open| {
            if let Some((_, launch)) = open.iter_mut().nth_back(newer) {
                launch.range_id = range_id;
            }
        });
        range_id
    }

    fn start(&self, _: &BackendEvent<'_>) -> Option<u64> {
        None
    }

    fn end(&self, _: &'static Label, _: u64) {}

    fn mark(&self, _: &BackendEvent<'_>) {}
}
