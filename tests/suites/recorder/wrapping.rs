//! The ranges that `wrap!` gives.

use annotate_tests::trace::{Kind, Slice, Trace};

use crate::case::{Case, payload};

cases! {
    ours: a_wrapped_future_opens_a_capture_window;
    perfetto: there_is_one_whole_range_and_one_for_each_poll;
}

/// The whole range of that name, and its polls.
#[track_caller]
fn ranges<'a>(trace: &'a Trace, name: &str) -> (&'a Slice, Vec<&'a Slice>) {
    let (whole, polls): (Vec<_>, Vec<_>) =
        trace.named(name).partition(|it| it.kind == Kind::StartEnd);
    assert_eq!(whole.len(), 1, "{name}");
    for poll in &polls {
        assert_eq!(poll.parent, whole[0].id);
        assert!(whole[0].start <= poll.start && poll.end <= whole[0].end);
    }
    (whole[0], polls)
}

fn there_is_one_whole_range_and_one_for_each_poll(case: &Case) {
    case.scenario("wrap").run().quiet();
    let trace = case.trace();
    let time_of = |mark| trace.only(mark).start;

    let (tokens, polls) = ranges(&trace, "tokens");
    assert_eq!(
        (&*tokens.domain, payload(tokens), polls.len()),
        ("llm", 9, 4)
    );
    assert!(tokens.duration() >= 60_000_000, "{tokens:?}");
    assert!(time_of("before the first poll") <= tokens.start);
    assert!(tokens.end <= Some(time_of("after the last poll")));

    let (task, polls) = ranges(&trace, "task 1");
    assert_eq!(trace.parent_of(task).name, "caller");
    assert_eq!(trace.parent_of(trace.only("child")), task);
    assert_eq!(
        [&task.fields["name"], &polls[0].fields["name"]],
        [&"task 1".into(); 2]
    );

    assert_eq!(ranges(&trace, "numbers").1.len(), 4);
    let (cancelled, polls) = ranges(&trace, "cancelled");
    assert!(polls.len() == 1 && Some(time_of("inner dropped")) <= cancelled.end);
    assert_eq!(trace.named("never polled").count(), 0);

    let only_poll = trace.only("keyed while paused");
    assert!(only_poll.is_poll && only_poll.kind == Kind::PushPop && only_poll.fields.is_empty());
    assert_eq!(ranges(&trace, "made while paused").1.len(), 1);
}

fn a_wrapped_future_opens_a_capture_window(case: &Case) {
    case.scenario("wrap-steps")
        .env("ANNOTATE_CAPTURE", "step:2")
        .run()
        .quiet();
    let trace = case.trace();
    assert_eq!(ranges(&trace, "step").0.integer("number"), 2);
    assert_eq!(payload(trace.only("inside")), 2);
}
