//! Usage: `hosting SCENARIO [ARGUMENT] [fail]`. The NVTX client that the suite `hosting` runs.
//!
//! It names neither `annotate` nor the harness, so the tool's copy of the library is the only one.

mod bad_input;
mod client;
mod limits;
mod processes;
#[expect(dead_code, unreachable_pub, reason = "it is the harness's file")]
#[path = "../../system.rs"]
mod system;
mod tour;

/// A scenario's name, and its `main`.
type Scenario = (&'static str, fn());

fn main() {
    let scenarios = [
        bad_input::SCENARIOS,
        limits::SCENARIOS,
        processes::SCENARIOS,
        tour::SCENARIOS,
    ];
    let wanted = std::env::args().nth(1).expect("a scenario");
    let mut scenarios = scenarios.into_iter().flatten();
    let scenario = scenarios.find(|(name, _)| *name == wanted);
    client::attach();
    scenario.expect("a known scenario").1();
    // A flight file stays only then.
    if std::env::args().any(|argument| argument == "fail") {
        std::process::exit(3);
    }
}

fn argument() -> String {
    std::env::args().nth(2).expect("an argument")
}
