//! What is heard: depths, filters, capture windows, and variables that are set wrongly.

use std::ops::Range;

use annotate_tests::trace::Trace;

use crate::case::{Case, assert_counts, payload, scenario};

cases! {
    ours: keys_may_reach_ranges_or_panic;
    perfetto: a_capture_window_holds_ten_whole_steps;
}

#[test]
fn each_domain_has_a_stack_of_its_own() {
    let run = scenario("depths").env("ANNOTATE_SUMMARY", "1").run();
    assert_eq!(
        Vec::from_iter(run.stdout.lines()),
        [
            "[Some(0)]",
            "[Some(0), Some(1)]",
            "[Some(0), Some(1)]",
            "[Some(1), Some(0), None]",
        ]
    );
}

#[test]
fn with_no_backend_nothing_is_heard() {
    let run = scenario("depths").run().quiet();
    let expected = "[None]\n[None, None]\n[None, None]\n[None, None, None]\n";
    assert_eq!(run.stdout, expected);
}

#[test]
fn a_pop_pairs_with_its_push_as_recordings_come_and_go() {
    let run = scenario("late-attach").run().quiet();
    assert_eq!(
        Vec::from_iter(run.stdout.lines()),
        [
            "None []",
            r#"Some(0) ["recorder"]"#,
            r#"[("first", 1)]"#,
            "None []",
            "Some(1)",
            "[Some(1), None, Some(0), None]",
            r#"[("second", 1)]"#,
        ]
    );
}

#[test]
fn keys_are_evaluated_once_and_only_if_heard() {
    assert_eq!(scenario("lazy-keys").run().quiet().stdout, "");
    let run = Case::new("json", false).scenario("lazy-keys").run();
    assert_eq!(run.quiet().stdout, "heard\n".repeat(5));
}

fn keys_may_reach_ranges_or_panic(case: &Case) {
    let run = case.scenario("busy-keys").run().quiet();
    assert_eq!(run.stdout, format!("{:?}\n{:?}\n", [true; 6], [false; 6]));
    assert_counts(
        &case.trace(),
        &[
            ("a:outer", 1),
            ("a:busy name", 4),
            ("a:payload", 1),
            ("a:failing", 1),
            ("a:after", 1),
        ],
    );
}

const IN_A_STEP: [&str; 4] = ["step", "load", "fetch", "Trainer::update"];

/// The steps in which an event of that name was heard.
fn steps_of(trace: &Trace, name: &str) -> Vec<usize> {
    trace.named(name).map(payload).collect()
}

fn train(case: &Case, variable: &str, value: &str) -> Trace {
    case.scenario("training").env(variable, value).run().quiet();
    case.trace()
}

#[track_caller]
fn assert_window(case: &Case, window: &str, steps: Range<usize>, between: Range<usize>) {
    let trace = train(case, "ANNOTATE_CAPTURE", window);
    for name in IN_A_STEP {
        assert_eq!(steps_of(&trace, name), Vec::from_iter(steps.clone()));
    }
    assert_eq!(steps_of(&trace, "between"), Vec::from_iter(between));
}

fn a_capture_window_holds_ten_whole_steps(case: &Case) {
    assert_window(case, "step:10..20", 10..20, 10..19);
}

#[test]
fn a_capture_window_has_shorter_forms() {
    let case = &Case::new("pftrace", false);
    assert_window(case, "step:10..", 10..30, 10..30);
    assert_window(case, "step:25..99", 25..30, 25..30);
    assert_window(case, " step : 10 ", 10..11, 0..0);
    assert_window(case, "step", 0..1, 0..0);
}

#[test]
fn a_method_or_a_start_end_range_opens_a_window() {
    let case = &Case::new("pftrace", false);
    for name in ["Trainer::update", "fetch"] {
        let trace = train(case, "ANNOTATE_CAPTURE", &format!("{name}:3..5"));
        assert_eq!(steps_of(&trace, name), [3, 4]);
        assert_eq!(steps_of(&trace, "step"), [4]);
        assert!(trace.slices.iter().all(|slice| !slice.unfinished));
    }
}

#[test]
fn a_filter_keeps_or_drops_domains() {
    let case = &Case::new("pftrace", false);
    for (filter, expected) in [
        ("train, model", &["model", "train"][..]),
        ("io*", &["io.disk", "io.net"]),
        ("io*,-io.net", &["io.disk"]),
        ("-io*, -default", &["model", "train"]),
        ("default", &["default"]),
        ("-*", &[]),
    ] {
        let trace = train(case, "ANNOTATE_DOMAINS", filter);
        let mut domains = Vec::from_iter(trace.slices.iter().map(|slice| &*slice.domain));
        assert_eq!(domains.len(), 30 * expected.len(), "{filter}");
        domains.sort_unstable();
        domains.dedup();
        assert_eq!(domains, expected);
    }
}

#[test]
fn a_dropped_domain_still_opens_the_capture_window() {
    let case = Case::new("pftrace", false);
    let program = case.scenario("training").env("ANNOTATE_DOMAINS", "model");
    program.env("ANNOTATE_CAPTURE", "step:2..4").run().quiet();
    assert_counts(&case.trace(), &[("model:Trainer::update", 2)]);
}

#[test]
fn paused_takes_every_spelling_of_yes_and_no() {
    let case = &Case::new("pftrace", false);
    for (values, slices) in [
        (["1", "TRUE", " yes", "On"], 0),
        (["0", "False", "", "off"], 150),
    ] {
        for value in values {
            assert_eq!(train(case, "ANNOTATE_PAUSED", value).slices.len(), slices);
        }
    }
}

#[test]
fn a_bad_value_gets_one_line_and_counts_as_unset() {
    let case = &Case::new("pftrace", false);
    for (variable, value, accepted) in [
        ("ANNOTATE_SUMMARY", "%z.csv", "%p"),
        ("ANNOTATE_BACKEND", "nvtx,cuda", "roctx"),
        ("ANNOTATE_DOMAINS", "i*o", "PREFIX*"),
        ("ANNOTATE_PAUSED", "maybe", "yes"),
        ("ANNOTATE_CAPTURE", "step:20..10", "step:10..20"),
        ("ANNOTATE_CAPTURE", "step:ten", "step:10..20"),
        ("ANNOTATE_LOG", "debug", "yes"),
    ] {
        let run = case.scenario("training").env(variable, value).run();
        let run = run.one_message(&[variable, value, accepted]);
        assert_eq!(run.stdout, "trained\n");
        assert_eq!(case.trace().slices.len(), 150);
        assert_eq!(case.scratch.names(), ["app.pftrace"]);
    }
}

#[test]
fn a_bad_value_cannot_act_on_the_terminal() {
    let run = scenario("nothing")
        .env("ANNOTATE_PAUSED", "a\n\x1b[2Jb")
        .run();
    run.one_message(&["a␊␛[2Jb"]);
}

#[test]
fn a_name_that_matched_nothing_gets_one_line() {
    let case = &Case::new("pftrace", false);
    for (variable, value, named, slices) in [
        ("ANNOTATE_DOMAINS", "train,modle", "modle", 30),
        ("ANNOTATE_CAPTURE", "stpe:1..2", "stpe", 0),
        ("ANNOTATE_CAPTURE", "step:30..40", "step", 0),
    ] {
        let run = case.scenario("training").env(variable, value).run();
        run.one_message(&[variable, named]);
        assert_eq!(case.trace().slices.len(), slices);
    }
}
