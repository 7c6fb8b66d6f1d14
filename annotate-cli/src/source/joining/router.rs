//! A sink that sends each process of a file its own way.

use annotate_trace::model::{DomainId, EventSink, RangeEnd, ThreadInfo, TraceEvent};

use crate::source::process::{Extent, Process, TraceSink};

/// Chooses where the processes of one file go.
pub(super) trait Routes {
    /// The file's next process begins.
    fn begin(&mut self, process: &Process);

    /// `None` if its events are not wanted.
    fn sink(&mut self) -> Option<&mut dyn EventSink>;

    fn end(&mut self, process: &Process, extent: &Extent);
}

pub(super) struct Router<R>(pub(super) R);

impl<R: Routes> Router<R> {
    fn send(&mut self, event: impl FnOnce(&mut dyn EventSink)) {
        if let Some(sink) = self.0.sink() {
            event(sink);
        }
    }
}

impl<R: Routes> TraceSink for Router<R> {
    fn begin_process(&mut self, process: &Process) {
        self.0.begin(process);
    }

    fn end_process(&mut self, process: &Process, extent: &Extent) {
        self.0.end(process, extent);
    }
}

impl<R: Routes> EventSink for Router<R> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.send(|sink| sink.push(thread, range));
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        self.send(|sink| sink.pop(thread, domain, end));
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        self.send(|sink| sink.start(thread, range));
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.send(|sink| sink.end(start, end));
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.send(|sink| sink.mark(thread, mark));
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.send(|sink| sink.counter(thread, sample));
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.send(|sink| sink.rename_thread(thread));
    }

    fn forget_thread(&mut self, thread: &ThreadInfo) {
        self.send(|sink| sink.forget_thread(thread));
    }
}
