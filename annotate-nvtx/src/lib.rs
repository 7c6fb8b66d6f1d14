//! An NVTX tool. Named in `NVTX_INJECTION64_PATH`, it sends the ranges, marks and counters of every
//! NVTX client in a process wherever `annotate`'s own go. `docs/nvtx-tool.md` is its manual.
//!
//! Every handle that it gives out is a number, so a wrong one reads no memory. Every table has a
//! limit, and is either lock-free or made anew in a forked child.
//!
//! The modules are in the order of their layers: each imports only from those below it.

#![cfg(target_os = "linux")]

mod handshake;

mod calls;
mod counters;

mod attributes;
mod labels;
mod level;
mod ranges;
mod scopes;
mod threads;

mod categories;

mod domains;
mod strings;

mod table;
mod text;
