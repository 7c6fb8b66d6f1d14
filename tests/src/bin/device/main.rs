//! Usage: `device SCENARIO`. The programs that the tests of device time run.

mod driver;
mod gpu;
mod streams;
mod tracks;

/// A scenario's name, and its `main`.
type Scenario = (&'static str, fn());

const MILLISECOND: u64 = 1_000_000;

fn main() {
    let scenarios = [tracks::SCENARIOS, streams::SCENARIOS, gpu::SCENARIOS];
    let wanted = std::env::args().nth(1).expect("a scenario");
    let mut scenarios = scenarios.into_iter().flatten();
    let scenario = scenarios.find(|(name, _)| *name == wanted);
    scenario.expect("a known scenario").1();
}

fn sleep(milliseconds: u64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
}
