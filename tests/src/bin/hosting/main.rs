//! Usage: `hosting SCENARIO [ARGUMENT] [fail]`. The NVTX client that the suite `hosting` runs.
//!
//! It names neither `annotate` nor the harness, so the tool's copy of the library is the only one.

mod bad_input;
mod client;
mod limits;
mod processes;
mod tour;

use scenario::{Scenario, argument};

fn main() {
    client::attach();
    scenario::run(&[
        bad_input::SCENARIOS,
        limits::SCENARIOS,
        processes::SCENARIOS,
        tour::SCENARIOS,
    ]);
    // A flight file stays only then.
    if std::env::args().any(|argument| argument == "fail") {
        std::process::exit(3);
    }
}
