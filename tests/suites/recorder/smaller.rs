//! Compression, thread lanes, a minimum duration and a maximum size.

use std::fs;

use annotate_tests::trace::{Ending, Trace};
use annotate_tests::{Program, Summary, eventually};

use crate::case::{Case, assert_counts, leading_ticks, scenario};

cases! {
    ours: an_open_range_is_written_once_it_is_old_enough, a_full_trace_is_completed_at_once,
        a_recording_has_a_maximum_size, a_size_that_is_not_reached_changes_nothing;
    perfetto: a_compressed_trace_holds_everything, a_compressed_trace_loads_after_a_kill,
        calls_nest_across_domains_on_a_thread_lane, short_ranges_leave_the_timeline_alone,
        a_capped_trace_is_complete;
}

fn size(case: &Case) -> u64 {
    fs::metadata(case.path("app")).unwrap().len()
}

fn kill_when_ready(program: Program, look: impl FnOnce()) -> annotate_tests::Outcome {
    let mut running = program.spawn();
    assert_eq!(running.read_line(), "ready");
    look();
    running.signal(libc::SIGKILL);
    running.wait()
}

fn a_compressed_trace_holds_everything(case: &Case) {
    let compressed = case.compressed();
    for case in [case, &compressed] {
        case.scenario("ticks 20000").run().quiet();
    }
    assert_eq!(leading_ticks(&compressed.trace()), 20_000);
    assert!(size(&compressed) < size(case) / 3);
}

fn a_compressed_trace_loads_after_a_kill(case: &Case) {
    let case = case.compressed();
    kill_when_ready(case.scenario("busy-workers-then-wait 500"), || ()).quiet();
    let trace = case.read(&case.path("app"), Ending::Cut);
    assert_eq!(trace.named("tick").count(), 1000);
    assert_eq!(trace.only("whole run").end, None);
}

fn calls_nest_across_domains_on_a_thread_lane(case: &Case) {
    let program = case
        .scenario("across-domains")
        .env("ANNOTATE_LANES", "thread");
    program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let trace = case.trace();
    assert_eq!(
        trace.outline()["main"],
        [
            "model:step [training]",
            "  io:read",
            "    net:send",
            "      !io:sent",
            "  net:send"
        ]
    );
    assert_eq!(trace.outline()["async"], ["net:request [remote]"]);
    let parts = Vec::from_iter(trace.named("send"));
    assert_eq!(
        [parts[0].end, Some(parts[1].start)],
        [trace.only("read").end; 2]
    );
    assert_eq!(parts[0].integer("annotate_split"), 1 << 52);
    assert_eq!(parts[1].integer("annotate_continues"), 1 << 52);
    let summary = Summary::read(case.scratch.join("app.csv"));
    let send = summary.only("send");
    assert_eq!(
        (send.calls, send.total_ns),
        (1, parts[0].duration() + parts[1].duration())
    );
}

fn short_ranges_leave_the_timeline_alone(case: &Case) {
    let program = case
        .scenario("short-and-long")
        .env("ANNOTATE_MIN_DURATION", "0.3 s");
    program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let trace = case.trace();
    assert_eq!(
        trace.outline()["main"],
        ["default:long", "  !default:inside"]
    );
    assert_eq!(trace.outline()["async"], ["default:long request"]);
    assert_eq!(trace.samples.len(), 1);
    let note = "ranges shorter than 300000000 ns are left out";
    assert_eq!(trace.left_out, [note]);
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_eq!(summary.calls(), 1004);
    assert_eq!(summary.only("long").total_ns, trace.only("long").duration());
}

fn an_open_range_is_written_once_it_is_old_enough(case: &Case) {
    let read = || Trace::read_as(case.path("app"), Ending::Cut);
    let program = case
        .scenario("open-until-killed")
        .env("ANNOTATE_MIN_DURATION", "300ms");
    let has_both = || (size(case) > 0 && read().slices.len() >= 2).then_some(());
    kill_when_ready(program, || eventually("both ranges", has_both)).quiet();
    assert_counts(&read(), &[("default:request", 1), ("default:serve", 1)]);
    assert!(read().slices.iter().all(|slice| slice.end.is_none()));
}

