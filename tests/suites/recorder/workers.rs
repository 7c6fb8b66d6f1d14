//! A worker that runs no exit handlers leaves its ranges all the same.

use std::io::Write;

use annotate_tests::trace::{Ending, Trace};
use annotate_tests::{Outcome, Summary, wait_until};

use crate::case::{Case, assert_counts, leading_ticks, numbers};
use crate::processes::{assert_traces, plugin_copies, sibling};

cases! {
    ours: any_kind_of_event_may_be_the_last, a_library_may_be_loaded_after_the_fork,
        python_may_spawn_a_worker;
    perfetto: every_task_is_in_the_trace_and_the_summary;
}

fn trace_of(case: &Case, worker: u32) -> Trace {
    case.read(&case.path(sibling(worker)), Ending::Cut)
}

fn summary_of(case: &Case, worker: u32) -> Summary {
    Summary::read(case.scratch.join(sibling(worker) + ".csv"))
}

/// With no trace.
fn summarize(words: &str, target: &str) -> Outcome {
    let case = Case::new("json", false);
    let program = case.scenario(words).env_remove("ANNOTATE_TRACE");
    program.env("ANNOTATE_SUMMARY", target).run()
}

fn every_task_is_in_the_trace_and_the_summary(case: &Case) {
    for case in [case, &case.compressed()] {
        let program = case.scenario("workers").env("ANNOTATE_SUMMARY", "app.csv");
        let workers: [u32; 4] = numbers(&program.run().quiet().stdout).try_into().unwrap();
        for worker in workers {
            let trace = trace_of(case, worker);
            let counts = ["task", "part"].map(|name| trace.named(name).count());
            assert_eq!(counts, [10, 10]);
            assert!(trace.slices.iter().all(|slice| !slice.unfinished));
            assert_eq!(summary_of(case, worker).only("task").calls, 10);
        }
        assert_eq!(case.trace().names(), ["parent"]);
    }
}

fn any_kind_of_event_may_be_the_last(case: &Case) {
    let workers: Vec<u32> = numbers(&case.scenario("worker-of-each-ending").run().quiet().stdout);
    // The last worker ends inside its first range. Its file at least tells that it was cut short.
    assert_traces(case, workers.iter().copied().map(sibling));
    for (worker, name) in workers.into_iter().zip(["mark", "start/end", "by hand"]) {
        assert!(!trace_of(case, worker).only(name).unfinished);
    }
}

/// As Python loads an NVTX tool, at its first call. Neither worker may replace the other's trace.
fn a_library_may_be_loaded_after_the_fork(case: &Case) {
    let [plugin, ..] = plugin_copies(case.scratch.path());
    let program = case.scenario("workers-that-load").arg(plugin);
    let program = program.env_remove("ANNOTATE_TRACE").arg("ANNOTATE_TRACE");
    let run = program.arg(case.file("app")).run().quiet();
    let workers: [u32; 2] = numbers(&run.stdout).try_into().unwrap();
    for trace in workers.map(|worker| trace_of(case, worker)) {
        assert_counts(&trace, &[("plugin:plugin_work", 1), ("plugin:item", 100)]);
    }
}

/// Python starts such a worker with this argument. Its parent may come to the path later.
fn python_may_spawn_a_worker(case: &Case) {
    let worker = || case.scenario("tasks --multiprocessing-fork");
    let pid = worker().run().quiet().pid;
    assert_eq!(case.scratch.names(), [case.file(sibling(pid))]);
    assert_eq!(trace_of(case, pid).named("task").count(), 10);

    let rank = worker().env("ANNOTATE_TRACE", case.file("%q{RANK}"));
    rank.env("RANK", "3").run().quiet();
    let trace = case.read(&case.path("3"), Ending::Cut);
    assert_eq!(trace.named("task").count(), 10);
}

#[test]
fn the_parent_prints_the_table_of_each_worker_that_did_not() {
    let run = summarize("workers", "1");
    let rows = (run.stderr.lines()).map(|line| Vec::from_iter(line.split_whitespace()));
    let tasks = rows.filter(|row| row.get(1) == Some(&"task"));
    assert_eq!(Vec::from_iter(tasks.map(|row| row[2])), ["10"; 4], "{run}");
    assert_eq!(run.stderr.matches("so far").count(), 3, "{run}");
}

#[test]
fn a_summary_that_nobody_can_write_is_not_lost_in_silence() {
    summarize("workers", "/dev/null").one_message(&["3 have yet to", "regular file"]);

    let case = Case::new("json", false);
    let [plugin, ..] = plugin_copies(case.scratch.path());
    let program = case.scenario("workers-that-load").arg(plugin);
    let program = program.env_remove("ANNOTATE_TRACE");
    let run = program.args(["ANNOTATE_SUMMARY", "1"]).run();
    assert_eq!(run.stderr.matches("regular file").count(), 2, "{run}");

    summarize("tasks --multiprocessing-fork", "1").one_message(&["this worker", "regular file"]);
}

#[test]
fn the_room_of_a_table_that_was_printed_is_used_again() {
    // The memory holds about 70 such tables.
    let run = summarize("many-workers 100", "1");
    assert!(run.stderr.contains(" last 99 "), "{run}");
}

#[test]
fn no_wait_falls_inside_a_start_end_range() {
    let case = Case::new("pftrace", false);
    let run = case.scenario("serving-worker").run().quiet();
    let [waits, worker] = numbers(&run.stdout).try_into().unwrap();
    assert!(waits < 10, "{waits}");
    assert_eq!(trace_of(&case, worker).named("task").count(), 50);
}

#[test]
fn a_worker_says_that_the_file_at_the_path_is_of_an_earlier_run() {
    let case = Case::new("json", false);
    case.scenario("tasks").run().quiet();
    let worker = case.scenario("tasks --multiprocessing-fork");
    worker.run().one_message(&["app.json", "an earlier run"]);
}

#[test]
fn a_hot_worker_seldom_waits_and_loses_at_most_its_buffer() {
    const TICKS: usize = 200_000;
    // It has 256 KiB, of which a range with a payload takes 40 bytes. As much again may be in the writer.
    const BUFFERED: usize = 2 * (256 << 10) / 40;
    let case = Case::new("pftrace", false);
    let run = case.scenario(&format!("hot-worker {TICKS}")).run().quiet();
    let [waits, worker] = numbers(&run.stdout).try_into().unwrap();
    assert!((waits as usize) < TICKS / 20, "{waits}");
    let ticks = leading_ticks(&trace_of(&case, worker));
    assert!(ticks >= TICKS - BUFFERED, "{ticks}");
}

/// A table has no regular saves, so only the save of a summary that has changed can bring these.
#[test]
fn a_worker_that_is_ended_while_idle_inside_a_range_leaves_its_ranges() {
    let case = Case::new("pftrace", false);
    let program = case.scenario("idle-worker").env("ANNOTATE_SUMMARY", "1");
    let mut running = program.spawn();
    let worker: u32 = running.read_line().parse().unwrap();
    // The writer saves the summary before it looks for the mark, which comes a round later.
    for name in ["tick", "later"] {
        let has_it = || trace_of(&case, worker).named(name).count() > 0;
        wait_until(name, || case.path(sibling(worker)).exists() && has_it());
        writeln!(running.stdin()).unwrap();
    }
    // SAFETY: it only sends a signal.
    unsafe { libc::kill(worker as i32, libc::SIGTERM) };
    let run = running.wait();
    assert_eq!(leading_ticks(&trace_of(&case, worker)), 3);
    assert!(run.stderr.contains(" tick "), "{run}");
}
