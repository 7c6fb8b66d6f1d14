//! Traces as plain data and pure functions: no globals, system calls or `unsafe`.
//!
//! ```text
//! records ── Replay ───────────────▶ events ──▶ EventSink: an Encoder, or the Summarizer
//! a pool ─── Collector ── Player ──▶
//! ```
//!
//! Whatever a trace says of a process, its clocks and its labels is passed in, so a trace can be
//! made by a process other than the one that it describes.
//!
//! This crate serves `annotate-core` and `annotate-cli`, which pin its version.
//! Its API may change in any release.

#![forbid(unsafe_code)]
#![cfg_attr(
    not(feature = "outputs"),
    allow(
        dead_code,
        unused_imports,
        reason = "some of it serves only the outputs"
    )
)]

pub mod clock;
pub mod details;
pub mod device;
pub mod domain_filter;
pub mod drawing;
#[cfg(feature = "outputs")]
pub mod encoder;
pub mod fields;
pub mod file_kind;
#[cfg(feature = "outputs")]
pub mod filter;
#[cfg(feature = "outputs")]
pub mod format;
mod forwarding;
#[cfg(feature = "outputs")]
mod id_map;
pub mod list;
pub mod meters;
pub mod model;
pub mod nvtx_tool;
pub mod path_pattern;
pub mod pool;
pub mod quantity;
pub mod record;
#[cfg(feature = "outputs")]
pub mod replay;
pub mod steps;
#[cfg(feature = "outputs")]
pub mod summary;
pub mod text;
pub mod usage;
