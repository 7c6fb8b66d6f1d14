//! The ways in. Each turns what the program does into calls of the runtime's interface.

mod control;
mod counting;
mod device;
mod domain;
mod flight;
pub mod foreign;
mod guard;
mod polls;
mod range_id;
mod recording;
mod site;
#[cfg(feature = "tracing")]
mod tracing;
mod type_path;

#[cfg(feature = "tracing")]
pub(crate) use self::tracing::TracingLayer;
pub use control::{CaptureGuard, capture};
pub(crate) use control::{backends, name_thread, set_paused};
pub(crate) use counting::count_allocation;
pub(crate) use device::{may_hear_spans, record_span};
pub(crate) use domain::DomainCalls;
pub(crate) use flight::start_flight;
pub use guard::Guard;
pub use polls::{LazyPolls, Polls};
pub(crate) use range_id::{current, record};
pub(crate) use recording::{dump, flush, start_recording};
pub use site::Site;
