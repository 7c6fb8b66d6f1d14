//! `Track`, by the traces and summaries that it gives.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use annotate_tests::trace::{Number, Trace};
use annotate_tests::{Lab, Outcome, Profiler, Program, Scratch, Summary, nvtx_tool};

use crate::{DEVICE, MILLISECOND, span_names, spans};

/// Runs a scenario once for each format, and gives `check` the trace's path.
fn in_each_format(scenario: &str, variables: &[(&str, &str)], check: impl Fn(&Path, Outcome)) {
    for name in ["app.pftrace", "app.json"] {
        let scratch = Scratch::new();
        let path = scratch.join(name);
        let program = Program::new(DEVICE)
            .arg(scenario)
            .env("ANNOTATE_TRACE", &path);
        let program = program.env("ANNOTATE_SUMMARY", summary_beside(&path));
        let program = (variables.iter()).fold(program, |it, (name, value)| it.env(name, value));
        check(&path, program.run());
    }
}

fn summary_beside(trace: &Path) -> PathBuf {
    trace.with_extension("csv")
}

fn assert_steps(trace: &Trace) {
    let described =
        spans(trace).map(|it| (&*it.domain, &*it.name, it.track.as_deref(), it.duration()));
    let expected = [
        ("gpu", "copy", Some("copy 1"), MILLISECOND),
        ("gpu", "launch", Some("gpu 0"), 1000),
        ("gpu", "multiply", Some("gpu 0"), 2 * MILLISECOND),
    ];
    assert_eq!(BTreeSet::from_iter(described), expected.into());
    assert_eq!(spans(trace).count(), 9);
    for span in trace.named("multiply") {
        let (launch, payload) = (trace.parent_of(span), Some(Number::Integer(7)));
        assert_eq!(
            (span.category.as_deref(), span.payload),
            (Some("math"), payload)
        );
        assert!(span.fields.is_empty(), "{span:?}");
        assert_eq!((&*launch.name, &launch.track), ("launch", &None));
        let follows = |next: &&_| trace.parent_of(next) == launch && Some(next.start) == span.end;
        assert_eq!(
            spans(trace)
                .filter(|it| it.name == "launch")
                .filter(follows)
                .count(),
            1
        );
        assert!(span.start >= launch.start, "{span:?} precedes {launch:?}");
    }
}

#[test]
fn spans_have_lanes_and_rows_of_their_own() {
    for lanes in ["domain", "thread"] {
        in_each_format("steps", &[("ANNOTATE_LANES", lanes)], |path, outcome| {
            outcome.quiet();
            let (trace, summary) = (Trace::read(path), Summary::read(summary_beside(path)));
            assert_steps(&trace);
            let row = summary.only("multiply (device)");
            assert_eq!(
                (row.calls, row.total_ns, row.self_ns),
                (3, 6 * MILLISECOND, 0)
            );
            assert_eq!(summary.only("launch (device)").total_ns, 3000);
            let (step, launch) = (summary.only("step"), summary.only("launch"));
            assert_eq!((launch.calls, launch.self_ns), (3, launch.total_ns));
            assert_eq!(step.self_ns, step.total_ns - launch.total_ns);
        });
    }
}

#[test]
fn spans_reach_a_recorder_that_another_copy_of_the_library_has() {
    let variables = [("NVTX_INJECTION64_PATH", nvtx_tool().to_str().unwrap())];
    in_each_format("steps", &variables, |path, _| {
        assert_steps(&Trace::read(path))
    });
}

#[test]
fn a_queue_that_does_one_thing_at_a_time_has_one_lane() {
    in_each_format("steps", &[], |path, _| {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        assert_eq!(text.matches("gpu 0 (device)").count(), 1);
    });
}

fn assert_lengths_are_payloads(trace: &Trace) {
    assert_eq!(spans(trace).count(), 301);
    for span in spans(trace) {
        assert_eq!(span.payload, Some(Number::Integer(span.duration().into())));
    }
}

#[test]
fn overlapping_spans_keep_their_lengths() {
    in_each_format("overlapping", &[], |path, _| {
        assert_lengths_are_payloads(&Trace::read(path))
    });
}

#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn perfetto_shows_each_span_on_its_lane_with_its_length() {
    in_each_format("overlapping", &[], |path, _| {
        assert_lengths_are_payloads(&Trace::load_in_perfetto(path));
    });
    in_each_format("steps", &[], |path, _| {
        assert_steps(&Trace::load_in_perfetto(path))
    });
}

#[test]
fn a_minimum_duration_leaves_short_spans_to_the_summary() {
    in_each_format("steps", &[("ANNOTATE_MIN_DURATION", "2ms")], |path, _| {
        assert_eq!(span_names(&Trace::read(path)), ["multiply"; 3]);
        assert_eq!(
            Summary::read(summary_beside(path))
                .only("copy (device)")
                .calls,
            3
        );
    });
}

#[test]
fn a_maximum_size_holds() {
    in_each_format(
        "many-tracks",
        &[("ANNOTATE_MAX_SIZE", "20k")],
        |path, outcome| {
            outcome.one_message(&["maximum size"]);
            assert!(fs::metadata(path).unwrap().len() <= 20_000);
            let lengths =
                BTreeSet::from_iter(spans(&Trace::read(path)).map(|span| span.duration()));
            assert_eq!(lengths, [1000].into());
        },
    );
}

#[test]
fn pause_and_the_choice_of_domains_apply() {
    in_each_format("unheard", &[("ANNOTATE_DOMAINS", "gpu")], |path, _| {
        assert_eq!(Trace::read(path).names(), ["heard"]);
    });
}

#[test]
fn times_that_cannot_be_right_are_said_once_and_left_out() {
    in_each_format("bad-times", &[], |path, outcome| {
        let lines = Vec::from_iter(outcome.stderr.lines());
        let causes = [
            "2000..1000 ns on the track \"gpu 0\" ends before",
            "far longer",
            "future",
        ];
        assert_eq!(lines.len(), causes.len(), "{outcome}");
        assert!(
            lines
                .iter()
                .zip(causes)
                .all(|(line, cause)| line.contains(cause)),
            "{outcome}"
        );
        let trace = Trace::read(path);
        assert_eq!(
            span_names(&trace),
            ["first tick", "first tick", "last tick", "last tick"]
        );
        assert!(spans(&trace).all(|span| span.duration() == 1000));
        // By the device's clock they are centuries apart.
        assert!(trace.slices[3].start - trace.slices[0].start < 3_600_000 * MILLISECOND);
    });
}

#[test]
fn tracks_beyond_the_limit_share_one() {
    in_each_format("many-tracks", &[], |path, _| {
        let trace = Trace::read(path);
        let tracks = Vec::from_iter(spans(&trace).filter_map(|span| span.track.as_deref()));
        assert_eq!(
            tracks.iter().filter(|&&it| it == "(other)").count(),
            1100 - 1024
        );
        assert_eq!(BTreeSet::from_iter(tracks).len(), 1025);
    });
}

#[test]
fn vendors_hear_nothing_of_spans() {
    let lab = Lab::new().under(Profiler::Nsys);
    let path = lab.scratch.join("app.json");
    lab.program(DEVICE)
        .arg("many-tracks")
        .env("ANNOTATE_TRACE", &path)
        .run();
    assert_eq!(
        (lab.calls().loaded(), lab.calls().lines()),
        (vec!["nvtx"], vec![])
    );
    assert_eq!(spans(&Trace::read(path)).count(), 1100);
}
