//! The *pool*: memory into which a process writes its events, and from which anyone can read them.
//!
//! The flight recorder, a watcher and `annotate run` all use it. `docs/flight-format.md`
//! describes the format and the protocols.

pub mod attach;
mod bytes;
pub mod ending;
pub mod header;
pub mod label;
pub mod launcher;
pub mod layout;
pub mod memo;
#[cfg(feature = "outputs")]
mod reader;
mod slots;

pub use bytes::{PoolBytes, PoolError};
#[cfg(feature = "outputs")]
pub use reader::*;
