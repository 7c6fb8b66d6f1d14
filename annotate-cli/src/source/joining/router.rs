//! A sink that sends each process of a file its own way.

use annotate_trace::forward_events;
use annotate_trace::model::EventSink;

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
    forward_events!(
        push, pop, start, end, mark, counter, rename_thread, forget_thread
            => |this, pass| this.send(pass)
    );
}
