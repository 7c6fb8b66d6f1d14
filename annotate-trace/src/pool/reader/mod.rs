//! From a pool's bytes to events.
//!
//! ```text
//! PoolBytes ── Collector (Fetcher, Splitter) ──▶ rounds of segments ── Player ──▶ EventSink
//! ```
//!
//! Most of it is generic or inline, and so is compiled only for a program that reads a pool.

mod collector;
pub mod fetch;
mod losses;
mod packing;
mod player;
mod round;
mod segment;
mod threads;
mod timeline;

pub use collector::Collector;
pub use losses::Losses;
pub use player::{Outcome, Player};
pub use round::Round;
pub use threads::Moment;
