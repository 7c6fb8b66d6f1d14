//! The recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};

use super::summary::Summary;
use crate::implementation;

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

/// The settings of a [`Recording`].
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct RecordingBuilder {
    path: Option<PathBuf>,
}

impl RecordingBuilder {
    /// Writes a trace to `path`, which is read as `ANNOTATE_TRACE` is.
    ///
    /// `.pftrace`, `.perfetto-trace` or `.pb` gives Perfetto protobuf, and `.json` or an unknown
    /// extension Chrome JSON. A leading `~/` is the home folder, `%p` the process id, `%h` the host,
    /// `%q{VAR}` a variable and `%%` a percent sign. Keywords such as `off` are plain names here.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.path = Some(path.as_ref().to_owned());
        self
    }

    /// Starts recording.
    ///
    /// # Errors
    ///
    /// When the path is not a valid pattern or asks for a format that is not offered, such as
    /// `.gz`, or when the file cannot be created.
    pub fn start(self) -> io::Result<Recording> {
        implementation::Recording::start(self.path.as_deref()).map(Recording)
    }
}
