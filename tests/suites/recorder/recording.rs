//! The recorder, driven from code.

use std::fs;
use std::os::unix::fs::symlink;

use annotate_tests::Outcome;
use annotate_tests::trace::Trace;

use crate::case::{Case, leading_ticks};

cases! {
    ours: one_process_records_many_times, recordings_race_on_many_threads,
        a_dropped_or_leaked_recording_is_complete, recordings_of_one_path_get_siblings,
        errors_are_returned_and_not_printed;
    perfetto: a_recording_sees_the_ranges_begun_in_its_time;
}

/// Runs a scenario with `ANNOTATE_TRACE` unset.
fn run_alone(case: &Case, scenario: &str) -> Outcome {
    let program = case.scenario(scenario).env_remove("ANNOTATE_TRACE");
    program.arg(case.extension).run().quiet()
}

fn one_process_records_many_times(case: &Case) {
    run_alone(case, "many-recordings");
    for number in 0..50 {
        assert_eq!(leading_ticks(&case.trace_named(number)), number);
    }
}

fn a_recording_sees_the_ranges_begun_in_its_time(case: &Case) {
    let program = case.scenario("overlapping-recordings");
    program.arg(case.extension).run().quiet();
    let outline = |trace: Trace| -> Vec<_> {
        let slices = trace.slices.into_iter();
        slices.map(|s| (s.name, s.depth, s.unfinished)).collect()
    };
    let range = |name: &str, depth, unfinished| (name.to_owned(), depth, unfinished);
    assert_eq!(
        outline(case.trace_named("early")),
        [
            range("in early", 0, true),
            range("in both", 1, false),
            range("outlives early", 1, true),
        ]
    );
    assert_eq!(
        outline(case.trace_named("late")),
        ["in both", "outlives early", "in late"].map(|name| range(name, 0, false))
    );
    assert_eq!(
        outline(Trace::read(case.path("app"))),
        [
            range("before both", 0, false),
            range("range before both", 0, false),
            range("in early", 1, false),
            range("in both", 2, false),
            range("outlives early", 2, false),
            range("in late", 0, false),
            range("after both", 0, false),
        ]
    );
}

fn recordings_race_on_many_threads(case: &Case) {
    run_alone(case, "racing-recordings");
    for (thread, round) in (0..40).map(|number| (number / 10, number % 10)) {
        let name = format!("{thread}-{round}");
        let trace = case.trace_named(&name);
        assert_eq!(trace.named(&name).filter(|s| !s.unfinished).count(), 50);
        let of_its_thread = trace.slices.iter().filter(|s| s.name[..2] == name[..2]);
        assert_eq!(of_its_thread.count(), 50);
    }
}

fn a_dropped_or_leaked_recording_is_complete(case: &Case) {
    run_alone(case, "unfinished-recordings");
    assert_eq!(case.trace_named("dropped").slices.len(), 2);
    assert_eq!(case.trace_named("leaked").slices.len(), 5);
}

fn recordings_of_one_path_get_siblings(case: &Case) {
    let pid = run_alone(case, "same-path").pid;
    let stems = [
        "app".to_owned(),
        format!("app.{pid}"),
        format!("app.{pid}-2"),
    ];
    assert_eq!(
        stems.map(|stem| case.trace_named(stem).slices.len()),
        [3, 2, 1]
    );
}

fn errors_are_returned_and_not_printed(case: &Case) {
    fs::create_dir(case.path("folder")).unwrap();
    symlink("/dev/full", case.path("full")).unwrap();
    for (stem, calls, cause) in [
        ("folder", &["start"][..], "Is a directory"),
        ("%q{NO_SUCH_RANK}", &["start"], "NO_SUCH_RANK is not set"),
        ("full", &["flush", "finish"], "No space left"),
    ] {
        let program = case.scenario("recording-error").arg(case.file(stem));
        let run = program.run().quiet();
        assert_eq!(run.stdout.lines().count(), calls.len(), "{run}");
        for (line, call) in run.stdout.lines().zip(calls) {
            let is_clear = line.contains(&case.file(stem)) && line.contains(cause);
            assert!(line.starts_with(call) && is_clear, "{run}");
        }
    }
}
