//! The library with its runtime. It offers `api` the same names as `disabled.rs` does.
//!
//! The modules are in the order of their layers: each imports only from those below it.

#![expect(
    missing_docs,
    reason = "its public items are reached only through `__private`"
)]
#![cfg_attr(
    not(all(target_os = "linux", feature = "recorder")),
    allow(
        dead_code,
        unused_imports,
        reason = "some of it serves only the recorder, or Linux's vendors"
    )
)]

mod frontend;

mod lifecycle;

// The one choice between the recorder and its empty twin.
#[cfg(not(feature = "recorder"))]
mod no_recorder;
#[cfg(not(feature = "recorder"))]
use no_recorder as recorder;
#[cfg(feature = "recorder")]
mod recorder;

mod runtime;

mod backend;

mod catalog;

mod config;

mod sys;

pub use annotate_macros::{annotate, call, inherited};
pub(crate) use annotate_trace::model::RangeId;
pub(crate) use catalog::{DomainInfo, warn_of_too_many_domains};
#[cfg(feature = "tracing")]
pub(crate) use frontend::TracingLayer;
pub use frontend::{CaptureGuard, Guard, LazyPolls, Polls, Site, capture, foreign};
pub(crate) use frontend::{
    DomainCalls, backends, count_allocation, current, dump, flush, may_hear_spans, name_thread,
    record, record_span, set_paused, start_flight, start_recording,
};
pub(crate) use recorder::{Measure, Recording, SummaryRow, table};
pub use runtime::{Keys, StartEndRange};
pub(crate) use runtime::{link_stream_timer, set_thread_paused};
