//! Where events go: the pools, and each vendor's profiler.

pub(super) mod copies;
pub(super) mod cuda;
mod interface;
#[cfg(all(target_os = "linux", feature = "itt"))]
mod itt;
#[cfg(target_os = "linux")]
mod mstx;
#[cfg(any(target_os = "linux", windows))]
mod nvtx;
pub(super) mod pools;
pub(super) mod records;
#[cfg(target_os = "linux")]
mod roctx;
mod set;
mod support;
mod vendors;

pub(crate) use interface::{Backend, BackendEvent, Details, Fields, Record};
pub(crate) use set::{BackendId, BackendSet};
pub(crate) use vendors::attach_vendors;
