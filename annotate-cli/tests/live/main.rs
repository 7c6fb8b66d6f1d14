//! The command beside running and dead processes: flight files, `-p`, `record`, `run` and `top`.
//!
//! The programs are in `tests/watched`.

#![cfg(target_os = "linux")]

mod attach;
mod copies;
mod diff;
mod flight;
#[expect(dead_code, reason = "the suite `command` uses the rest")]
#[path = "../command/folder.rs"]
mod folder;
mod hangs;
mod host;
mod languages;
mod nvtx_tool;
mod record;
mod run;
mod run_resources;
mod runtime_alone;
mod samples;
mod stalled_tool;
mod top;
mod usage;
mod window;
