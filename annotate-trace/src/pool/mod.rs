//! The *pool*: memory into which a process writes its events, and from which anyone can read them.
//!
//! The flight recorder, an attached tool and `annotate run` all use it. `docs/flight-format.md`
//! describes the format and the protocols.
//!
//! ```text
//! PoolBytes ── Collector (Fetcher, Splitter) ──▶ rounds of segments ── Player ──▶ EventSink
//! ```

pub mod attach;
mod bytes;
mod collector;
pub mod ending;
pub mod fetch;
pub mod header;
pub mod label;
pub mod launcher;
pub mod layout;
mod losses;
pub mod note;
mod packing;
mod player;
mod round;
mod segment;
mod slots;
mod threads;
mod timeline;

pub use bytes::{PoolBytes, PoolError};
pub use collector::Collector;
pub use losses::Losses;
pub use player::{Outcome, Player};
pub use round::Round;
pub use threads::Moment;
