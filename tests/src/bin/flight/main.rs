//! Usage: `flight SCENARIO [ARGUMENT...]`. The programs that the suite `flight` runs.

mod allocator;
mod deaths;
mod hosts;
mod recent;

use scenario::{Scenario, argument, sleep, wait_for_child};

fn main() {
    scenario::run(&[
        allocator::SCENARIOS,
        deaths::SCENARIOS,
        hosts::SCENARIOS,
        recent::SCENARIOS,
    ]);
}

/// Says so, and waits until the test sends a line or closes the input.
fn ready() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Records `count` ranges named `tick`, whose payloads count from 0.
fn ticks(count: u64) {
    for number in 0..count {
        annotate::scope!("tick", payload = number);
    }
}

/// Runs `work` in a forked child, which then ends without its exit handlers.
fn in_child(work: impl FnOnce()) {
    scenario::in_child(|| {
        work();
        exit_at_once();
    });
}

fn exit_at_once() -> ! {
    // SAFETY: it ends the process.
    unsafe { libc::_exit(0) }
}
