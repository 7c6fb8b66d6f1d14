//! From events to facts. Nothing here prints.

pub(crate) mod breakdown;
pub(crate) mod call_tree;
pub(crate) mod comparison;
pub(crate) mod layout;
pub(crate) mod ranges;
pub(crate) mod row_identity;
pub(crate) mod runs;
pub(crate) mod sampled_rows;
pub(crate) mod slow_calls;
pub(crate) mod stacks;
pub(crate) mod stragglers;
pub(crate) mod summaries;
#[cfg(target_os = "linux")]
pub(crate) mod trigger;
