//! The runtime and the recorder, as the traces and summaries of whole programs show them.

#![cfg(not(feature = "disable"))]

#[macro_use]
mod case;

mod cluster;
mod contents;
mod control;
mod ending;
mod failure;
mod limits;
mod model;
mod odd_places;
mod paths;
mod processes;
mod recording;
mod summary;
mod text;
mod volume;
