//! The attribute and the macros: what they record, what they refuse, and that they change nothing.

mod cases;
mod compiled_away;
mod errors;
mod generated_code;
mod package;
#[cfg(not(feature = "disable"))]
mod ranges;
