//! After a `fork` or an `exec`, each side has a trace with only its own events.

use annotate_tests::Summary;
use annotate_tests::trace::{Ending, Trace};

use crate::case::{Case, assert_counts, leading_ticks, numbers, payload, scenario};
use crate::failure::run_unharmed;
use crate::processes::{assert_traces, sibling};

cases! {
    ours: a_compressed_trace_survives_an_exec;
}

cases! {
    ours: a_child_may_begin_on_many_threads, a_child_hears_nothing_from_before_the_fork,
        a_child_needs_no_lock_on_the_environment, a_child_continues_a_recording,
        an_exec_keeps_the_earlier_trace;
    perfetto: forks_beside_busy_threads_each_get_a_whole_file;
}

fn forks_beside_busy_threads_each_get_a_whole_file(case: &Case) {
    let run = case.scenario("forks 200").run().quiet();
    let mut children: Vec<u32> = numbers(&run.stdout);
    let ticks = children.pop().unwrap() as usize;
    assert_traces(case, children.iter().copied().map(sibling));
    assert_counts(
        &case.trace(),
        &[("default:fork", 200), ("default:tick", ticks)],
    );

    for (number, &pid) in children.iter().enumerate() {
        let trace = match number % 100 {
            0 => case.trace_named(sibling(pid)),
            _ => Trace::read(case.path(sibling(pid))),
        };
        assert_eq!(trace.names(), ["child"]);
        let child = &trace.slices[0];
        assert_eq!((child.pid, child.tid, child.depth), (pid, Some(pid), 0));
        assert_eq!(payload(child), number);
    }
}

fn a_child_may_begin_on_many_threads(case: &Case) {
    let run = case.scenario("fork-into-threads 50").run().quiet();
    for child in numbers(&run.stdout) {
        assert_counts(&case.trace_named(sibling(child)), &[("default:tick", 4)]);
    }
}

fn a_child_needs_no_lock_on_the_environment(case: &Case) {
    let program = case.scenario("fork-beside-set-var").env("RANK", "3");
    let run = program.env("ANNOTATE_SUMMARY", "app.txt").run().quiet();
    for child in numbers(&run.stdout) {
        assert_eq!(leading_ticks(&case.trace_named(sibling(child))), 1);
        let table = case.scratch.read(sibling(child) + ".txt");
        assert!(table.contains("rank 3"), "{table}");
    }
}

fn a_child_hears_nothing_from_before_the_fork(case: &Case) {
    let run = case.scenario("fork-family").run().quiet();
    let [_silent, grandchild, child] = numbers(&run.stdout).try_into().unwrap();
    assert_traces(case, [child, grandchild].map(sibling));
    for (stem, names) in [
        ("app".to_owned(), &["guard", "range", "push"][..]),
        (sibling(child), &["child"]),
        (sibling(grandchild), &["grandchild"]),
    ] {
        let trace = case.trace_named(stem);
        assert_eq!(trace.names(), names);
        assert!(trace.slices.iter().all(|slice| !slice.unfinished));
    }
}

#[test]
fn a_child_has_a_summary_of_its_own() {
    let case = Case::new("csv", false);
    let program = case.scenario("fork-family").env_remove("ANNOTATE_TRACE");
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let child = Summary::read(case.path(sibling(numbers(&run.stdout)[2])));
    assert_eq!((child.calls(), child.only("child").calls), (1, 1));
    assert_eq!(Summary::read(case.path("app")).calls(), 3);
}

#[test]
fn a_child_does_not_follow_a_descriptor_to_a_file_of_its_own() {
    let case = Case::new("json", false);
    for variable in ["ANNOTATE_TRACE", "ANNOTATE_SUMMARY"] {
        for path in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"] {
            let program = scenario("fork-and-redirect").current_dir(case.scratch.path());
            let run = program.env(variable, path).run();
            assert_eq!(case.scratch.read("host.txt"), "");
            run.one_message(&[path, "another file"]);
        }
    }
}

fn a_child_continues_a_recording(case: &Case) {
    let program = case.scenario("fork-recording").env_remove("ANNOTATE_TRACE");
    let child = numbers(&program.arg(case.file("app")).run().quiet().stdout)[0];
    assert_traces(case, [sibling(child)]);
    assert_eq!(case.trace().names(), ["before", "parent"]);
    assert_eq!(case.trace_named(sibling(child)).names(), ["child"]);
}

fn an_exec_keeps_the_earlier_trace(case: &Case) {
    let pid = run_unharmed(case.scenario("exec-self")).quiet().pid;
    assert_eq!(
        case.read(&case.path("app"), Ending::Cut).names(),
        ["before"]
    );
    assert_eq!(leading_ticks(&case.trace_named(sibling(pid))), 3);
}

/// The program that the process becomes must know the file for its own, and leave it.
fn a_compressed_trace_survives_an_exec(case: &Case) {
    let case = case.compressed();
    let pid = case.scenario("ticks-then-exec").run().quiet().pid;
    assert_eq!(case.read(&case.path("app"), Ending::Cut).slices.len(), 5);
    assert_eq!(case.trace_named(format!("app.{pid}")).slices.len(), 3);
}
