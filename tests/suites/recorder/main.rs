//! The runtime and the recorder, as the traces and summaries of whole programs show them.

#![cfg(not(feature = "disable"))]

#[macro_use]
mod case;

mod cluster;
mod contents;
mod control;
mod ending;
mod failure;
mod fields;
// qemu-user 7 dies when the child of a process with threads starts one, and shows a new start time
// after an `exec`.
#[cfg(not(emulated))]
mod forks;
mod host;
mod limits;
mod model;
mod nesting;
mod odd_places;
mod parents;
mod paths;
mod processes;
mod recording;
// qemu-user ignores a limit on addresses, refuses a seccomp filter, and adds memory of its own.
#[cfg(not(emulated))]
mod resources;
mod slow_output;
mod smaller;
mod summary;
mod summary_output;
mod text;
mod typed_values;
mod volume;
// As for `forks`.
#[cfg(not(emulated))]
mod workers;
mod wrapping;
