//! Ranges before `main`, in destructors, while unwinding and inside the global allocator.

use annotate_tests::Program;
use annotate_tests::trace::{Kind, Number};

use crate::case::Case;

const PROGRAM: &str = env!("CARGO_BIN_EXE_odd-places");

cases! {
    perfetto: ranges_are_heard_in_odd_places;
}

fn ranges_are_heard_in_odd_places(case: &Case) {
    let program = case.traced(Program::new(PROGRAM));
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    assert_eq!(run.stdout, "done\n");
    let trace = case.trace();
    assert!(trace.slices.iter().all(|slice| !slice.unfinished));

    for place in [
        "before main",
        "early thread-local",
        "late thread-local",
        "key destructor",
        "panic hook",
        "unwinding",
        "main's thread-local",
        "atexit",
        "first atexit",
        "fini_array",
    ] {
        let kinds = Vec::from_iter(trace.named(place).map(|slice| slice.kind));
        assert_eq!(
            kinds,
            [Kind::PushPop, Kind::StartEnd, Kind::Mark],
            "{place}"
        );
    }
    assert!(trace.only("left open").end <= Some(trace.only("unwound").start));

    let allocations = trace.named("Annotated::alloc");
    let boxes = allocations.filter(|slice| slice.payload == Some(Number::Integer(1234)));
    assert_eq!(boxes.count(), 10_000);
    assert_eq!(trace.named("free 1234").count(), 10_000);
    // The writer allocates too, and must not show.
    assert_eq!(trace.threads.len(), 2, "{:?}", trace.threads);
}

#[test]
fn odd_places_are_safe_with_nothing_attached_or_a_bad_set_up() {
    assert_eq!(Program::new(PROGRAM).run().quiet().stdout, "done\n");
    let run = Program::new(PROGRAM).env("ANNOTATE_TRACE", "%z").run();
    assert_eq!(run.one_message(&["%z"]).stdout, "done\n");
}
