//! Variables as people type them: each does what was meant, or gets one line.

use std::fs;

use annotate_tests::trace::Trace;
use annotate_tests::{Outcome, Program, Scratch, Summary};

use crate::case::{RECORDER, leading_ticks, scenario};
use crate::failure::run_unharmed;

/// Has `run` run `program` in a new folder, whose subfolder `home` is the home folder.
fn in_scratch(run: fn(Program) -> Outcome, program: Program) -> (Outcome, Scratch) {
    let scratch = Scratch::new();
    let program = program.env("HOME", scratch.join("home"));
    (run(program.current_dir(scratch.path())), scratch)
}

fn three_ticks(variable: &str, value: &str) -> (Outcome, Scratch) {
    in_scratch(run_unharmed, scenario("work 3").env(variable, value))
}

#[test]
fn blanks_quotes_and_a_tilde_are_not_part_of_a_path() {
    for (value, file) in [
        ("a.pftrace ", "a.pftrace"),
        ("\ta.pftrace\r", "a.pftrace"),
        ("\"a b.pftrace\"\r", "a b.pftrace"),
        ("'a.pftrace'", "a.pftrace"),
        ("Bob's.pftrace", "Bob's.pftrace"),
        ("~/a.pftrace", "home/a.pftrace"),
        ("\"~/a.pftrace\"", "home/a.pftrace"),
        ("./~/a.pftrace", "~/a.pftrace"),
        ("~a.pftrace", "~a.pftrace"),
    ] {
        let (run, scratch) = three_ticks("ANNOTATE_TRACE", value);
        run.quiet();
        assert_eq!(leading_ticks(&Trace::read(scratch.join(file))), 3);
        assert_eq!(scratch.names().len(), 1, "{value:?}");

        let (run, scratch) = three_ticks("ANNOTATE_SUMMARY", &value.replace("pftrace", "csv"));
        run.quiet();
        let summary = Summary::read(scratch.join(file.replace("pftrace", "csv")));
        assert_eq!(summary.calls(), 3);
    }
}

#[test]
fn a_name_gets_the_format_that_it_asks_for() {
    for (value, format) in [
        ("a.pb", "pftrace"),
        ("a.perfetto", "pftrace"),
        ("a.pftrace.%p", "pftrace"),
        ("a.pftrace.node07", "pftrace"),
        ("a.pb.%h-%p", "pftrace"),
        ("a.pb.%q{JOB}", "pftrace"),
        ("a.%q{FORMAT}", "pftrace"),
        ("a.json.%p", "json"),
        ("a.pftrace.json", "json"),
        ("app.trace", "json"),
        ("decode.pb.trace", "json"),
        ("bench.zstd.trace", "json"),
        ("./stdout", "json"),
        ("US$.json", "json"),
        ("a.PFTRACE.GZ", "pftrace.gz"),
        ("a.pb.%h.gz", "pftrace.gz"),
        ("a.pb.gz.%h-%p", "pftrace.gz"),
        ("a.json.gzip", "json.gz"),
        ("a.gz", "json.gz"),
    ] {
        let program = scenario("work 3").env("ANNOTATE_TRACE", value);
        let program = program.env("JOB", "nightly").env("FORMAT", "pftrace");
        let (run, scratch) = in_scratch(run_unharmed, program);
        run.quiet();
        // The tests' reader goes by the last extension.
        let renamed = scratch.join(format!("renamed.{format}"));
        fs::rename(scratch.join(&scratch.names()[0]), &renamed).unwrap();
        assert_eq!(leading_ticks(&Trace::read(renamed)), 3, "{value}");
    }

    let (run, scratch) = three_ticks("ANNOTATE_SUMMARY", "a.csv.%p");
    let file = scratch.join(format!("a.csv.{}", run.quiet().pid));
    assert_eq!(Summary::read(file).calls(), 3);
}

#[test]
fn any_other_name_is_written_as_it_is_given() {
    for name in [
        "42",
        "5s",
        "perfetto",
        "run$1.json",
        "a-${RANK}.json",
        "Outer$Inner/a.json",
        "$1/a.json",
        "t.jsonl",
        "t.json.zst",
        "t.tsv",
        "t.csv",
        "'90s.json",
        "a.json #2",
    ] {
        let (run, scratch) = three_ticks("ANNOTATE_TRACE", name);
        run.quiet();
        fs::rename(scratch.join(name), scratch.join("renamed.json")).unwrap();
        assert_eq!(leading_ticks(&Trace::read(scratch.join("renamed.json"))), 3);
    }
    for name in ["42", "csv", "run$1.txt", "s.tsv", "s.html", "s.pftrace"] {
        let (run, scratch) = three_ticks("ANNOTATE_SUMMARY", name);
        run.quiet();
        let table = fs::read_to_string(scratch.join(name)).unwrap();
        assert!(table.starts_with("Summary of") && table.contains("tick"));
    }
}

