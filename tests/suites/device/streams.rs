//! `Stream::cuda`, under a strict stand-in for the driver, under NVIDIA's stub, and on a real GPU.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use annotate_stand_ins::{Call, Kind};
use annotate_tests::trace::{Number, Slice, Trace};
use annotate_tests::{Lab, Outcome, Profiler, Program, Scratch, Summary, repository};

use crate::{DEVICE, MILLISECOND, span_names, spans};

const DRIVER: &str = "lib/libcuda.so.1";

fn with_driver() -> Lab {
    Lab::new().install("cuda", DRIVER)
}

/// The stand-ins must find no fault.
fn record(lab: &Lab, scenario: &str) -> (Trace, Outcome) {
    let path = lab.scratch.join("app.pftrace");
    let outcome = lab
        .program(DEVICE)
        .arg(scenario)
        .env("ANNOTATE_TRACE", &path)
        .run();
    lab.calls();
    (Trace::read(path), outcome)
}

fn span<'a>(trace: &'a Trace, name: &str) -> &'a Slice {
    spans(trace).find(|span| span.name == name).expect(name)
}

#[test]
fn a_range_gets_a_span_on_its_stream() {
    let lab = with_driver();
    let summary = lab.scratch.join("app.csv");
    let lab = lab.env("ANNOTATE_SUMMARY", &summary);
    let (trace, outcome) = record(&lab, "kernels");
    outcome.quiet();
    let described =
        spans(&trace).map(|it| (&*it.name, it.track.as_deref().unwrap(), it.duration()));
    let expected = [
        ("forward", "cuda 0 stream 3", 3 * MILLISECOND),
        ("multiply", "cuda 0 stream 3", 2 * MILLISECOND),
        ("add", "cuda 0 stream 3", MILLISECOND),
        ("copy", "cuda 0 stream 4", 4 * MILLISECOND),
        ("default", "cuda 0 stream 2", 3 * MILLISECOND),
        ("same address", "cuda 0 stream 5", MILLISECOND),
    ];
    assert_eq!(BTreeSet::from_iter(described), expected.into());
    for span in spans(&trace) {
        let launch = trace.parent_of(span);
        assert_eq!((&launch.name, &launch.domain), (&span.name, &span.domain));
        assert!(launch.source == span.source && launch.start <= span.start);
    }
    assert_eq!(
        span(&trace, "multiply").end,
        Some(span(&trace, "add").start)
    );
    let forward = span(&trace, "forward");
    assert_eq!(
        (forward.payload, forward.integer("layer")),
        (Some(Number::Integer(5)), 2)
    );
    assert!(trace.parent_of(forward).fields.contains_key("late"));

    let summary = Summary::read(summary);
    let (host, device) = (summary.only("forward"), summary.only("forward (device)"));
    assert_eq!((device.line, device.total_ns), (host.line, 3 * MILLISECOND));
}

#[test]
fn the_driver_gets_no_call_unless_the_range_is_recorded() {
    let calls = |lab: Lab| lab.program(DEVICE).arg("count-calls").run().stdout;
    let recorded = || with_driver().mode("eager").env("ANNOTATE_SUMMARY", "1");
    assert_eq!(calls(with_driver()), "0\n");
    assert_eq!(calls(with_driver().under(Profiler::Nsys)), "0\n");
    assert_eq!(calls(recorded().env("ANNOTATE_PAUSED", "1")), "0\n");
    assert_eq!(calls(recorded().env("ANNOTATE_DOMAINS", "-gpu")), "0\n");
    assert_ne!(calls(recorded()), "0\n");
}

#[test]
fn the_driver_is_never_loaded() {
    let lab = with_driver();
    let (trace, outcome) = record(&lab, "default-stream");
    outcome.quiet();
    assert_eq!(
        (trace.names(), lab.calls().loaded()),
        (vec!["range"; 3], vec![])
    );
}

#[test]
fn a_driver_that_is_too_old_gets_one_line() {
    let (trace, outcome) = record(&Lab::new().install("kineto", DRIVER), "refused");
    outcome.one_message(&["CUDA 12", "cuEventCreate"]);
    assert_eq!(trace.names(), ["range"; 3]);
}

