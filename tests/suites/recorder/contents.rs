//! What a trace shows of each kind of event.

use annotate_tests::trace::Kind::{Mark, PushPop, StartEnd};
use annotate_tests::trace::Number::{Float, Integer};

use crate::case::{Case, numbers};

cases! {
    perfetto: every_kind_of_event_is_on_its_lane, threads_have_names, times_are_on_the_clock,
        a_run_with_no_event_leaves_a_trace;
}

fn every_kind_of_event_is_on_its_lane(case: &Case) {
    let run = case.scenario("every-kind").run().quiet();
    let [main, worker, line] = numbers(&run.stdout).try_into().unwrap();
    let trace = case.trace();

    let slices = trace.slices.iter();
    let slices = slices.map(|s| (s.kind, &*s.domain, &*s.name, s.tid, s.depth, s.payload));
    assert_eq!(
        Vec::from_iter(slices),
        [
            (StartEnd, "net", "request", None, 0, Some(Integer(7))),
            (StartEnd, "net", "overlapping", None, 0, None),
            (PushPop, "io", "load", Some(main), 0, Some(Integer(-3))),
            (PushPop, "io", "parse", Some(main), 1, None),
            (Mark, "io", "cache miss", Some(main), 2, Some(Float(0.5))),
            (PushPop, "a", "first", Some(main), 0, None),
            (PushPop, "b", "second", Some(main), 0, None),
            (PushPop, "default", "batch worker", Some(worker), 0, None),
        ]
    );
    assert!(
        trace
            .slices
            .iter()
            .all(|s| s.pid == run.pid && !s.unfinished)
    );
    assert!(trace.processes[&run.pid].contains("recorder"));

    let load = trace.only("load");
    let source = format!("tests/src/bin/recorder/contents.rs:{}", line + 2);
    assert_eq!(load.source, Some(source));
    assert_eq!(load.category.as_deref(), Some("disk"));
    assert_eq!(trace.only("parse").category, None);
    assert_eq!(trace.only("first").source, None);

    let end = |name| trace.only(name).end.unwrap();
    let start = |name| trace.only(name).start;
    assert!([start("second"), end("first"), end("second")].is_sorted());
    assert!([start("batch worker"), end("request"), end("batch worker")].is_sorted());
    assert!(end("batch worker") <= end("overlapping"));

    let samples = trace.samples.iter().map(|s| (&*s.counter, s.value));
    let expected = [Integer(4), Float(2.5)].map(|value| ("queue length io", value));
    assert_eq!(Vec::from_iter(samples), expected);
    assert!([end("load"), trace.samples[0].time, start("first")].is_sorted());
}

fn threads_have_names(case: &Case) {
    case.scenario("thread-names").run().quiet();
    let trace = case.trace();
    let thread_of = |mark| trace.thread_of(trace.only(mark));
    assert_eq!(thread_of("rust"), "a name longer t");
    assert_eq!(thread_of("system"), "from-the-system");
    assert_eq!(thread_of("before"), "pool \"3\"\n");
    assert_eq!(thread_of("after"), "renamed");
}

fn times_are_on_the_clock(case: &Case) {
    // Far more than the recorder's error, and far less than a wrong clock's.
    const SLACK: i64 = 1_000_000;
    let run = case.scenario("clocks").run().quiet();
    let trace = case.trace();
    assert_eq!(trace.slices.len(), 4);
    for (mark, line) in trace.slices.iter().zip(run.stdout.lines()) {
        let times = numbers::<i64>(line);
        let bounds = &times[if case.is_json() { 0 } else { 2 }..];
        let times = [bounds[0] - SLACK, mark.start, bounds[1] + SLACK];
        assert!(times.is_sorted(), "{times:?}");
    }
}

fn a_run_with_no_event_leaves_a_trace(case: &Case) {
    let run = case.scenario("nothing").run().quiet();
    let trace = case.trace();
    assert_eq!(trace.slices, []);
    assert_eq!(Vec::from_iter(trace.processes.keys()), [&run.pid]);
}