fn a_capped_trace_is_complete(case: &Case) {
    let mut random = fastrand::Rng::with_seed(3);
    for case in [case, &case.compressed()] {
        for lanes in ["thread", "domain"].repeat(if case.in_perfetto { 1 } else { 3 }) {
            let limit = random.u64(30_000..100_000);
            let program = case
                .scenario("busy-workers 1500")
                .env("ANNOTATE_LANES", lanes);
            let program = program.env("ANNOTATE_MAX_SIZE", limit.to_string());
            let run = program.env("ANNOTATE_SUMMARY", "app.csv").run();
            run.one_message(&[&case.file("app"), &format!("maximum size of {limit} bytes")]);
            assert!(
                (limit - 20_000..=limit).contains(&size(case)),
                "{} of {limit}",
                size(case)
            );
            let trace = case.trace();
            assert_eq!(
                trace.left_out,
                [format!(
                    "events beyond a size of {limit} bytes are left out"
                )]
            );
            // What was open at the cut ends there, and says so.
            let last = trace.slices.iter().map(|slice| slice.end).max().unwrap();
            assert!(
                trace
                    .slices
                    .iter()
                    .all(|slice| !slice.unfinished || slice.end >= last)
            );
            assert!(trace.named("worker").all(|slice| slice.unfinished));
            assert!(trace.named("tick").any(|slice| !slice.unfinished));
            assert_eq!(
                Summary::read(case.scratch.join("app.csv")).calls(),
                2 * (1500 * 4 + 2) + 1
            );
        }
    }
}

fn a_full_trace_is_completed_at_once(case: &Case) {
    let program = case
        .scenario("busy-workers-then-wait 500")
        .env("ANNOTATE_MAX_SIZE", "50k");
    // The file is still locked.
    let another_process = || drop(case.scenario("ticks 3").run().quiet());
    kill_when_ready(program, another_process).one_message(&["maximum size of 50000 bytes"]);
    assert!(case.trace().only("whole run").unfinished);
}

fn a_recording_has_a_maximum_size(case: &Case) {
    let record = |limit| {
        let program = case.scenario(&format!("capped-recording {} {limit}", case.file("app")));
        program.env_remove("ANNOTATE_TRACE").run()
    };
    assert_eq!(
        record(10_000).one_message(&["maximum size"]).stdout,
        "20000\n"
    );
    assert!(size(case) <= 10_000 && leading_ticks(&case.trace()) > 10);
    let error = "InvalidInput: max_size(500): a trace needs at least 10000 bytes\n";
    assert_eq!(record(500).quiet().stdout, error);
}

fn a_size_that_is_not_reached_changes_nothing(case: &Case) {
    let counts = ["", "0.5GiB"].map(|limit| {
        case.scenario("busy-workers 200")
            .env("ANNOTATE_MAX_SIZE", limit)
            .run()
            .quiet();
        let trace = case.trace();
        assert_eq!(trace.left_out, [""; 0]);
        let fields: usize = trace.slices.iter().map(|slice| slice.fields.len()).sum();
        (trace.counts(), trace.samples.len(), fields)
    });
    assert_eq!(counts[0], counts[1]);
}

#[test]
fn a_gibibyte_gets_one_line_unless_a_limit_is_set() {
    let case = Case::new("json", false);
    std::os::unix::fs::symlink("/dev/null", case.path("app")).unwrap();
    case.scenario("gibibyte 1000").run().quiet();
    let run = case.scenario("gibibyte 1100").run();
    run.one_message(&[
        "app.json",
        "1 GiB",
        "ANNOTATE_MIN_DURATION",
        "ANNOTATE_MAX_SIZE",
        ".gz",
    ]);
    let program = case.scenario("gibibyte 1100");
    program.env("ANNOTATE_MAX_SIZE", "2G").run().quiet();
}

#[test]
fn the_log_tells_of_settings_that_have_no_trace() {
    let program = scenario("ticks 3").env("ANNOTATE_LANES", "thread");
    let run = program.env("ANNOTATE_LOG", "1").run();
    assert!(run.stderr.contains("act only on ANNOTATE_TRACE"), "{run}");
}
