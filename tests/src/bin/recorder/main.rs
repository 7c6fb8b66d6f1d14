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
mod workers;
mod wrapping;

use scenario::{Scenario, argument, sleep};

fn main() {
    scenario::run(&[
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
        workers::SCENARIOS,
        wrapping::SCENARIOS,
    ]);
}

/// Waits until the test sends a line, or closes the input.
fn wait_for_test() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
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
