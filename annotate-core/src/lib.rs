//! One attribute that sends ranges to whichever profiler is attached, or to a trace file.
//!
//! ```
//! use annotate::annotate;
//!
//! #[annotate(domain = "io")]
//! fn load(path: &str) -> std::io::Result<usize> {
//!     let text = std::fs::read_to_string(path)?;
//!     annotate::counter!("bytes", text.len(), domain = "io");
//!     Ok(annotate::scope!("count lines" => text.lines().count()))
//! }
//!
//! assert!(load("no such file").is_err());
//! ```
//!
//! There is nothing to set up or flush. The library looks for a listener when it is loaded:
//!
//! ```sh
//! ./app                                # nothing listens: a few instructions for each range
//! nsys profile -t nvtx ./app           # NVIDIA
//! rocprofv3 --marker-trace -- ./app    # AMD
//! msprof --msproftx=on ./app           # Ascend
//! ANNOTATE_TRACE=app.pftrace ./app     # a trace for ui.perfetto.dev
//! ANNOTATE_SUMMARY=1 ./app             # a table at exit
//! ANNOTATE_LOG=1 ./app                 # why no ranges appear
//! ```
//!
//! | To | See |
//! |---|---|
//! | Time functions, impl blocks, traits and modules | [`#[annotate]`](macro@annotate) |
//! | Time part of a function, or record an instant or a number | [`scope!`], [`start!`], [`mark!`], [`counter!`] |
//! | Time a future, an iterator or a stream | [`wrap!`] |
//! | Say which call it was, and what caused it | The keys `fields` and `parent`, [`current`], [`record!`] |
//! | Count each range's allocations | [`Counting`] |
//! | See when a GPU ran the work | [`Track`], [`Stream::cuda`] |
//! | Open and close ranges by hand | [`Domain`] |
//! | Choose what is heard | [`pause`], [`capture`], [`Domain::set_enabled`] |
//! | Record from code | [`Recording`] |
//! | Keep the recent past, for a spike, a hang or a crash | [`Flight`], [`dump`] |
//!
//! | Feature | Does |
//! |---|---|
//! | `runtime` | Builds the vendors, the flight recorder, and what `annotate run` and `record` need |
//! | `recorder` | That, and writing from inside the process: the two variables above, [`Recording`], [`dump`] |
//! | `enable` (default) | Both. A library turns it off to make profiling opt-in |
//! | `disable` | Compiles everything away, in the whole build. The API stays the same |
//! | `futures` | Lets `wrap!` take a `Stream` |
//! | `itt` | Adds VTune. It needs a C compiler |
//! | `tracing` | Adds `annotate::tracing::layer()`, which sends `tracing`'s spans to every backend |

// Bare metal and GPUs have no `std`, and Rust has no `cfg` that says so. Each call that needs `std`
// repeats this list.
#![cfg_attr(
    any(target_os = "none", target_os = "cuda", target_os = "amdhsa"),
    no_std
)]

mod api;
mod types;

// The one choice between the runtime and its empty twin. `api` calls whichever is built.
#[cfg(all(
    feature = "runtime",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
))]
mod enabled;
#[cfg(all(
    feature = "runtime",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
))]
use enabled as implementation;
#[cfg(not(all(
    feature = "runtime",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
)))]
mod disabled;
#[cfg(not(all(
    feature = "runtime",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
)))]
use disabled as implementation;

#[doc(hidden)]
pub use api::__private;
pub use api::control::{Capture, capture, name_thread, pause, pause_thread, resume, resume_thread};
pub use api::counting::Counting;
pub use api::domain::{Domain, pop, push};
pub use api::macros::annotate;
pub use api::range::{Range, Scope};
pub use api::range_id::{RangeId, current};
#[cfg(feature = "tracing")]
pub use api::tracing;
pub use api::wrapped::Wrapped;
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub use api::{
    control::backends,
    flight::{Flight, FlightBuilder, dump},
    recording::{Recording, RecordingBuilder, flush},
    summary::{Summary, SummaryRow},
    track::Track,
};
pub use types::event::{Event, Payload, Stream};
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub use types::recording::Lanes;
