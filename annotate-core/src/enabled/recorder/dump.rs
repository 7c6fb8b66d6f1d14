//! Writing what the flight recorder holds as a trace.

use std::io;
use std::path::Path;
use std::time::Duration;

use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::pool::{Collector, Player};

use super::output_file::OutputFile;
use crate::enabled::backend::pools;
use crate::enabled::config::PathPattern;
use crate::enabled::sys::os;

/// For a pipe that takes no data.
const PATIENCE: Duration = Duration::from_secs(10);

/// It is inline, so that the reader of pools is compiled only for a program that calls it.
#[inline]
pub(crate) fn dump(path: &Path) -> io::Result<()> {
    let pattern = &PathPattern::from_code(path, PathPattern::parse)?;
    let pool = pools::flight_pool().ok_or_else(|| {
        let message = "no flight recorder is running: set ANNOTATE_FLIGHT=1, or start a `Flight`";
        io::Error::new(io::ErrorKind::NotFound, message)
    })?;
    let collector = Collector::open(&*pool).map_err(io::Error::other)?;
    let (path, options) = (pattern.path_for_format(), TraceOptions::default());
    let mut encoder = Encoder::new(&path, &collector.header().process, options);
    let now = os::monotonic_nanos();
    let round = collector.snapshot(&*pool).map_err(io::Error::other)?;
    let mut player = Player::new(&round);
    player.play(round, encoder.format());
    let outcome = player.finish(Some(now), encoder.format());
    outcome.losses.notes().for_each(|note| encoder.note(note));
    encoder.finish();
    if encoder.is_out_of_memory() {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let mut file = OutputFile::claim("trace", pattern, false)?;
    let mut written = Ok(());
    encoder.take(|bytes| {
        written = os::without_write_signals(|| write_all(&mut file, bytes));
        bytes.clear();
    });
    written.map_err(|error| file.describe(error))
}

#[inline]
fn write_all(file: &mut OutputFile, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes)? {
            0 if !file.is_open() => return Err(io::Error::other("the pipe has no reader")),
            0 if !file.wait_for_room(PATIENCE) => return Err(io::ErrorKind::TimedOut.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}
