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
//! | Open and close ranges by hand | [`Domain`] |
//! | Choose what is heard | [`pause`], [`capture`], [`Domain::set_enabled`] |
//! | Record from code | [`Recording`] |
//!
//! | Feature | Does |
//! |---|---|
//! | `enable` (default) | Builds the runtime. A library turns it off to make profiling opt-in |
//! | `disable` | Compiles everything away, in the whole build. The API stays the same |
//! | `itt` | Adds VTune. It needs a C compiler |
//! | `tracing` | Adds `annotate::tracing::layer()`, which sends `tracing`'s spans to every backend |

mod api;
#[allow(dead_code, reason = "without the runtime, nothing reads an event")]
mod event;
mod intern;
mod macros;
mod name;
mod output;
mod text;

// The one switch between the runtime and its empty twin.
#[cfg(all(
    feature = "enable",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
))]
#[expect(
    missing_docs,
    reason = "its public items are reached only through `__private`"
)]
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "some of it serves vendors that only Linux has")
)]
#[path = ""]
mod selected {
    pub(crate) mod backend;
    pub(crate) mod catalog;
    pub(crate) mod config;
    pub(crate) mod local;
    pub(crate) mod os;
    pub(crate) mod process;
    pub(crate) mod recorder;
    pub(crate) mod report;
    pub(crate) mod runtime;
}

#[cfg(not(all(
    feature = "enable",
    not(feature = "disable"),
    not(miri),
    any(target_os = "linux", target_os = "macos", windows)
)))]
#[expect(
    missing_docs,
    reason = "its public items are reached only through `__private`"
)]
#[path = ""]
mod selected {
    #[path = "disabled.rs"]
    pub(crate) mod runtime;
}

use selected::*;

// Not public API: only this crate's macros may name it, and it changes without notice.
#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use api::control::{
    Capture, backends, capture, name_thread, pause, pause_thread, resume, resume_thread,
};
pub use api::domain::{Domain, pop, push};
pub use api::range::{Range, Scope};
pub use api::recording::{Recording, RecordingBuilder, flush};
pub use api::summary::{Summary, SummaryRow};
#[cfg(feature = "tracing")]
pub use api::tracing;
pub use event::{Event, Payload, Stream};
pub use macros::annotate;
