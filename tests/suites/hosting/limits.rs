//! The tool's memory stops growing, it says so once, and it goes on recording.

use annotate_tests::{Outcome, Scratch, Summary};

use crate::{record_with_messages, samples, scenario};

/// The scenario's first half reaches the limit.
#[track_caller]
fn assert_bounded(outcome: &Outcome, most_mib: u64) {
    let (in_all, second_half) = outcome.stdout.trim().split_once(' ').unwrap();
    let mib = |kib: &str| kib.parse::<u64>().unwrap() >> 10;
    assert!(mib(in_all) < most_mib && mib(second_half) < 2, "{outcome}");
}

#[track_caller]
fn summarize(what: &str) -> (Summary, Outcome) {
    let scratch = Scratch::new();
    let path = scratch.join("summary.csv");
    let outcome = scenario("too-many")
        .arg(what)
        .env("ANNOTATE_SUMMARY", &path)
        .run();
    let summary = Summary::read(path);
    assert_eq!(summary.only("before").calls, 2);
    (summary, outcome)
}

#[test]
fn a_million_distinct_strings_are_all_counted() {
    // A summary in a file is rewritten on a timer, which takes memory. One on stderr waits for exit.
    let untimed = scenario("too-many strings").env("ANNOTATE_SUMMARY", "1");
    assert_bounded(&untimed.run(), 48);
    let (summary, outcome) = summarize("strings");
    let is_ours = |line: &&str| line.contains("more than 262144 registered NVTX strings");
    assert_eq!(
        outcome.stderr.lines().filter(is_ours).count(),
        1,
        "{outcome}"
    );
    assert_eq!(summary.calls(), 1_000_003);
    // The first has a label, and the second is beyond the limit on labels.
    assert_eq!(summary.only("name 4000").calls, 1);
    assert_eq!(summary.only("name 5000").calls, 1);
}

#[test]
fn long_strings_are_limited_by_their_bytes() {
    let (summary, outcome) = summarize("long-strings");
    assert_bounded(&outcome, 32);
    outcome.one_message(&["16 MiB", "\"(other)\""]);
    // One in a thousand is used, and 4,194 fit.
    assert_eq!(summary.only("(other)").calls, 5);
    assert_eq!(summary.only("after").calls, 1);
}

#[test]
fn a_string_that_is_registered_again_takes_no_room() {
    let (summary, outcome) = summarize("equal-strings");
    assert_bounded(&outcome.quiet(), 4);
    assert_eq!(summary.only("same").calls, 300_000);
}

#[test]
fn ranges_that_are_never_ended_are_limited() {
    let flying = scenario("too-many open-ranges").env("ANNOTATE_FLIGHT", "100k");
    let outcome = flying.run();
    assert_bounded(&outcome, 48);
    outcome.one_message(&["262144 NVTX start/end ranges are open"]);
}

#[test]
fn further_categories_are_left_off_their_events() {
    let (trace, outcome) = record_with_messages(scenario("too-many categories"));
    outcome.one_message(&["more than 4096 NVTX categories"]);
    assert_eq!(trace.named("mark").count(), 10_000);
    let categories = Vec::from_iter(trace.slices.iter().filter_map(|it| it.category.clone()));
    assert_eq!(
        categories,
        Vec::from_iter((1..=4096).map(|it| it.to_string()))
    );
}

#[test]
fn further_counters_are_left_out() {
    let (trace, outcome) = record_with_messages(scenario("too-many counters"));
    outcome.one_message(&["more than 4096 NVTX counters"]);
    assert_eq!(trace.samples.len(), 4096);
}

#[test]
fn names_for_threads_that_never_come_are_dropped() {
    let (trace, outcome) = record_with_messages(scenario("too-many thread-names"));
    assert_bounded(&outcome.quiet(), 12);
    assert_eq!(trace.thread_of(trace.only("after")), "still named");
}

#[test]
fn counters_keep_their_names_when_strings_cannot() {
    let (trace, outcome) = record_with_messages(scenario("late-counters"));
    outcome.one_message(&["registered NVTX strings"]);
    assert_eq!(
        samples(&trace),
        ["first default = Integer(1)", "second default = Integer(1)"]
    );
}

#[test]
fn pops_pair_with_pushes_beyond_the_limit_on_depth() {
    let outcome = scenario("too-deep").env("ANNOTATE_FLIGHT", "1").run();
    outcome.one_message(&["65536 open ranges"]);
}
