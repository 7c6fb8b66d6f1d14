//! The harness of the whole-program tests. Whatever goes wrong in it is a panic, which fails the test.

pub mod arbitrary;
mod build;
#[cfg(target_os = "linux")]
mod calls;
mod dylib;
#[cfg(target_os = "linux")]
mod inbox;
#[cfg(target_os = "linux")]
mod lab;
pub mod model;
mod nsys;
mod nvtx_clients;
mod pool_reader;
mod program;
mod scratch;
mod summary;
pub mod trace;
mod waiting;

pub use build::Build;
pub use dylib::DylibWorkspace;
pub use nsys::{Nsys, NsysReport, NvtxExtras};
pub use nvtx_clients::{compile_nvtx_client, installed, nvtx_tool};
pub use pool_reader::PoolReader;
#[cfg(target_os = "linux")]
pub use program::own_core;
pub use program::{Outcome, Program, Running, command_line};
pub use scenario::{monotonic_time, on_thread, peak_memory, sleep, thread_id, wall_time};
pub use scratch::Scratch;
pub use summary::{Summary, SummaryRow};
pub use waiting::{eventually, wait_until};
#[cfg(target_os = "linux")]
pub use {
    calls::Calls,
    inbox::Inbox,
    lab::{Lab, Profiler, stand_in, static_program},
};

/// Every Rust example in the README and the manual is a doctest.
#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

/// The root of the repository.
pub fn repository() -> &'static std::path::Path {
    let tests = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the package is in a workspace")
}
