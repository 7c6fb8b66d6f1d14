//! Very many ranges, threads and names: none is lost, and memory stays bounded.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::thread;
use std::time::Duration;

use annotate_tests::{Outcome, Program, Summary};

use crate::case::{Case, OPTIMISED_RECORDER, assert_counts, numbers, optimised};

cases! {
    perfetto: many_threads_lose_nothing, short_threads_lose_nothing, distinct_names_all_arrive,
        a_slow_pipe_loses_nothing;
}

cases! {
    only with "needs an optimised build: run scripts/real-tools": ten_million_ranges_on_64_threads,
        a_hundred_thousand_threads, ten_million_distinct_names;
}

fn many_threads_lose_nothing(case: &Case) {
    case.scenario("many-threads 64 64000").run().quiet();
    let trace = case.trace();
    assert_counts(
        &trace,
        &[("volume:outer", 32_000), ("volume:inner", 32_000)],
    );
    assert_eq!(trace.threads.len(), 64);
}

fn short_threads_lose_nothing(case: &Case) {
    case.scenario("short-threads 2000").run().quiet();
    assert_counts(
        &case.trace(),
        &[("volume:outer", 2000), ("volume:inner", 2000)],
    );
}

fn distinct_names_all_arrive(case: &Case) {
    case.scenario("distinct-names 30000").run().quiet();
    let trace = case.trace();
    assert_eq!(trace.slices.len(), 30_000);
    for (number, slice) in trace.slices.iter().enumerate() {
        assert_eq!(slice.name, format!("name {number}"));
    }
}

fn a_slow_pipe_loses_nothing(case: &Case) {
    through_slow_pipe(case, case.scenario("many-threads 2 40000"));
    let trace = case.trace_named("read");
    assert_counts(
        &trace,
        &[("volume:outer", 20_000), ("volume:inner", 20_000)],
    );
}

/// Makes `app` a pipe, whose reader starts late, takes its time, and writes `read`.
fn through_slow_pipe(case: &Case, program: Program) -> Outcome {
    let (pipe, copy) = (case.make_pipe(), case.path("read"));
    let reader = thread::spawn(move || {
        thread::sleep(Duration::from_millis(200));
        let (mut pipe, mut copy) = (File::open(pipe).unwrap(), File::create(copy).unwrap());
        let mut block = vec![0; 1 << 16];
        while let size @ 1.. = pipe.read(&mut block).unwrap() {
            copy.write_all(&block[..size]).unwrap();
            thread::sleep(Duration::from_micros(500));
        }
    });
    let run = run_past_1_gib(program).quiet();
    reader.join().unwrap();
    fs::remove_file(case.path("app")).unwrap();
    run
}

#[test]
fn protobuf_takes_at_most_30_bytes_a_range() {
    let case = Case::new("pftrace", false);
    case.scenario("many-threads 4 100000").run().quiet();
    let bytes = fs::metadata(case.path("app")).unwrap().len();
    assert!((2_000_000..=3_000_000).contains(&bytes), "{bytes}");
}

fn at_full_size(words: &str) -> Program {
    let program = Program::new(&*OPTIMISED_RECORDER).args(words.split(' '));
    program.timeout(Duration::from_secs(600))
}

/// Leaves out the line that a trace gets at that size.
fn run_past_1_gib(program: Program) -> Outcome {
    let mut outcome = program.run();
    let lines = outcome.stderr.split_inclusive('\n');
    outcome.stderr = lines
        .filter(|line| !line.contains("has passed 1 GiB"))
        .collect();
    outcome
}

fn peak_kib(run: &Outcome) -> i64 {
    numbers(&run.stdout)[0]
}

#[track_caller]
fn assert_bounded(plain: &Outcome, recording: &Outcome) {
    let [plain, recording] = [plain, recording].map(peak_kib);
    println!("peak memory: {plain} KiB plain, {recording} KiB recording");
    assert!(recording - plain < 64 * 1024);
}

/// Counts the slices at each depth, and removes the file.
#[track_caller]
fn assert_depths(case: &Case, stem: &str, expected: &[usize]) {
    let reader = Program::new(optimised("count-slices")).arg(case.path(stem));
    let counts = reader.timeout(Duration::from_secs(600)).run().stdout;
    fs::remove_file(case.path(stem)).unwrap();
    assert_eq!(counts.trim(), format!("{expected:?}"));
}

fn assert_whole_and_bounded(case: &Case, words: &str, pairs: usize) {
    let plain = at_full_size(words).run();
    let program = case.traced(at_full_size(words));
    let recording = run_past_1_gib(program.env("ANNOTATE_SUMMARY", "app.csv")).quiet();
    assert_bounded(&plain, &recording);
    assert_depths(case, "app", &[pairs; 2]);
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_eq!(summary.calls() as usize, 2 * pairs);

    assert_bounded(
        &plain,
        &through_slow_pipe(case, case.traced(at_full_size(words))),
    );
    assert_depths(case, "read", &[pairs; 2]);
}

fn ten_million_ranges_on_64_threads(case: &Case) {
    assert_whole_and_bounded(case, "many-threads 64 10000000", 5_000_000);
}

fn a_hundred_thousand_threads(case: &Case) {
    assert_whole_and_bounded(case, "short-threads 100000", 100_000);
}

fn ten_million_distinct_names(case: &Case) {
    let program = |names: u32| at_full_size(&format!("distinct-names {names}"));
    let [fewer, all] = [1_000_000, 10_000_000].map(|names| {
        let program = case.traced(program(names));
        let run = run_past_1_gib(program.env("ANNOTATE_SUMMARY", "app.csv"));
        run.one_message(&["rows"])
    });
    assert_bounded(&program(10_000_000).run(), &all);
    // Less than a byte for each further name.
    assert!(peak_kib(&all) - peak_kib(&fewer) < 8 * 1024);
    assert_depths(case, "app", &[10_000_000]);
}
