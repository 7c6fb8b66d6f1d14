//! Threads that race, forked children, and calls as a thread or the process ends.

use annotate_tests::trace::Trace;
use annotate_tests::{Scratch, Summary};

use crate::{record, samples, scenario};

#[test]
fn a_range_has_its_cpu_time_and_nothing_that_only_rust_could_tell() {
    let scratch = Scratch::new();
    scenario("wait")
        .env("ANNOTATE_SUMMARY", scratch.join("a.csv"))
        .run()
        .quiet();
    let summary = Summary::read(scratch.join("a.csv"));
    let row = summary.only("waits");
    assert!(row.cpu_ns.unwrap() < row.total_ns / 20, "{row:?}");
    assert_eq!((row.allocations, row.panicked), (None, None));
}

#[test]
fn threads_that_race_lose_nothing() {
    let trace = record(scenario("race"));
    let expected = (0..500).map(|number| (format!("race:name {number}"), 16));
    assert_eq!(trace.counts(), expected.collect());
    for slice in &trace.slices {
        assert!(
            slice.category.as_deref() == Some("shared") && !slice.unfinished,
            "{slice:?}"
        );
    }
}

#[test]
fn a_forked_child_keeps_its_parents_handles_and_none_of_its_ranges() {
    let scratch = Scratch::new();
    let client = scenario("fork").env("ANNOTATE_TRACE", scratch.join("%p.pftrace"));
    let parent = format!("{}.pftrace", client.run().quiet().pid);
    assert_eq!(scratch.names().len(), 21);
    for name in scratch.names() {
        let trace = Trace::read(scratch.join(&name));
        assert!(trace.slices.iter().all(|slice| !slice.unfinished));
        if name == parent {
            assert_eq!(trace.names(), ["pushed early", "started early"]);
            continue;
        }
        let outline = trace.outline();
        assert_eq!(
            outline["worker"],
            ["io:registered early [disk]", "  !io:registered late"]
        );
        assert_eq!(outline["async"], ["default:child"]);
        assert!(trace.only("child").end >= trace.only("registered early").end);
        assert_eq!(samples(&trace), ["depth io = Integer(1)"]);
    }
}

#[test]
fn destructors_and_exit_handlers_are_recorded() {
    let trace = record(scenario("exit"));
    let outline = trace.outline();
    assert_eq!(
        outline["destructor"],
        ["default:work", "destructor:push [1]"]
    );
    assert_eq!(outline["handler"], ["handler:push [1]"]);
    assert_eq!(outline["async"], ["destructor:start", "handler:start"]);
}
