//! Threads that race, forked children, and calls as a thread or the process ends.

use annotate_tests::Scratch;
use annotate_tests::trace::Trace;

use crate::{record, samples, scenario};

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
