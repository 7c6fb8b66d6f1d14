//! The reading subcommands, run as a user runs them.

#![cfg(target_os = "linux")]

mod bounds;
mod convert;
mod crossing;
mod damage;
mod device;
mod diff;
mod examples;
mod folder;
mod foreign;
mod inputs;
mod joining;
mod odd_events;
mod report;
mod saved_summaries;
mod slowest;
mod stacks;
mod stored_data;
mod stragglers;
mod terminal;
mod text;
mod timeline;
mod usage;
