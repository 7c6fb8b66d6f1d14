//! The reading subcommands, run as a user runs them.

#![cfg(target_os = "linux")]

mod bounds;
mod breakdown;
mod convert;
mod crossing;
mod damage;
mod device;
mod diff;
mod duckdb;
mod examples;
mod filters;
mod folder;
mod foreign;
mod inputs;
mod joining;
mod odd_events;
mod page;
mod report;
mod samples;
mod saved_summaries;
mod slowest;
mod stacks;
mod stored_data;
mod stragglers;
mod terminal;
mod text;
mod timeline;
mod usage;
