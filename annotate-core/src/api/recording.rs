//! The recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::summary::Summary;
use crate::implementation;
use crate::types::recording::{Lanes, RecordingSettings};

/// Waits until every thread's events so far are in the trace files.
///
/// An ordinary exit needs no flush. Call it before `_exit`, `exec` or an abort.
///
/// # Errors
///
/// When a trace could not be written. The error names its path.
#[inline]
pub fn flush() -> io::Result<()> {
    implementation::flush()
}

/// Records the ranges that begin after its start, on every thread.
///
/// Any number may run, one after another or at once, beside `ANNOTATE_TRACE` and any profiler.
/// Dropping it finishes it too, and then an error goes to stderr.
///
/// ```
/// let recording = annotate::Recording::builder().start()?;
/// annotate::push("work");
/// annotate::pop();
/// let summary = recording.finish()?;
/// println!("{summary}");
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "the recording finishes when this is dropped"]
pub struct Recording(implementation::Recording);

impl Recording {
    /// A recording that makes a summary and, once given a path, a trace.
    pub fn builder() -> RecordingBuilder {
        RecordingBuilder::default()
    }

    /// The summary that [`finish`](Self::finish) would return now. The recording goes on.
    ///
    /// # Errors
    ///
    /// When the recorder is stuck, or there is no memory for the summary.
    pub fn summary(&self) -> io::Result<Summary> {
        self.0.summary().map(Summary::new)
    }

    /// The file that the trace goes to: the path with its patterns filled in, or the sibling beside
    /// it if another writer holds that. `None` if there is no trace, or the recorder is stuck.
    ///
    /// Like [`flush`], it waits for the events so far.
    #[must_use]
    pub fn path(&self) -> Option<PathBuf> {
        self.0.path()
    }

    /// Completes the trace and returns the summary. Ranges that are still open end here, marked
    /// unfinished.
    ///
    /// # Errors
    ///
    /// When the trace could not be written in full. What was written stays readable.
    pub fn finish(mut self) -> io::Result<Summary> {
        self.0.finish().map(Summary::new)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.0.finish_or_report();
    }
}

super::opaque_debug!(Recording);

/// The settings of a [`Recording`]. It takes none from the variables of the same names.
///
/// ```no_run
/// let recording = annotate::Recording::builder()
///     .path("app.pftrace.gz")
///     .lanes(annotate::Lanes::Thread)
///     .min_duration(std::time::Duration::from_micros(10))
///     .max_size(500_000_000)
///     .start()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct RecordingBuilder(RecordingSettings);

impl RecordingBuilder {
    /// Writes a trace to `path`, which is read as `ANNOTATE_TRACE` is.
    ///
    /// `.pftrace`, `.perfetto-trace` or `.pb` gives Perfetto protobuf, and any other
    /// name Chrome JSON. A further `.gz` compresses either.
    ///
    /// A leading `~/` is the home folder, `%p` the process id, `%h` the host, `%q{VAR}` a variable
    /// and `%%` a percent sign. Keywords such as `off` are plain names here.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.0.path = Some(path.as_ref().to_owned());
        self
    }

    /// Chooses the trace's lanes, as `ANNOTATE_LANES` does.
    pub fn lanes(mut self, lanes: Lanes) -> Self {
        self.0.lanes = lanes;
        self
    }

    /// Leaves shorter ranges out of the trace, as `ANNOTATE_MIN_DURATION` does. The summary counts
    /// them all.
    pub fn min_duration(mut self, duration: Duration) -> Self {
        self.0.min_duration = duration;
        self
    }

    /// Completes the trace before its file outgrows `bytes`, as `ANNOTATE_MAX_SIZE` does, with one
    /// line on stderr. The summary goes on. 0 means no limit.
    pub fn max_size(mut self, bytes: u64) -> Self {
        self.0.max_size = bytes;
        self
    }

    /// Starts recording.
    ///
    /// # Errors
    ///
    /// When the path is not a valid pattern, when the maximum size is under 10,000 bytes, or when
    /// the file cannot be created.
    pub fn start(self) -> io::Result<Recording> {
        implementation::start_recording(self.0).map(Recording)
    }
}
