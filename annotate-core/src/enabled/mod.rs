//! The library with its runtime. It offers `api` the same names as `disabled.rs` does.
//!
//! The modules are in the order of their layers: each imports only from those below it.

#![expect(
    missing_docs,
    reason = "its public items are reached only through `__private`"
)]
#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "some of it serves vendors that only Linux has")
)]

mod frontend;

mod lifecycle;

mod runtime;

mod backend;

mod catalog;

mod config;

mod sys;

pub use annotate_macros::{annotate, call, inherited};
pub(crate) use annotate_trace::model::RangeId;
pub(crate) use annotate_trace::summary::{SummaryRow, table};
pub(crate) use catalog::{DomainInfo, warn_of_too_many_domains};
#[cfg(feature = "tracing")]
pub(crate) use frontend::TracingLayer;
pub use frontend::{CaptureGuard, LazyPolls, Polls, Site, capture, foreign};
pub(crate) use frontend::{
    DomainCalls, Recording, backends, current, dump, flush, may_hear_spans, name_thread, record,
    record_span, set_paused, start_flight,
};
pub(crate) use runtime::set_thread_paused;
pub use runtime::{Guard, Keys, StartEndRange};
