//! The recorder takes from its host neither the last memory nor a processor that is spoken for.

use annotate_tests::trace::Ending;
use annotate_tests::{Program, Summary};

use crate::case::{Case, assert_counts, leading_ticks, numbers, scenario};
use crate::failure::run_unharmed;

cases! {
    ours: a_trace_that_runs_out_of_memory, a_recording_after_one_that_ran_out_of_memory,
        ended_threads_give_their_buffers_back, the_threads_are_scheduled_as_at_load,
        a_refused_thread_is_not_asked_for_again, threads_may_be_forbidden_after_the_first_range;
}

/// What the buffers of 500 threads take, less those that are kept.
const BUFFERS_KIB: u64 = (500 - 16) * 256;

fn a_trace_that_runs_out_of_memory(case: &Case) {
    let run = run_unharmed(case.scenario("short-of-memory open-ranges"));
    run.one_message(&[&case.file("app"), "out of memory"]);
    let trace = case.read(&case.path("app"), Ending::Cut);
    assert!(trace.only("first").end.is_some() && trace.slices.len() > 1000);
}

#[test]
fn a_summary_that_runs_out_of_memory() {
    for how in ["open-ranges", "named-ranges", "rows"] {
        let program = scenario("short-of-memory").arg(how);
        run_unharmed(program.env("ANNOTATE_SUMMARY", "1"))
            .one_message(&["summary", "out of memory"]);
    }
}

fn a_recording_after_one_that_ran_out_of_memory(case: &Case) {
    let program = scenario("recordings-short-of-memory").arg(case.path("app"));
    assert_eq!(program.run().quiet().stdout, "OutOfMemory\n100\n");
    let trace = case.trace();
    assert_eq!((leading_ticks(&trace), trace.slices.len()), (100, 100));
    assert_eq!(trace.thread_of(&trace.slices[0]), "main");
}

/// Returns the KiB that were given back, and the peak.
fn burst(program: Program) -> [u64; 2] {
    numbers(&program.run().quiet().stdout).try_into().unwrap()
}

fn ended_threads_give_their_buffers_back(case: &Case) {
    let [given_back, _] = burst(case.scenario("burst-of-threads 0 500"));
    assert!(given_back >= BUFFERS_KIB, "{given_back} KiB");
    let trace = case.trace();
    assert_counts(
        &trace,
        &[("default:late", 1000), ("default:outlasting", 1000)],
    );
    assert_eq!(trace.threads.len(), 1000);
}

#[test]
fn threads_that_outlive_a_recording_give_their_buffers_back() {
    let run = scenario("threads-outlive-recording 500").run().quiet();
    assert!(numbers::<u64>(&run.stdout)[0] >= BUFFERS_KIB, "{run}");
}

#[test]
fn memory_is_not_threads_times_rows() {
    let case = Case::new("pftrace", false);
    let [few, many] = [10, 9000].map(|rows| {
        let program = case.scenario(&format!("burst-of-threads {rows} 1000"));
        // Else glibc keeps some of what each save frees, and a slow machine makes more saves.
        let program = program.env("MALLOC_MMAP_THRESHOLD_", "131072");
        burst(program.env("ANNOTATE_SUMMARY", "app.csv"))[1]
    });
    // Four bytes for each thread and row would be 35 MiB. Saving the summary copies its rows.
    assert!(many < few + 16 * 1024, "{few} KiB, then {many}");
    assert_eq!(
        Summary::read(case.scratch.join("app.csv"))
            .only("late")
            .calls,
        2000
    );
}

fn the_threads_are_scheduled_as_at_load(case: &Case) {
    let run = case
        .scenario("pinned")
        .env("ANNOTATE_SUMMARY", "app.csv")
        .run()
        .quiet();
    let [at_load, program, ref library @ ..] = Vec::from_iter(run.stdout.lines())[..] else {
        panic!("{run}");
    };
    assert!(
        program.ends_with(&format!("policy {}", libc::SCHED_BATCH)) && program != at_load,
        "{run}"
    );
    assert_eq!(library, [at_load; 2]);
}

fn a_refused_thread_is_not_asked_for_again(case: &Case) {
    let program = Program::new(env!("CARGO_BIN_EXE_refused-threads")).arg("100000");
    let run = case
        .traced(program)
        .run()
        .one_message(&["cannot start", "not permitted"]);
    let [requests, seconds] = numbers::<u64>(&run.stdout).try_into().unwrap();
    assert!((1..=seconds + 1).contains(&requests), "{run}");
}

fn threads_may_be_forbidden_after_the_first_range(case: &Case) {
    let program = case.scenario("no-new-threads");
    program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    assert_eq!(case.trace().slices.len(), 100_001);
    assert_eq!(Summary::read(case.scratch.join("app.csv")).calls(), 100_001);
}
