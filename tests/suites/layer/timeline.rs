//! What spans and events become, in a trace file and under the real nsys.

use std::collections::BTreeMap;

use annotate_tests::trace::Trace;
use annotate_tests::{Nsys, Program, Scratch, Summary};

use crate::PROGRAM;

pub(crate) fn recorded(arguments: &[&str]) -> Trace {
    let scratch = Scratch::new();
    let file = scratch.join("spans.json");
    let program = Program::new(PROGRAM).env("ANNOTATE_TRACE", &file);
    program.args(arguments).run().quiet();
    Trace::read(file)
}

#[track_caller]
fn assert_outline(trace: &Trace, threads: &[(&str, &[&str])]) {
    let lines = |lines: &[&str]| Vec::from_iter(lines.iter().map(ToString::to_string));
    let expected = threads.iter().map(|&(name, all)| (name, lines(all)));
    assert_eq!(trace.outline(), BTreeMap::from_iter(expected));
}

#[track_caller]
fn assert_tour(trace: &Trace) {
    let main = [
        "spans:request",
        "db:query = -3",
        "  !db:got 2 rows [INFO] = 0.5",
        "  spans:request",
        "    !spans:retry [WARN] = 7",
    ];
    let other = [
        "spans:request = 200",
        "  !spans:user=ann ids=[1, 2] payload=text [DEBUG]",
        "!default:no target [ERROR]",
        "!hyper:3 idle [WARN]",
    ];
    assert_outline(trace, &[("main", &main), ("other", &other)]);
}

#[track_caller]
fn assert_lifetimes(trace: &Trace) {
    assert_eq!(trace.outline()["async"], ["spans:request", "db:query = -3"]);
    assert_eq!(trace.slices.len(), 7, "two ranges and five marks");
    let [request, query] = ["request", "query"].map(|name| trace.only(name));
    assert!(request.end > Some(trace.only("3 idle").start));
    assert!(query.end > Some(trace.only("retry").start));
    assert!(query.end < Some(trace.only("no target").start));
}

#[track_caller]
fn assert_destructors(trace: &Trace) {
    let caching = [
        "spans:fill",
        "spans:held",
        "spans:flush",
        "  !spans:flushed [INFO]",
    ];
    let main = ["!spans:all ended [INFO]"];
    let forgetful = ["spans:forgotten"];
    let threads = [
        ("caching", &caching[..]),
        ("forgetful", &forgetful),
        ("main", &main),
    ];
    assert_outline(trace, &threads);
    assert!(trace.only("forgotten").end.unwrap() < trace.only("all ended").start);
}

#[test]
fn spans_are_ranges_and_events_are_marks() {
    let trace = recorded(&["tour"]);
    assert_tour(&trace);
    for name in ["query", "got 2 rows"] {
        let source = trace.only(name).source.as_deref().unwrap();
        assert!(source.starts_with("tests/src/bin/spans.rs:"), "{source}");
    }
}

#[test]
fn a_lifetime_runs_from_creation_to_close() {
    assert_lifetimes(&recorded(&["tour", "lifetimes"]));
}

#[test]
fn spans_are_heard_in_destructors_and_end_with_their_thread() {
    assert_destructors(&recorded(&["destructors"]));
}

#[test]
fn one_span_has_a_range_on_each_thread_that_enters_it() {
    let mut entries = BTreeMap::new();
    for slice in recorded(&["crowd"]).slices {
        assert_eq!((&*slice.name, slice.depth), ("shared", 0));
        *entries.entry(slice.tid).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(entries.into_values()), [50; 8]);
}

/// Up to 33 spans go on as push/pop ranges, and more as start/end ranges.
#[test]
fn a_span_that_is_split_is_one_call_and_its_parts_are_few() {
    for (spans, parts) in [(3, 6), (33, 33 * 34 / 2), (1000, 1999)] {
        let scratch = Scratch::new();
        let (trace, summary) = (scratch.join("spans.json"), scratch.join("spans.csv"));
        Program::new(PROGRAM)
            .env("ANNOTATE_TRACE", &trace)
            .env("ANNOTATE_SUMMARY", &summary)
            .args(["oldest-first", &spans.to_string()])
            .run();
        let summary = Summary::read(summary);
        let row = summary.only("request");
        assert_eq!(row.calls, spans);
        assert!(
            row.p50_ns > 19_000_000,
            "the first part is lacking: {row:?}"
        );
        // Only the time on the stack is self time, and it counts once in the total.
        assert!(row.self_ns > 19_000_000, "{row:?}");
        assert_eq!(row.total_ns == row.self_ns, spans <= 33, "{row:?}");
        let too_deep = spans.saturating_sub(512);
        assert_eq!(Trace::read(trace).slices.len() as u64, parts - too_deep);
    }
}

#[test]
fn a_span_that_is_split_in_a_pause_is_one_call() {
    let scratch = Scratch::new();
    let program = Program::new(PROGRAM).env("ANNOTATE_SUMMARY", scratch.join("spans.csv"));
    program.arg("split-in-pause").run().quiet();
    let summary = Summary::read(scratch.join("spans.csv"));
    assert_eq!(["a", "b", "c"].map(|name| summary.only(name).calls), [1; 3]);
}

#[test]
fn a_recording_may_begin_inside_a_span() {
    let scratch = Scratch::new();
    let file = scratch.join("late.json");
    Program::new(PROGRAM).arg("late").arg(&file).run().quiet();
    let main = ["spans:early", "  !spans:again [INFO]", "spans:late"];
    assert_outline(&Trace::read(file), &[("main", &main)]);
}

#[test]
fn a_panic_in_another_layer_unwinds_and_ends_the_range() {
    for mode in ["entries", "lifetimes", "fields", "lifetimes+fields"] {
        assert!(!recorded(&["poisoned", mode]).only("doomed").unfinished);
    }
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsys_gets_spans_under_registered_names() {
    let profile = |scenario, mode| Nsys::new(&[]).profile([PROGRAM, scenario, mode]);
    let report = profile("tour", "entries");
    assert_tour(&report.trace);
    let is_registered = |name| report.extras_of(name)[0].registered;
    assert_eq!(
        ["request", "query", "retry", "got 2 rows"].map(is_registered),
        [true, true, true, false]
    );
    assert_lifetimes(&profile("tour", "lifetimes").trace);
    assert_destructors(&profile("destructors", "entries").trace);
    for scenario in ["crossed", "beside-guards"] {
        let trace = profile(scenario, "entries").trace;
        assert_eq!(trace.outline(), recorded(&[scenario]).outline());
    }
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_span_triggers_nsys() {
    let trigger = ["-c", "nvtx", "-p", "query@db", "--capture-range-end=stop"];
    let report = Nsys::new(&trigger).profile([PROGRAM, "tour"]);
    assert_eq!(report.trace.names(), ["query", "got 2 rows"]);
}

#[test]
fn a_span_is_reopened_when_a_key_drops_the_guard_beneath_it() {
    let trace = recorded(&["split-in-key"]);
    assert_eq!(trace.named("span").count(), 2);
    assert_eq!(trace.parent_of(trace.only("keyed")).name, "span");
}
