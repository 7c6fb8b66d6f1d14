//! One attribute that sends ranges to whichever profiler is attached, or to a trace file.
//!
//! ```
//! use annotate::{Domain, Event};
//!
//! static NET: Domain = Domain::new("net");
//!
//! let _connecting = NET.scope(Event::new("connect").payload(443));
//! ```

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
