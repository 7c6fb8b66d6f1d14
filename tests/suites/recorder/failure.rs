//! An output that fails gets one line, and the program runs on as if nothing had happened.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::Duration;

use annotate_tests::trace::{Ending, Trace};
use annotate_tests::{Outcome, Program, Running, Summary, command_line};

use crate::case::{Case, RECORDER, leading_ticks, scenario};

/// More than all buffers hold.
const RANGES: usize = 100_000;

cases! {
    ours: a_device_with_no_space, a_closed_pipe, a_path_that_cannot_be_a_file,
        a_host_that_closes_every_descriptor;
    perfetto: a_file_size_limit;
}

cases! {
    only with "needs unshare and Perfetto: run scripts/real-tools": a_disk_that_fills_up;
}

#[track_caller]
pub(crate) fn run_unharmed(program: Program) -> Outcome {
    assert_unharmed(program.run_unchecked())
}

#[track_caller]
fn assert_unharmed(run: Outcome) -> Outcome {
    assert_eq!(
        (run.status.code(), &*run.stdout),
        (Some(7), "done\n"),
        "{run}"
    );
    run
}

fn a_device_with_no_space(case: &Case) {
    symlink("/dev/full", case.path("app")).unwrap();
    let program = case
        .scenario("work 50000")
        .env("ANNOTATE_SUMMARY", "app.csv");
    run_unharmed(program).one_message(&[&case.file("app"), "No space left"]);
    assert_eq!(Summary::read(case.scratch.join("app.csv")).calls(), 50_000);
}

