//! The flight recorder, driven from code.

use std::io;
use std::path::{Path, PathBuf};

use crate::implementation;

/// The flight recorder: it keeps the recent past and the open ranges in a fixed amount of memory,
/// and overwrites the oldest events. It has no thread, and writes nothing to disk.
///
/// `ANNOTATE_FLIGHT=1` starts it too. Read it with [`dump`], or from outside with
/// `annotate report -p PID`. It runs until the process ends: dropping this value does not stop it.
///
/// ```no_run
/// annotate::Flight::builder().size(64 << 20).start()?;
/// // When a request has taken too long:
/// annotate::dump("slow.pftrace")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Flight {
    path: Option<PathBuf>,
}

impl Flight {
    /// A flight recorder of 16 MiB, in private memory.
    pub fn builder() -> FlightBuilder {
        FlightBuilder::default()
    }

    /// Its file, if it has one. That is beside the one asked for, if another process has that.
    #[must_use]
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

/// The settings of a [`Flight`].
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct FlightBuilder {
    size: Option<u64>,
    file: Option<PathBuf>,
}

impl FlightBuilder {
    /// Keeps this many bytes of events, from 100 kB to 16 GiB. A range with a static name takes 32.
    pub fn size(mut self, bytes: u64) -> Self {
        self.size = Some(bytes);
        self
    }

    /// Keeps them in a file on tmpfs, such as `/dev/shm/app.%p.flight`, where they outlast a crash.
    /// The path is read as `ANNOTATE_FLIGHT_FILE` is. Linux only.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.file = Some(path.as_ref().to_owned());
        self
    }

    /// Starts the flight recorder. If it is running already, it goes on with the settings it has.
    ///
    /// # Errors
    ///
    /// When the size is out of range or there is no memory, or when the file is not on tmpfs or
    /// cannot be created.
    pub fn start(self) -> io::Result<Flight> {
        let path = implementation::start_flight(self.size, self.file.as_deref())?;
        Ok(Flight { path })
    }
}

/// Writes what the [flight recorder](Flight) holds as a trace. Other threads run on meanwhile.
///
/// Open ranges end now, marked unfinished. The path is read as that of a
/// [`Recording`](crate::RecordingBuilder::path) is. It allocates, so it is not for a signal handler.
///
/// # Errors
///
/// When no flight recorder is running, or the trace could not be written.
pub fn dump(path: impl AsRef<Path>) -> io::Result<()> {
    implementation::dump(path.as_ref())
}
