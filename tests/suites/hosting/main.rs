//! `annotate-nvtx`, the NVTX tool: under a client of our own, and under real ones.

#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod bad_input;
mod calls;
mod limits;
mod outputs;
mod processes;
mod real;

use annotate_tests::trace::Trace;
use annotate_tests::{Outcome, Program, Scratch, nvtx_tool};

const CLIENT: &str = env!("CARGO_BIN_EXE_hosting");

fn hosted(client: Program) -> Program {
    client.env("NVTX_INJECTION64_PATH", nvtx_tool())
}

/// A scenario of the program `hosting` and its arguments, under the tool.
fn scenario(words: &str) -> Program {
    hosted(Program::new(CLIENT).args(words.split(' ')))
}

#[track_caller]
fn record_with_messages(client: Program) -> (Trace, Outcome) {
    let scratch = Scratch::new();
    let path = scratch.join("trace.pftrace");
    let outcome = client.env("ANNOTATE_TRACE", &path).run();
    (Trace::read(path), outcome)
}

/// The trace of a client that succeeds with no message.
#[track_caller]
fn record(client: Program) -> Trace {
    let (trace, outcome) = record_with_messages(client);
    outcome.quiet();
    trace
}

/// Each sample, as `NAME DOMAIN = VALUE`.
fn samples(trace: &Trace) -> Vec<String> {
    let samples = trace.samples.iter();
    samples
        .map(|it| format!("{} = {:?}", it.counter, it.value))
        .collect()
}
