//! What the tests' programs share. Each holds many scenarios, and its first argument picks one.

mod children;
#[cfg(target_os = "linux")]
mod sandbox;
mod system;

use std::fmt::Debug;
use std::str::FromStr;

pub use children::{fork, in_child, wait_for_child};
#[cfg(target_os = "linux")]
pub use sandbox::refuse;
pub use system::{cpu_time, monotonic_time, on_thread, peak_memory, sleep, thread_id, wall_time};

/// A scenario's name, and its `main`.
pub type Scenario = (&'static str, fn());

/// Runs the scenario that the first argument names.
pub fn run(lists: &[&[Scenario]]) {
    let wanted: String = argument(0);
    let mut scenarios = lists.iter().copied().flatten();
    let scenario = scenarios.find(|(name, _)| *name == wanted);
    scenario.expect("a known scenario").1();
}

/// The scenario's arguments count from 1.
pub fn argument<T: FromStr<Err: Debug>>(number: usize) -> T {
    let text = std::env::args().nth(number + 1).expect("another argument");
    text.parse().unwrap()
}
