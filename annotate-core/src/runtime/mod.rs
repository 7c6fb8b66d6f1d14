//! From a site or a call to the backends: site → gate → stacks → backends.

mod call;
mod control;
mod domain;
mod gate;
mod keys;
mod polls;
mod range;
mod recording;
mod site;
mod span;
mod stack;
mod startup;
mod thread;
#[cfg(feature = "tracing")]
mod tracing;
mod type_path;
mod window;

pub use annotate_macros::{annotate, call, inherited};
pub use control::{CaptureGuard, capture};
pub use keys::Keys;
pub use polls::Polls;
pub use range::Guard;
pub use site::Site;
pub use span::Span;

#[cfg(feature = "tracing")]
pub(crate) use self::tracing::Bridge;
pub(crate) use crate::catalog::{DomainInfo, too_many_domains};
pub(crate) use crate::recorder::write_table;
pub(crate) use control::{backends, set_paused};
pub(crate) use domain::DomainCalls;
pub(crate) use recording::{Recording, flush};
pub(crate) use thread::{name_thread, set_thread_paused};