fn a_disk_that_fills_up(case: &Case) {
    let script = r#"
        mkdir disk && mount -t tmpfs -o size=64k tmpfs disk || exit
        ANNOTATE_TRACE=disk/$ANNOTATE_TRACE "$@"
        status=$?
        cp disk/* . && exit $status"#;
    let program = Program::tool("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
        .args(command_line(RECORDER))
        .args(["work", "50000"]);
    run_unharmed(case.traced(program)).one_message(&[&case.file("disk/app"), "No space left"]);
    assert!(leading_ticks(&case.read(&case.path("app"), Ending::Cut)) > 100);
}

fn a_file_size_limit(case: &Case) {
    let run = run_unharmed(case.scenario("size-limit 50000 50001"));
    run.one_message(&[&case.file("app"), "File too large"]);
    assert!(leading_ticks(&case.read(&case.path("app"), Ending::Cut)) > 100);
}

/// Opens a pipe for reading, without waiting for a writer.
fn open_pipe(case: &Case) -> File {
    let mut options = File::options();
    let options = options.read(true).custom_flags(libc::O_NONBLOCK);
    options.open(case.make_pipe()).unwrap()
}

fn a_closed_pipe(case: &Case) {
    let pipe = open_pipe(case);
    let mut running = case.scenario("work-on-cue 50000").spawn();
    assert_eq!(running.read_line(), "ready");
    drop(pipe);
    assert_unharmed(running.wait()).one_message(&[&case.file("app"), "Broken pipe"]);
}

/// Each takes ten seconds of waiting, so they run together.
#[test]
fn an_output_that_makes_no_progress() {
    thread::scope(|threads| {
        // A pager whose user takes their time.
        threads.spawn(|| assert_whole_table(0, Duration::from_secs(12)));
        for extension in ["json", "pftrace"] {
            for test in [
                a_pipe_that_nobody_opens,
                a_pipe_that_nobody_reads,
                a_reader_that_comes_back,
                a_write_that_never_returns,
                a_write_that_returns_late,
                a_summary_beside_a_write_that_never_returns,
                a_summary_beside_a_write_that_returns_late,
                a_trace_beside_a_summary_that_is_never_written,
            ] {
                threads.spawn(move || test(&Case::new(extension, false)));
            }
        }
    });
}

fn a_pipe_that_nobody_opens(case: &Case) {
    case.make_pipe();
    run_unharmed(case.scenario("work 10")).one_message(&[&case.file("app")]);
}

fn a_pipe_that_nobody_reads(case: &Case) {
    let mut pipe = open_pipe(case);
    run_unharmed(case.scenario("work 200000")).one_message(&[&case.file("app"), "10 s"]);
    io::copy(&mut pipe, &mut File::create(case.path("read")).unwrap()).unwrap();
    assert!(leading_ticks(&case.read(&case.path("read"), Ending::Cut)) > 0);
}

fn a_reader_that_comes_back(case: &Case) {
    let _idle_reader = open_pipe(case);
    let mut running = case.scenario(&format!("outlast-stall {RANGES}")).spawn();
    assert_eq!(running.read_line(), "not held up");

    let mut pipe = File::open(case.path("app")).unwrap();
    writeln!(running.stdin()).unwrap();
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).unwrap();
    fs::write(case.path("read"), bytes).unwrap();
    assert_loss_is_counted(&case.trace_named("read"), assert_unharmed(running.wait()));
}

fn stuck_disk(case: &Case, outcome: &str) -> Program {
    let program = Program::new(env!("CARGO_BIN_EXE_stuck-disk"));
    case.traced(program).args([&RANGES.to_string(), outcome])
}

fn a_write_that_never_returns(case: &Case) {
    run_unharmed(stuck_disk(case, "stays")).one_message(&[&case.file("app"), "10 s"]);
    assert_eq!(
        case.read(&case.path("app"), Ending::Cut).names(),
        ["around"]
    );
}

fn a_write_that_returns_late(case: &Case) {
    let run = run_unharmed(stuck_disk(case, "recovers"));
    let trace = case.trace();
    assert!(trace.only("around").end < Some(trace.only("recovered").start));
    let refused = Trace::read(case.scratch.join("refused.json"));
    assert_eq!(refused.named("recovered").count(), 0);
    assert_loss_is_counted(&trace, run);
}

/// Runs with a summary too, which must count every range.
fn run_stuck_beside_summary(case: &Case, outcome: &str) -> Outcome {
    let run = run_unharmed(stuck_disk(case, outcome).env("ANNOTATE_SUMMARY", "app.csv"));
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_eq!(summary.only("tick").calls, RANGES as u64);
    run
}

fn a_summary_beside_a_write_that_never_returns(case: &Case) {
    run_stuck_beside_summary(case, "stays").one_message(&[&case.file("app"), "10 s"]);
    assert_eq!(
        case.read(&case.path("app"), Ending::Cut).names(),
        ["around"]
    );
}

fn a_summary_beside_a_write_that_returns_late(case: &Case) {
    let run = run_stuck_beside_summary(case, "recovers-beside-summary");
    assert_loss_is_counted(&case.trace(), run);
}

fn a_trace_beside_a_summary_that_is_never_written(case: &Case) {
    let program = stuck_disk(case, "stays").env("ANNOTATE_TRACE", case.file("healthy"));
    run_unharmed(program.env("ANNOTATE_SUMMARY", "stuck.csv")).one_message(&["stuck.csv", "10 s"]);
    assert_eq!(leading_ticks(&case.trace_named("healthy")), RANGES);
    assert_eq!(
        Summary::read(case.scratch.join("stuck.csv"))
            .0
            .iter()
            .find(|row| row.name == "tick"),
        None
    );
}

fn assert_loss_is_counted(trace: &Trace, run: Outcome) {
    assert!(trace.slices.iter().all(|slice| !slice.unfinished));
    assert_eq!(trace.slices.last().unwrap().name, "recovered");
    // The time of the lost ticks is then no self time of a range around them.
    let last_tick = trace.named("tick").last().unwrap();
    let marks = Vec::from_iter(trace.named("(events lost)").map(|mark| mark.start));
    let next = trace.named("around").map(|it| it.end.unwrap()).next();
    let next = next.unwrap_or(trace.only("recovered").start);
    assert!(
        marks.contains(&next) && marks[0] >= last_tick.start,
        "{marks:?}, {next}"
    );
    let lost = RANGES - leading_ticks(trace);
    let note = format!("{lost} events during a stalled output are left out");
    assert_eq!(trace.left_out, [note]);
    run.one_message(&["10 s", &format!(" {lost} events")]);
}

fn a_path_that_cannot_be_a_file(case: &Case) {
    fs::create_dir(case.path("folder")).unwrap();
    fs::create_dir(case.scratch.join("folder.csv")).unwrap();
    fs::write(case.scratch.join("file"), "kept").unwrap();
    for (stem, cause) in [
        ("folder", "Is a directory"),
        ("file/app", "Not a directory"),
        ("/proc/self/app", "No such file"),
        (&"long".repeat(100), "too long"),
    ] {
        for (variable, path) in [
            ("ANNOTATE_TRACE", case.file(stem)),
            ("ANNOTATE_SUMMARY", format!("{stem}.csv")),
        ] {
            let program = scenario("work 1000").current_dir(case.scratch.path());
            run_unharmed(program.env(variable, &path)).one_message(&[&path, cause]);
        }
    }
    assert_eq!(
        case.scratch.names(),
        ["file", "folder.csv", &case.file("folder")]
    );
    assert_eq!(case.scratch.read("file"), "kept");
}

#[test]
fn a_summary_with_no_space() {
    let program = scenario("work 10").env("ANNOTATE_SUMMARY", "/dev/full");
    run_unharmed(program).one_message(&["/dev/full", "No space left"]);
}

fn a_host_that_closes_every_descriptor(case: &Case) {
    for before in [0, 100] {
        let program = case.scenario(&format!("close-descriptors {before}"));
        let run = run_unharmed(program.env("ANNOTATE_SUMMARY", "app.csv"));
        for number in 0..16 {
            assert_eq!(
                case.scratch.read(format!("host-{number}.txt")),
                "the host's"
            );
        }
        run.quiet();
        assert_eq!(case.trace().slices.len(), before + 1000);
        assert_eq!(
            Summary::read(case.scratch.join("app.csv")).calls(),
            before as u64 + 1000
        );
    }
}

/// Returns once the table has begun to arrive on a stderr that has these flags, and cannot hold it.
fn start_long_table(case: &Case, flags: libc::c_int) -> (Running, File) {
    let _idle_reader = open_pipe(case);
    let program = scenario("long-table").arg(case.path("app"));
    let program = program.arg(flags.to_string()).env("ANNOTATE_SUMMARY", "1");
    let running = program.spawn();
    let mut pipe = File::open(case.path("app")).unwrap();
    pipe.read_exact(&mut [0]).unwrap();
    (running, pipe)
}

fn assert_whole_table(flags: libc::c_int, delay: Duration) {
    let (running, pipe) = start_long_table(&Case::new("txt", false), flags);
    thread::sleep(delay);
    let table = io::read_to_string(pipe).unwrap();
    assert_unharmed(running.wait());
    assert!(!table.contains("annotate:"));
    assert_eq!(table.matches("  row ").count(), 2000);
}

#[test]
fn the_table_is_whole_on_a_stderr_that_does_not_block() {
    assert_whole_table(libc::O_NONBLOCK, Duration::from_millis(200));
}

#[test]
fn a_program_that_waits_for_stderr_can_be_terminated() {
    let (running, _pipe) = start_long_table(&Case::new("txt", false), 0);
    running.signal(libc::SIGTERM);
    assert_eq!(running.wait().status.signal(), Some(libc::SIGTERM));
}
