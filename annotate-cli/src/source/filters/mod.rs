//! The filters that need to know more of a range than its beginning says: its late fields, its outcome
//! and its ancestors, which may come later in the file. So the file is read once ahead.
//!
//! ```text
//! first read ──▶ look_ahead ──▶ lineage, on disk ──▶ sieve ◀── any later read
//! ```

mod condition;
mod facts;
mod flags;
mod lineage;
mod look_ahead;
mod pages;
mod seen;
mod sieve;
mod steps;

pub(crate) use facts::INHERITED_VALUE;
#[cfg(target_os = "linux")]
pub(crate) use flags::Ending;
pub(super) use flags::Filters;
pub(crate) use flags::parse_field_name;
pub(super) use look_ahead::{Foresight, LookAhead};
pub(super) use pages::Store;
pub(super) use sieve::Sieve;
