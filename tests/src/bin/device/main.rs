//! Usage: `device SCENARIO`. The programs that the tests of device time run.

mod driver;
mod gpu;
mod streams;
mod tracks;

use scenario::{Scenario, sleep};

const MILLISECOND: u64 = 1_000_000;

fn main() {
    scenario::run(&[tracks::SCENARIOS, streams::SCENARIOS, gpu::SCENARIOS]);
}
