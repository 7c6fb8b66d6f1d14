//! Usage: `recorder SCENARIO [ARGUMENT...]`. The programs that the recorder's tests run.

mod contents;
mod control;
mod ending;
mod failure;
mod fields;
mod host;
mod limits;
mod nesting;
mod parents;
mod processes;
mod recording;
mod resources;
mod smaller;
mod summaries;
mod volume;
mod wrapping;

use std::fmt::Debug;
use std::str::FromStr;

/// A scenario's name, and its `main`.
type Scenario = (&'static str, fn());

fn main() {
    let scenarios = [
        contents::SCENARIOS,
        control::SCENARIOS,
        ending::SCENARIOS,
        failure::SCENARIOS,
        fields::SCENARIOS,
        host::SCENARIOS,
        limits::SCENARIOS,
        nesting::SCENARIOS,
        parents::SCENARIOS,
        processes::SCENARIOS,
        recording::SCENARIOS,
        resources::SCENARIOS,
        smaller::SCENARIOS,
        summaries::SCENARIOS,
        volume::SCENARIOS,
        wrapping::SCENARIOS,
    ];
    let wanted: String = argument(0);
    let mut scenarios = scenarios.into_iter().flatten();
    let scenario = scenarios.find(|(name, _)| *name == wanted);
    scenario.expect("a known scenario").1();
}

/// The scenario's arguments count from 1.
fn argument<T: FromStr<Err: Debug>>(number: usize) -> T {
    let text = std::env::args().nth(number + 1).expect("another argument");
    text.parse().unwrap()
}

/// Waits until the test sends a line, or closes the input.
fn wait_for_test() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn sleep(milliseconds: u64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
}

fn sleep_for_ever() -> ! {
    loop {
        std::thread::park();
    }
}

/// Records `count` ranges named `tick`, whose payloads count from 0.
fn ticks(count: u64) {
    for number in 0..count {
        annotate::scope!("tick", payload = number);
    }
}
