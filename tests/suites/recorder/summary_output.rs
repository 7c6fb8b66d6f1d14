//! Where a summary goes and when: while the program runs, as it is killed, and at exit.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use annotate_tests::{Program, Running, Scratch, Summary, command_line, wait_until};
use serde_json::{Value, json};

use crate::case::{Case, RECORDER, scenario};

cases! {
    ours: a_recording_tells_its_file_and_its_rows_so_far;
}

fn summarised(scratch: &Scratch, words: &str, target: &str) -> Program {
    let program = scenario(words).current_dir(scratch.path());
    program.env("ANNOTATE_SUMMARY", target)
}

fn start_service(program: Program) -> Running {
    let mut running = program.spawn();
    assert_eq!(running.read_line(), "ready");
    running
}

/// Every look must find a whole summary.
fn wait_for_ticks(path: &Path, ticks: u64) {
    let is_done = |row: &annotate_tests::SummaryRow| row.name == "tick" && row.calls == ticks;
    wait_until("the ticks", || Summary::read(path).0.iter().any(is_done));
}

fn read_json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}

#[test]
fn json_has_the_rows_that_the_trace_adds_up_to() {
    let case = Case::new("pftrace", false);
    let program = case
        .scenario("busy-workers 3")
        .env("ANNOTATE_SUMMARY", "app.json");
    let pid = program.run().quiet().pid;
    let mut file = read_json(&case.scratch, "app.json");
    file["rows"].take();
    assert_eq!(
        file,
        json!({"process": "recorder", "pid": pid, "final": true, "rows": null})
    );
    let (summary, trace) = (Summary::read(case.scratch.join("app.json")), case.trace());
    for name in ["tick", "job", "request 2\u{1b}\u{1b}"] {
        let lengths = Vec::from_iter(trace.named(name).map(|slice| slice.duration()));
        let row = summary.only(name);
        assert_eq!(
            (row.calls, row.total_ns),
            (lengths.len() as u64, lengths.iter().sum())
        );
        assert_eq!(
            (Some(&row.max_ns), &*row.module),
            (lengths.iter().max(), "recorder::smaller")
        );
    }
    assert_eq!(case.scratch.names(), ["app.json", "app.pftrace"]);
}

#[test]
fn a_killed_service_leaves_its_summary() {
    for trace in ["", "app.pftrace"] {
        let scratch = Scratch::new();
        let path = scratch.join("app.json");
        fs::write(&path, "from an earlier run").unwrap();
        let program = summarised(&scratch, "ticks-on-demand", "app.json");
        let mut running = start_service(program.env("ANNOTATE_TRACE", trace));
        assert_eq!(Summary::read(&path).calls(), 0);
        for ticks in [10, 20, 30] {
            writeln!(running.stdin()).unwrap();
            wait_for_ticks(&path, ticks);
        }
        running.signal(libc::SIGKILL);
        running.wait().quiet();
        let summary = Summary::read(&path);
        assert_eq!(
            [summary.only("tick").calls, summary.only("serve").calls],
            [30, 1]
        );
        assert_eq!(read_json(&scratch, "app.json")["final"], false);
    }
}

#[test]
fn the_ranges_of_the_last_thread_are_saved() {
    let scratch = Scratch::new();
    let _running = summarised(&scratch, "ticks-on-a-thread-that-ends", "app.csv").spawn();
    let path = scratch.join("app.csv");
    wait_until("a summary", || {
        fs::metadata(&path).is_ok_and(|file| file.len() > 0)
    });
    wait_for_ticks(&path, 10);
}

