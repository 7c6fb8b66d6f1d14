//! The *pool*: memory into which a process writes its events, and from which anyone can read them.
//!
//! The flight recorder, an attached tool and `annotate run` all use it. `docs/flight-format.md`
//! describes the format and the protocols.
//!
//! ```text
//! PoolBytes ── Fetcher ──▶ chunks ── Splitter ──▶ segments ── Player ──▶ EventSink
//! ```

pub mod attach;
mod bytes;
pub mod fetch;
pub mod header;
pub mod label;
pub mod launcher;
pub mod layout;
pub mod note;
mod player;
mod reader;
mod segment;
mod slots;
mod timeline;

pub use bytes::{PoolBytes, PoolError};
pub use reader::{Losses, Outcome, PoolReader};