/// A name that the stub lacked would give another message.
#[test]
#[ignore = "needs NVIDIA's stub of the driver: run scripts/real-tools"]
fn the_real_stub_has_every_function_and_its_refusal_gets_one_line() {
    let stub = repository().join(".tools/cuda-stub/targets/x86_64-linux/lib/stubs/libcuda.so");
    let lab = Lab::new();
    symlink(stub, lab.place(DRIVER)).unwrap();
    let (trace, outcome) = record(&lab, "refused");
    outcome.one_message(&["error 34"]);
    assert_eq!(trace.names(), ["range"; 3]);
}

#[test]
fn mstx_never_gets_a_cuda_stream() {
    let lab = with_driver().under(Profiler::Msprof);
    assert_eq!(spans(&record(&lab, "kernels").0).count(), 6);
    let lines = lab.calls().to("mstx").lines();
    assert!(
        lines.iter().any(|line| line.contains("multiply")),
        "{lines:?}"
    );
    assert!(
        lines.iter().all(|line| !line.contains("stream")),
        "{lines:?}"
    );
}

#[test]
fn a_capture_is_left_alone() {
    let (trace, outcome) = record(&with_driver(), "captures");
    outcome.quiet();
    assert_eq!(
        span_names(&trace),
        ["after", "after", "after", "before", "beside"]
    );
}

#[test]
fn what_a_context_takes_with_it_is_counted() {
    let (trace, outcome) = record(&with_driver(), "contexts");
    outcome.one_message(&["no device time: 5."]);
    assert_eq!(
        span_names(&trace),
        ["after the reset", "not current", "own"]
    );
}

#[test]
fn a_green_contexts_stream_is_timed_with_either_driver() {
    for lab in [with_driver(), with_driver().mode("cuda-13")] {
        let (trace, outcome) = record(&lab, "green-context");
        outcome.one_message(&["no device time: 1."]);
        assert_eq!(span_names(&trace), ["green", "ordinary"]);
        assert_eq!(span(&trace, "green").duration(), 2 * MILLISECOND);
    }
}

#[test]
fn events_are_reused_and_times_are_taken_over_short_distances() {
    let (trace, outcome) = record(&with_driver(), "long-queue");
    assert_eq!(
        outcome.quiet().stdout,
        format!("5 {}\n", 1200 * MILLISECOND)
    );
    let spans = Vec::from_iter(spans(&trace));
    assert_eq!(spans.len(), 30);
    for pair in spans.windows(2) {
        assert_eq!(
            (pair[0].duration(), pair[0].end),
            (300 * MILLISECOND, Some(pair[1].start))
        );
    }
}

#[test]
fn a_stuck_device_takes_few_events_and_delays_the_exit_only_for_a_while() {
    let (trace, outcome) = record(&with_driver(), "stuck-device");
    assert_eq!((&*outcome.stdout, spans(&trace).count()), ("8192\n", 4096));
    let lines = Vec::from_iter(outcome.stderr.lines());
    assert!(
        lines.len() == 2 && lines[0].contains("4096 ranges are waiting"),
        "{outcome}"
    );
    assert!(lines[1].contains("no device time: 905."), "{outcome}");
}

#[test]
fn a_recording_waits_for_its_last_ranges() {
    let lab = with_driver();
    let outcome = lab.program(DEVICE).arg("recording").run().quiet();
    assert!(
        outcome.stdout.contains("multiply (device) 1\n"),
        "{outcome}"
    );
    lab.calls();
}

#[test]
fn the_last_ranges_are_resolved_at_exit_though_the_program_has_released_its_context() {
    let (trace, outcome) = record(&with_driver(), "released-before-exit");
    outcome.quiet();
    assert_eq!(span_names(&trace), ["pending"]);
    trace.only("too late");
}

#[test]
fn only_a_recorder_keeps_a_context_alive_and_only_until_it_has_its_spans() {
    let lives = |variable| {
        let lab = with_driver().env(variable, "1");
        let outcome = lab.program(DEVICE).arg("released").run();
        lab.calls();
        outcome.stdout
    };
    assert_eq!(lives("ANNOTATE_SUMMARY"), "1 0\n");
    assert_eq!(lives("ANNOTATE_FLIGHT"), "0 0\n");
}

#[test]
fn a_stream_that_waits_for_another_is_drawn_after_it() {
    let (trace, _) = record(&with_driver(), "waits-for-another");
    let (produce, consume) = (span(&trace, "produce"), span(&trace, "consume"));
    // The offset sinks by 0.1 ms for each second between the two launches.
    assert!(consume.start + MILLISECOND > produce.end.unwrap());
}

