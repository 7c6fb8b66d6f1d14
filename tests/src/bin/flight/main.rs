//! Usage: `flight SCENARIO [ARGUMENT...]`. The programs that the suite `flight` runs.

mod allocator;
mod deaths;
mod hosts;
mod recent;

use std::fmt::Debug;
use std::str::FromStr;

/// A scenario's name, and its `main`.
type Scenario = (&'static str, fn());

fn main() {
    let wanted: String = argument(0);
    let scenarios = [
        allocator::SCENARIOS,
        deaths::SCENARIOS,
        hosts::SCENARIOS,
        recent::SCENARIOS,
    ];
    let mut scenarios = scenarios.into_iter().flatten();
    let scenario = scenarios.find(|(name, _)| *name == wanted);
    scenario.expect("a known scenario").1();
}

/// The scenario's arguments count from 1.
fn argument<T: FromStr<Err: Debug>>(number: usize) -> T {
    let text = std::env::args().nth(number + 1).expect("another argument");
    text.parse().unwrap()
}

/// Says so, and waits until the test sends a line or closes the input.
fn ready() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn sleep(milliseconds: u64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
}

/// Records `count` ranges named `tick`, whose payloads count from 0.
fn ticks(count: u64) {
    for number in 0..count {
        annotate::scope!("tick", payload = number);
    }
}

fn wait_for_child(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the child failed");
}

/// Runs `work` in a forked child, which then ends without its exit handlers.
fn in_child(work: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the scenarios fork while they have one thread.
    let child = unsafe { libc::fork() };
    if child == 0 {
        work();
        exit_at_once();
    }
    child
}

fn exit_at_once() -> ! {
    // SAFETY: it ends the process.
    unsafe { libc::_exit(0) }
}
