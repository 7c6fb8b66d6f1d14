//! The progress bar of a long read.

use std::io::{self, Read};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A read that is quicker shows no bar.
const DELAY: Duration = Duration::from_millis(500);

/// Counts bytes. It is drawn only if stderr is a terminal.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new(bytes: u64) -> Self {
        let style = ProgressStyle::with_template("Reading {wide_bar} {decimal_bytes}, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        Self(bar)
    }

    /// Says that `bytes` more are to be read.
    pub(crate) fn lengthen(&self, bytes: u64) {
        self.0.inc_length(bytes);
    }

    /// Counts what is read through `reader`.
    pub(crate) fn watch(&self, reader: impl Read) -> impl Read {
        Watched {
            reader,
            bar: &self.0,
        }
    }
}

struct Watched<'a, R> {
    reader: R,
    bar: &'a ProgressBar,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.reader.read(buffer)?;
        if self.bar.is_hidden() && self.bar.elapsed() > DELAY {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(bytes as u64);
        Ok(bytes)
    }
}
