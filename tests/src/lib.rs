//! The harness of the whole-program tests. Whatever goes wrong in it is a panic, which fails the test.

mod build;
#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod lab;
mod program;
mod scratch;
mod summary;
pub mod trace;

pub use build::Build;
pub use program::{Outcome, Program, Running, command_line};
pub use scratch::Scratch;
pub use summary::{Summary, SummaryRow};
#[cfg(target_os = "linux")]
pub use {
    calls::Calls,
    lab::{Lab, Profiler, stand_in},
};

/// The root of the repository.
pub fn repository() -> &'static std::path::Path {
    let tests = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the package is in a workspace")
}
