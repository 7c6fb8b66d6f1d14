//! From a pool's bytes to events.
//!
//! ```text
//! PoolBytes ── Collector (Fetcher, Splitter) ──▶ rounds of segments ── Player ──▶ EventSink
//! ```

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
