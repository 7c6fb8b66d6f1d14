//! What is left of a trace, however the process ends.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use annotate_tests::trace::Ending;
use annotate_tests::{Program, Summary, monotonic_time};

use crate::case::{Case, OPTIMISED_RECORDER, numbers, payload, scenario};

cases! {
    ours: exit_waits_for_no_busy_thread;
    perfetto: an_exit_closes_what_is_open, a_flush_saves_everything_before_a_sudden_end,
        a_kill_loses_at_most_100_ms, an_interrupt_or_an_abort_loses_at_most_100_ms;
}

cases! {
    only with "needs Perfetto: run scripts/real-tools": a_panic_that_aborts_loses_at_most_100_ms;
}

fn an_exit_closes_what_is_open(case: &Case) {
    for (ending, status, unfinished) in [
        ("return", 0, &["outer", "inner", "leaked"][..]),
        ("panic", 101, &["outer", "inner", "leaked"]),
        ("exit", 7, &["outer", "inner", "leaked", "guarded"]),
        (
            "exit-on-thread",
            7,
            &["outer", "inner", "leaked", "guarded"],
        ),
    ] {
        let program = case.scenario(&format!("leave-open {ending}"));
        let run = program.env("ANNOTATE_SUMMARY", "app.csv").run_unchecked();
        assert_eq!(run.status.code(), Some(status), "{run}");
        assert!(!run.stderr.contains("annotate:"), "{run}");

        let trace = case.trace();
        assert_eq!(trace.slices.len(), 14);
        let found = trace.slices.iter().filter(|slice| slice.unfinished);
        let found = Vec::from_iter(found.map(|slice| &slice.name));
        assert_eq!(found, unfinished, "{ending}");
        assert!(trace.only("inner").end >= Some(trace.only("guarded").start));
        assert_eq!(Summary::read(case.scratch.join("app.csv")).calls(), 14);
        if case.is_json() {
            serde_json::from_str::<Vec<serde_json::Value>>(&case.scratch.read("app.json")).unwrap();
        }
    }
}

fn exit_waits_for_no_busy_thread(case: &Case) {
    for _ in 0..5 {
        let run = case.scenario("exit-while-busy").run().quiet();
        assert!(case.trace().named("tick").count() >= numbers(&run.stdout)[0]);
    }
}

fn a_flush_saves_everything_before_a_sudden_end(case: &Case) {
    for ending in ["_exit", "exec", "abort"] {
        let program = case.scenario(&format!("flush-then-end {ending}"));
        let status = program.run_unchecked().status;
        let statuses = (status.code(), status.signal());
        assert!(matches!(
            (ending, statuses),
            ("_exit", (Some(7), _)) | ("exec", (Some(0), _)) | ("abort", (_, Some(libc::SIGABRT)))
        ));
        let trace = case.read(&case.path("app"), Ending::Cut);
        assert_eq!(
            trace.named("tick").filter(|s| s.end.is_some()).count(),
            5100
        );
        assert_eq!(trace.only("open").end, None);
    }
}

fn a_kill_loses_at_most_100_ms(case: &Case) {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..if case.in_perfetto { 20 } else { 3 } {
        let program = case.scenario("paced return");
        stop_paced_run(case, program, random.u64(..300), libc::SIGKILL);
    }
}

fn an_interrupt_or_an_abort_loses_at_most_100_ms(case: &Case) {
    stop_paced_run(case, case.scenario("paced return"), 30, libc::SIGINT);
    stop_paced_run(case, case.scenario("paced abort"), 60, libc::SIGABRT);
}

fn a_panic_that_aborts_loses_at_most_100_ms(case: &Case) {
    let program = Program::new(&*OPTIMISED_RECORDER).args(["paced", "panic"]);
    stop_paced_run(case, case.traced(program), 90, libc::SIGABRT);
}

/// The program raises `SIGABRT` itself, when it is told to.
fn stop_paced_run(case: &Case, program: Program, milliseconds: u64, signal: libc::c_int) {
    let mut running = program.spawn();
    let early: Vec<_> = (0..3).map(|_| running.read_line()).collect();
    let early_until = monotonic_time();
    std::thread::sleep(Duration::from_millis(120 + milliseconds));

    // A busy machine excuses the writer for longer, so wait until the early ranges are due.
    let (stopped, owed_until) = loop {
        let now = monotonic_time();
        let owed_until = now - 100_000_000 - longest_wait_for_a_core(running.id());
        if owed_until >= early_until {
            break (now, owed_until);
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    match signal {
        libc::SIGABRT => writeln!(running.stdin()).unwrap(),
        _ => running.signal(signal),
    }
    let run = running.wait();
    assert_eq!(run.status.signal(), Some(signal), "{run}");

    let trace = case.read(&case.path("app"), Ending::Cut);
    let ended = trace.slices.iter().filter(|slice| slice.end.is_some());
    let ended: HashSet<_> = ended
        .map(|s| format!("{} {}", s.name, payload(s)))
        .collect();
    let lines = early.iter().map(String::as_str).chain(run.stdout.lines());
    let mut due = 0;
    for (range, time) in lines.map(|line| line.rsplit_once(' ').unwrap()) {
        let time: i64 = time.parse().unwrap();
        let age = (stopped - time) / 1_000_000;
        assert!(
            time > owed_until || ended.contains(range),
            "{range}, {age} ms old, is lost"
        );
        due += usize::from(time <= owed_until);
    }
    assert!(due >= early.len(), "only {due} ranges were due");
}

/// The most nanoseconds for which a busy machine has kept one of a process's threads from running.
fn longest_wait_for_a_core(pid: u32) -> i64 {
    let waits = fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .map(|thread| {
            let statistics = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
            numbers(&statistics).get(1).copied()
        });
    waits.flatten().max().unwrap_or(0)
}

#[test]
fn signals_are_left_as_they_were() {
    let idle = scenario("signal-handlers").run();
    let recording = Case::new("json", false).scenario("signal-handlers").run();
    assert_eq!(idle.stdout.lines().count(), 31);
    assert_eq!(recording.quiet().stdout, idle.stdout);
}