#[test]
fn a_busy_stream_holds_up_no_other() {
    let (trace, outcome) = record(&with_driver(), "one-busy-stream");
    outcome.quiet();
    assert_eq!(spans(&trace).count(), 5001);
}

#[test]
fn a_recording_gets_no_span_of_the_one_before() {
    let outcome = with_driver().program(DEVICE).arg("two-recordings").run();
    let rows = BTreeSet::from_iter(outcome.stdout.lines());
    assert_eq!(rows, ["last", "new", "new (device)"].into());
}

#[test]
fn a_dump_has_the_work_that_is_done() {
    let lab = with_driver().env("ANNOTATE_FLIGHT", "1");
    let path = lab.scratch.join("dump.pftrace");
    lab.program(DEVICE).arg("dump").arg(&path).run().quiet();
    lab.calls();
    assert_eq!(span_names(&Trace::read(path)), ["done"]);
}

#[test]
fn a_forked_child_makes_no_call() {
    let (trace, outcome) = record(&with_driver(), "fork");
    outcome.quiet();
    assert_eq!(span_names(&trace), ["across", "parent"]);
}

#[test]
fn an_error_gets_one_warning_and_retires_only_its_context() {
    let (trace, outcome) = record(&with_driver(), "kernel-fault");
    let lines = Vec::from_iter(outcome.stderr.lines());
    assert!(
        lines.len() == 2 && lines[0].contains("error 700"),
        "{outcome}"
    );
    assert!(lines[1].contains("no device time: 4."), "{outcome}");
    assert_eq!(span_names(&trace), ["other context"]);
}

#[test]
fn threads_resolve_each_others_pairs() {
    let (trace, outcome) = record(&with_driver().mode("eager"), "threads");
    outcome.quiet();
    let launches = spans(&trace).map(|span| (trace.parent_of(span).tid, &span.track));
    assert_eq!(
        (spans(&trace).count(), BTreeSet::from_iter(launches).len()),
        (800, 4)
    );
}

#[test]
fn the_stand_in_is_strict() {
    let lab = with_driver();
    lab.program(DEVICE).arg("misuse").run();
    let log = fs::read_to_string(lab.scratch.join("calls")).unwrap();
    let faults = log
        .lines()
        .filter_map(Call::from_line)
        .filter(|it| it.kind == Kind::Fault);
    let expected = [
        "an unread event recorded again",
        "a record on a capturing stream",
        "a query outside relaxed mode",
        "a synchronisation",
        "a dead context's event",
        "a context or mode left changed",
    ];
    assert_eq!(Vec::from_iter(faults.map(|it| it.text)), expected);
}

fn assert_gpu_scenario(trace: &Trace, outcome: Outcome) {
    print!("{}", outcome.one_message(&["no device time: 2."]).stdout);
    let (empty, work): (Vec<_>, Vec<_>) = spans(trace).partition(|span| span.name == "empty");
    let names = Vec::from_iter(work.iter().map(|span| &*span.name));
    assert_eq!(
        names,
        [
            "queued",
            "queued",
            "queued",
            "beside a capture",
            "pending at exit"
        ]
    );
    assert_eq!(empty.len(), 1000);
    for span in work {
        assert!(span.duration() >= 19 * MILLISECOND, "{span:?}");
        assert!(span.start >= trace.parent_of(span).start, "{span:?}");
    }
}

/// It keeps the test below in working order where there is no GPU.
#[test]
fn the_scenario_for_a_gpu_passes_under_the_stand_in() {
    let (trace, outcome) = record(&with_driver().mode("eager"), "gpu");
    assert_gpu_scenario(&trace, outcome);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn real_gpu_ranges_get_their_device_time() {
    let scratch = Scratch::new();
    let path = scratch.join("app.pftrace");
    let outcome = Program::new(DEVICE)
        .arg("gpu")
        .env("ANNOTATE_TRACE", &path)
        .run();
    let trace = Trace::read(path);
    assert_gpu_scenario(&trace, outcome);
    // The host waited for none of the work.
    for span in spans(&trace).filter(|span| span.name == "queued") {
        let launch = trace.parent_of(span);
        assert!(
            launch.end < span.end && span.duration() < 40 * MILLISECOND,
            "{span:?}"
        );
    }
}
