//! Where an output goes.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use annotate_tests::trace::Trace;
use annotate_tests::{Scratch, Summary};

use crate::case::{Case, leading_ticks, scenario};
use crate::failure::run_unharmed;

cases! {
    ours: patterns_are_filled_in_and_folders_created, a_longer_file_is_replaced;
}

fn patterns_are_filled_in_and_folders_created(case: &Case) {
    let program = case
        .scenario("work 3")
        .env("JOB", "job %p")
        .env("ANNOTATE_TRACE", case.file("new/%q{JOB}/%h-%p-100%%"))
        .env("ANNOTATE_SUMMARY", "%p/%p.csv");
    let pid = run_unharmed(program).quiet().pid;
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let trace = case.trace_named(format!("new/job %p/{}-{pid}-100%", host.trim()));
    assert_eq!(leading_ticks(&trace), 3);
    let summary = Summary::read(case.scratch.join(format!("{pid}/{pid}.csv")));
    assert_eq!(summary.calls(), 3);
}

fn a_longer_file_is_replaced(case: &Case) {
    run_unharmed(case.scenario("work 1000")).quiet();
    run_unharmed(case.scenario("work 3")).quiet();
    assert_eq!(case.scratch.names(), [case.file("app")]);
    assert_eq!(leading_ticks(&case.trace()), 3);
}

#[test]
fn the_extension_picks_the_format() {
    let scratch = Scratch::new();
    for name in [
        &b"a.perfetto-trace"[..],
        b"b.txt",
        b"c",
        b"not UTF-8 \xff.pftrace",
    ] {
        let path = scratch.join(OsStr::from_bytes(name));
        run_unharmed(scenario("work 3").env("ANNOTATE_TRACE", &path)).quiet();
        assert_eq!(leading_ticks(&Trace::read(path)), 3);
    }
}

#[test]
fn a_trace_goes_down_standard_output() {
    let run = scenario("namesakes")
        .env("ANNOTATE_TRACE", "/dev/stdout")
        .run();
    let scratch = Scratch::new();
    fs::write(scratch.join("app.json"), run.quiet().stdout).unwrap();
    assert_eq!(Trace::read(scratch.join("app.json")).names(), ["run"; 3]);
}

#[test]
fn a_bad_pattern_gets_one_line_and_no_file() {
    let scratch = Scratch::new();
    for (pattern, cause) in [
        ("app-%q{NO_SUCH_RANK}.json", "NO_SUCH_RANK is not set"),
        ("app-%q{NO_SUCH_RANK}.pftrace", "NO_SUCH_RANK is not set"),
        ("app-%q{RANK.json", "%q{VAR}"),
        ("app-%r.json", "%q{VAR}"),
        ("app.json%", "%%"),
        ("1", "a path"),
    ] {
        let program = scenario("work 3").current_dir(scratch.path());
        let run = run_unharmed(program.env("ANNOTATE_TRACE", pattern));
        run.one_message(&["ANNOTATE_TRACE", pattern, cause]);
        assert!(scratch.names().is_empty());
    }
}

#[test]
fn empty_or_false_means_no_output() {
    let scratch = Scratch::new();
    for value in ["", "0", "Off"] {
        let program = scenario("work 3").current_dir(scratch.path());
        let program = program.env("ANNOTATE_TRACE", value);
        run_unharmed(program.env("ANNOTATE_SUMMARY", value)).quiet();
        assert!(scratch.names().is_empty());
    }
}
