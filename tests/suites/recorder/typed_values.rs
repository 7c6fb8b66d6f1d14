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
        ("./10", "json"),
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
fn a_folder_that_exists_may_have_a_dollar_in_its_name() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("Outer$Inner")).unwrap();
    let path = scratch.join("Outer$Inner/new/a.json");
    run_unharmed(scenario("work 3").env("ANNOTATE_TRACE", &path)).quiet();
    assert_eq!(leading_ticks(&Trace::read(path)), 3);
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
fn an_output_that_is_unclear_or_not_offered_gets_one_line_and_no_file() {
    for (variable, value, cause) in [
        ("ANNOTATE_TRACE", "a.pftrace.tar.gz", "gzip"),
        ("ANNOTATE_TRACE", "a.json.br", "gzip"),
        ("ANNOTATE_TRACE", "a.jsonl", "does not write that format"),
        ("ANNOTATE_TRACE", "a.tsv", "does not write that format"),
        ("ANNOTATE_TRACE", "10", "./10"),
        ("ANNOTATE_TRACE", "500M", "./500M"),
        ("ANNOTATE_TRACE", "&1", "redirection"),
        ("ANNOTATE_TRACE", ">(gzip > a.gz)", "redirection"),
        ("ANNOTATE_TRACE", "out/$USER/a.pftrace", "%q{VAR}"),
        ("ANNOTATE_TRACE", "a.$$.pftrace", "%q{VAR}"),
        ("ANNOTATE_TRACE", "a-$(date).pftrace", "%q{VAR}"),
        ("ANNOTATE_TRACE", "a.json.zst.%p", "compress"),
        ("ANNOTATE_TRACE", "a.csv", "ANNOTATE_SUMMARY"),
        ("ANNOTATE_TRACE", "-", "/dev/stdout"),
        ("ANNOTATE_TRACE", "stderr", "/dev/stdout"),
        ("ANNOTATE_TRACE", "perfetto", "./perfetto"),
        ("ANNOTATE_TRACE", "\"a.pftrace", "quote"),
        ("ANNOTATE_TRACE", "a.pftrace # for now", "comment"),
        ("ANNOTATE_TRACE", "~bob/a.pftrace", "~/"),
        ("ANNOTATE_TRACE", "$HOME/a.pftrace", "%q{VAR}"),
        ("ANNOTATE_TRACE", "a-${RANK}.pftrace", "%q{VAR}"),
        ("ANNOTATE_SUMMARY", "2", "stderr"),
        ("ANNOTATE_SUMMARY", "csv", "app.csv"),
        ("ANNOTATE_SUMMARY", "10", "./10"),
        ("ANNOTATE_SUMMARY", "0.5", "./0.5"),
        ("ANNOTATE_SUMMARY", "5s", "./5s"),
        ("ANNOTATE_SUMMARY", "&1", "/dev/stdout"),
        ("ANNOTATE_SUMMARY", "2>&1", "redirection"),
        ("ANNOTATE_SUMMARY", "a-$RANK.csv", "%q{VAR}"),
        ("ANNOTATE_SUMMARY", "a.jsonl", ".csv, .json or .txt"),
        ("ANNOTATE_SUMMARY", "a.tsv", ".csv, .json or .txt"),
        ("ANNOTATE_SUMMARY", "a.json.br", "compress"),
        ("ANNOTATE_SUMMARY", "a.gz", "compress"),
        ("ANNOTATE_SUMMARY", "a.pftrace", "ANNOTATE_TRACE"),
        ("ANNOTATE_SUMMARY", "a.csv.gz", "compress"),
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

    let (run, scratch) = record_to("a.pftrace.xz");
    let error = run.quiet().stdout;
    assert!(error.starts_with("InvalidInput: a.pftrace.xz: ") && error.contains("compress"));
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