#[test]
fn a_file_that_has_the_program_s_own_output_is_not_replaced() {
    let scratch = Scratch::new();
    let shell = Program::tool("sh").args(["-c", r#"exec "$@" >>run.log 2>&1"#, "sh"]);
    let program = shell.args(command_line(RECORDER)).arg("ticks-on-demand");
    program
        .env("ANNOTATE_SUMMARY", "run.log")
        .current_dir(scratch.path())
        .run();
    let log = scratch.read("run.log");
    assert!(log.starts_with("ready\nSummary of recorder"), "{log}");
}

#[test]
fn a_summary_keeps_its_other_names_and_its_owner() {
    let scratch = Scratch::new();
    let [linked, owned] = ["linked.csv", "owned.csv"].map(|name| scratch.join(name));
    for path in [&linked, &owned] {
        fs::write(path, "").unwrap();
    }
    fs::hard_link(&linked, scratch.join("other.csv")).unwrap();
    // Only root may give a file away. For anyone else the owner stays as it is.
    let _ = std::os::unix::fs::chown(&owned, Some(1234), Some(1234));
    let owner = || fs::metadata(&owned).map(|it| (it.uid(), it.gid())).unwrap();
    let before = owner();
    for name in ["linked.csv", "owned.csv"] {
        summarised(&scratch, "ticks 3", name).run().quiet();
    }
    assert_eq!(Summary::read(scratch.join("other.csv")).calls(), 3);
    assert_eq!((Summary::read(&owned).calls(), owner()), (3, before));
}

#[test]
fn a_job_s_id_is_a_file_s_name() {
    let scratch = Scratch::new();
    summarised(&scratch, "ticks 3", "4711")
        .env("ANNOTATE_TRACE", "20260131")
        .run()
        .quiet();
    assert_eq!(scratch.names(), ["20260131", "4711"]);
}

#[test]
fn a_replaced_summary_stays_locked() {
    let scratch = Scratch::new();
    let mut running = start_service(summarised(&scratch, "ticks-on-demand", "app.csv"));
    writeln!(running.stdin()).unwrap();
    wait_for_ticks(&scratch.join("app.csv"), 10);
    let pid = summarised(&scratch, "ticks 3", "app.csv").run().quiet().pid;
    running.wait().quiet();
    let names = [format!("app.{pid}.csv"), "app.csv".to_owned()];
    assert_eq!(scratch.names(), names);
    assert_eq!(
        names.map(|name| Summary::read(scratch.join(name)).calls()),
        [3, 11]
    );
}

#[test]
fn a_summary_is_saved_as_a_capture_window_closes() {
    let scratch = Scratch::new();
    let program = summarised(&scratch, "killed-after-steps", "app.csv");
    let run = program.env("ANNOTATE_CAPTURE", "step:1..3").run_unchecked();
    assert_eq!(run.quiet().status.signal(), Some(libc::SIGKILL));
    let summary = Summary::read(scratch.join("app.csv"));
    assert_eq!(
        [summary.only("step").calls, summary.only("tick").calls],
        [2, 20]
    );
}

#[test]
fn a_link_stays_and_its_file_keeps_its_permissions() {
    let scratch = Scratch::new();
    let file = scratch.join("logs/real.csv");
    fs::create_dir(scratch.join("logs")).unwrap();
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink("logs/real.csv", scratch.join("app.csv")).unwrap();
    summarised(&scratch, "ticks 3", "app.csv").run().quiet();
    assert!(scratch.join("app.csv").is_symlink());
    assert_eq!(Summary::read(&file).calls(), 3);
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(scratch.join("logs")).unwrap().count(), 1);
}

#[test]
fn a_file_beside_which_no_other_can_be_made_is_rewritten() {
    let scratch = Scratch::new();
    // The temporary file's name would be too long.
    let name = format!("{}.csv", "x".repeat(250));
    summarised(&scratch, "ticks 3", &name).run().quiet();
    assert_eq!(Summary::read(scratch.join(&name)).calls(), 3);
    assert_eq!(scratch.names(), [name]);
}

#[test]
fn the_file_behind_stdout_is_written_once_and_never_replaced() {
    let scratch = Scratch::new();
    symlink("/dev/stdout", scratch.join("link")).unwrap();
    for target in ["/dev/stdout", "link"] {
        let shell = Program::tool("sh").args(["-c", "{ \"$@\"; echo after; } >> log", "sh"]);
        let shell = shell.args(command_line(RECORDER)).args(["ticks", "3"]);
        shell
            .current_dir(scratch.path())
            .env("ANNOTATE_SUMMARY", target)
            .run()
            .quiet();
        let log = scratch.read("log");
        assert!(
            log.matches("Summary of").count() == 1 && log.ends_with("after\n"),
            "{log}"
        );
        fs::remove_file(scratch.join("log")).unwrap();
    }
}

#[test]
fn a_destructor_that_exits_or_closes_stderr_loses_no_summary() {
    let scratch = Scratch::new();
    for action in ["_exit", "close", "wait"] {
        let words = format!("with-destructor {action}");
        let table = summarised(&scratch, &words, "1").run().stderr;
        assert!(
            table.matches("Summary of").count() == 1 && table.contains("tick"),
            "{table}"
        );
        let table = summarised(&scratch, &words, "/dev/stdout")
            .run()
            .quiet()
            .stdout;
        assert_eq!(table.matches("tick").count(), 1, "{table}");
        summarised(&scratch, &words, "app.json").run().quiet();
        assert_eq!(
            Summary::read(scratch.join("app.json")).only("tick").calls,
            3
        );
        assert_eq!(read_json(&scratch, "app.json")["final"], true);
    }
}

#[test]
fn the_ranges_of_a_destructor_reach_the_summary_or_get_one_line() {
    let scratch = Scratch::new();
    let run = |target| summarised(&scratch, "with-destructor record", target).run();
    run("app.csv").quiet();
    assert_eq!(
        Summary::read(scratch.join("app.csv"))
            .only("destructor")
            .calls,
        1
    );
    let tables = run("stdout").quiet().stdout;
    let (first, second) = tables.split_once("Later exit handlers").unwrap();
    assert!(
        !first.contains("destructor") && second.contains("destructor"),
        "{tables}"
    );
    run("/dev/stdout").one_message(&["after the summary was written"]);
}

fn a_recording_tells_its_file_and_its_rows_so_far(case: &Case) {
    for case in [case, &case.compressed()] {
        let program = case.scenario("look-at-recording").arg(case.file("%q{JOB}"));
        let run = program
            .env_remove("ANNOTATE_TRACE")
            .env("JOB", "job")
            .run()
            .quiet();
        let stems = ["job".to_owned(), format!("job.{}", run.pid)];
        assert_eq!(
            Vec::from_iter(run.stdout.lines().map(Path::new)),
            stems.clone().map(|stem| case.path(stem))
        );
        assert_eq!(
            stems.map(|stem| case.trace_named(stem).slices.len()),
            [6; 2]
        );
    }
}