#[test]
fn a_summary_is_compressed_if_its_name_says_so() {
    let (run, scratch) = three_ticks("ANNOTATE_SUMMARY", "s.csv.gz");
    run.quiet();
    let packed = fs::File::open(scratch.join("s.csv.gz")).unwrap();
    let csv = std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap();
    fs::write(scratch.join("s.csv"), csv).unwrap();
    assert_eq!(Summary::read(scratch.join("s.csv")).calls(), 3);
}

#[test]
fn a_summary_goes_to_either_standard_stream() {
    for (value, is_stdout) in [
        ("stdout", true),
        ("-", true),
        ("STDERR", false),
        ("\"1\"\r", false),
    ] {
        let program = scenario("training").env("ANNOTATE_SUMMARY", value);
        let (run, scratch) = in_scratch(Program::run, program);
        let streams = [&run.stdout, &run.stderr];
        let has_table = streams.map(|text| text.contains("Summary of") && text.contains("step"));
        assert_eq!(has_table, [is_stdout, !is_stdout], "{run}");
        assert!(scratch.names().is_empty());
    }
}

#[test]
fn none_and_empty_quotes_mean_no_output() {
    for variable in ["ANNOTATE_TRACE", "ANNOTATE_SUMMARY"] {
        for value in ["none", "\"\"", "'off'\r"] {
            let (run, scratch) = three_ticks(variable, value);
            run.quiet();
            assert!(scratch.names().is_empty(), "{variable}={value}");
        }
    }
}

#[test]
fn what_nobody_means_as_a_name_gets_one_line_and_no_file() {
    for (variable, value, cause) in [
        ("ANNOTATE_TRACE", "on", "expected a path"),
        ("ANNOTATE_TRACE", "-", "/dev/stdout"),
        ("ANNOTATE_TRACE", "stderr", "/dev/stdout"),
        ("ANNOTATE_TRACE", "~bob/a.pftrace", "~/"),
        ("ANNOTATE_TRACE", "$HOME/a.pftrace", "%q{VAR}"),
        ("ANNOTATE_TRACE", "out/${USER}/a.pftrace", "%q{VAR}"),
        ("ANNOTATE_SUMMARY", "$OUT_2", "%q{VAR}"),
    ] {
        let (run, scratch) = three_ticks(variable, value);
        run.one_message(&[&format!("{variable}={value} is ignored"), cause]);
        assert!(scratch.names().is_empty(), "{variable}={value}");
    }
}

#[test]
fn a_recording_reads_its_path_as_the_variable_is_read() {
    let record_to = |path| {
        in_scratch(
            Program::run,
            Program::new(RECORDER).args(["record-to", path]),
        )
    };
    let (run, scratch) = record_to("~/a.pftrace\n");
    assert_eq!(run.quiet().stdout, "");
    let trace = Trace::read(scratch.join("home/a.pftrace"));
    assert_eq!(leading_ticks(&trace), 3);

    // In code a keyword has no meaning, and names a file.
    assert_eq!(record_to("none").1.names(), ["none"]);

    assert_eq!(record_to("run$1.jsonl").1.names(), ["run$1.jsonl"]);

    let (run, scratch) = record_to("$HOME/a.json");
    let error = run.quiet().stdout;
    assert!(error.starts_with("InvalidInput: $HOME/a.json: ") && error.contains("%q{VAR}"));
    assert!(scratch.names().is_empty());
}

#[test]
fn a_dropped_name_that_was_mistyped_gets_one_line() {
    for (value, advice) in [
        ("-model;-train", "commas"),
        ("-model -train", "commas"),
        ("-model train", "commas"),
        ("model;train", "commas"),
        ("-MODEL", "\"model\""),
        ("-IO*", "\"io.disk\""),
    ] {
        let program = scenario("training").env("ANNOTATE_TRACE", "a.pftrace");
        let (run, _) = in_scratch(Program::run, program.env("ANNOTATE_DOMAINS", value));
        run.one_message(&["ANNOTATE_DOMAINS", "matched no domain", advice]);
    }
}

#[test]
fn a_dropped_domain_need_not_be_used() {
    let program = scenario("training").env("ANNOTATE_TRACE", "a.pftrace");
    let (run, scratch) = in_scratch(
        Program::run,
        program.env("ANNOTATE_DOMAINS", "'-gpu 0,-model'\r"),
    );
    run.quiet();
    assert_eq!(Trace::read(scratch.join("a.pftrace")).slices.len(), 120);
}
