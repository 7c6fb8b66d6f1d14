//! The short examples: what each prints when it is run as it is, and the ranges that it opens.

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Program, Scratch};

/// Runs the example twice, for its output with nothing set and for its trace.
fn run(example: &str) -> (String, Trace) {
    let executable = Build::package("annotate-short-examples").example(example);
    let scratch = Scratch::new();
    let file = scratch.join("app.pftrace");
    let traced = Program::new(&executable).env("ANNOTATE_TRACE", &file);
    traced.run().quiet();
    let plain = Program::new(&executable).run().quiet();
    (plain.stdout, Trace::read(file))
}

/// The `calls` column of a printed summary.
#[track_caller]
fn printed_calls(output: &str, name: &str) -> usize {
    let mut rows = output.lines().map(|line| {
        let cells = line.split("  ").map(str::trim);
        Vec::from_iter(cells.filter(|cell| !cell.is_empty()))
    });
    let row = rows.find(|cells| cells.get(1) == Some(&name));
    row.expect(output)[2].parse().unwrap()
}

#[test]
fn functions_has_a_range_for_each_function_and_method() {
    let (output, trace) = run("functions");
    assert!(output.starts_with("forward(1) = 42\nNothing"), "{output}");
    assert_eq!(
        trace.outline()["main"],
        [
            "io:load",
            "model:Model::forward",
            "  model:Model::layer = 0",
            "  model:Model::layer = 1",
            "  model:Model::layer = 2",
            "  model:activate",
        ]
    );
}

#[test]
fn recording_counts_only_the_calls_after_its_start() {
    let (output, trace) = run("recording");
    assert!(output.starts_with("168 primes\n"), "{output}");
    assert!(output.contains("calls of is_prime: 998\n"), "{output}");
    assert_eq!(printed_calls(&output, "count_primes"), 1);
    assert_eq!(trace.named("count_primes").count(), 2);
    assert_eq!(trace.named("is_prime").count(), 8 + 998);
}

#[test]
fn polls_has_a_range_for_each_request_and_its_work_inside_a_poll() {
    let (output, trace) = run("polls");
    assert_eq!(printed_calls(&output, "handle"), 3);
    // A thread that is held up for the whole sleep finishes in one poll.
    assert!(printed_calls(&output, "handle (poll)") >= 3);

    let mut requests = trace.outline()["async"].clone();
    requests.sort();
    assert_eq!(requests, [1, 2, 3].map(|id| format!("serve:handle = {id}")));
    let depths = Vec::from_iter(trace.named("render").map(|render| render.depth));
    assert_eq!(depths, [1; 3]);
}

#[test]
fn capture_keeps_three_steps() {
    let (output, trace) = run("capture");
    assert_eq!(printed_calls(&output, "step"), 3);
    let steps = [10, 11, 12].map(|number| format!("train:step = {number}"));
    assert_eq!(trace.outline()["main"], steps);
}
