//! The attribute and the macros: what they record, what they refuse, and that they change nothing.

#[cfg(not(feature = "disable"))]
mod build_dependency;
mod cases;
mod compiled_away;
mod errors;
mod generated_code;
#[cfg(not(feature = "disable"))]
mod other_macros;
mod package;
#[cfg(not(feature = "disable"))]
mod ranges;
