//! CPU time, allocations and outcomes of real programs, by every way of recording.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::trace::query;
use annotate_tests::{Build, Program, Summary, command_line, sleep};

use crate::folder::{FORMATS, Folder};
use crate::host::{Host, assert_has, folder_in_memory, launcher, send, text};

const MS: i64 = 1_000_000;

static MEASURED: LazyLock<PathBuf> = LazyLock::new(|| Build::package("watched").bin("measured"));

fn measured(folder: &Folder, words: &str) -> Program {
    let program = Program::new(&*MEASURED).args(words.split(' '));
    program.current_dir(folder.path())
}

fn summary_of(folder: &Folder, source: &str) -> Summary {
    folder.write(
        "report.csv",
        folder.run(&format!("report {source} --format csv")).stdout,
    );
    Summary::read(folder.join("report.csv"))
}

/// What the scenario `tour` gives, however it was recorded.
#[track_caller]
fn assert_tour(summary: &Summary) {
    let allocations = |name| {
        summary
            .only(name)
            .allocations
            .zip(summary.only(name).allocated_bytes)
    };
    assert_eq!(
        [
            "sleeps",
            "child",
            "allocates",
            "task",
            "task (poll)",
            "opaque"
        ]
        .map(allocations),
        [
            Some((0, 0)),
            Some((3, 3000)),
            Some((5, 3400)),
            Some((3, 30)),
            Some((3, 30)),
            None
        ]
    );
    let failures = |name| (summary.only(name).panicked, summary.only(name).cancelled);
    let known = |panicked, cancelled| (Some(panicked), Some(cancelled));
    assert_eq!(
        ["fails", "cleans up", "catches", "task", "doomed", "opaque"].map(failures),
        [
            known(2, 0),
            known(0, 0),
            known(0, 0),
            known(0, 1),
            known(1, 0),
            (Some(0), None)
        ]
    );
    let (computes, sleeps) = (summary.only("computes"), summary.only("sleeps"));
    let is_near = |found: Option<i64>, expected: i64, wall: i64| {
        (found.unwrap() - expected).abs() <= wall / 20
    };
    assert!(
        is_near(computes.cpu_ns, 20 * MS, computes.total_ns),
        "{computes:?}"
    );
    assert!(is_near(sleeps.cpu_ns, 0, sleeps.total_ns), "{sleeps:?}");
    assert_eq!(
        computes.self_cpu_ns.unwrap(),
        computes.cpu_ns.unwrap() - sleeps.cpu_ns.unwrap()
    );
    let (task, polls) = (summary.only("task"), summary.only("task (poll)"));
    assert!(is_near(task.cpu_ns, 6 * MS, task.total_ns), "{task:?}");
    assert_eq!(
        (task.cpu_ns, summary.only("opaque").cpu_ns),
        (polls.cpu_ns, None)
    );
}

#[test]
fn the_summary_and_both_traces_agree_and_survive_conversions() {
    for (suffix, other) in FORMATS.into_iter().zip(FORMATS.into_iter().rev()) {
        let folder = Folder::new();
        let program = measured(&folder, "tour").env("ANNOTATE_SUMMARY", "own.csv");
        program
            .env("ANNOTATE_TRACE", format!("a.{suffix}"))
            .run()
            .quiet();
        let own = Summary::read(folder.join("own.csv"));
        assert_tour(&own);
        folder.answer(&format!("convert a.{suffix} -o b.{other}"));
        folder.answer(&format!("convert b.{other} -o c.{suffix} --lanes thread"));
        for source in [
            "own.csv",
            &format!("a.{suffix}"),
            &format!("b.{other}"),
            &format!("c.{suffix}"),
        ] {
            assert_eq!(summary_of(&folder, source).0, own.0, "{source}");
        }
    }
}

#[test]
fn a_trace_without_its_short_ranges_keeps_their_allocations_in_the_rest() {
    let folder = Folder::new();
    let program = measured(&folder, "tour").env("ANNOTATE_TRACE", "a.pftrace");
    program.env("ANNOTATE_MIN_DURATION", "1ms").run().quiet();
    assert_eq!(
        summary_of(&folder, "a.pftrace")
            .only("task")
            .allocated_bytes,
        Some(30)
    );
}

#[test]
fn run_has_them() {
    let folder = Folder::new();
    launcher(&folder, "-o a.pftrace")
        .args(command_line(&*MEASURED))
        .arg("tour")
        .run();
    assert_tour(&summary_of(&folder, "a.pftrace"));
}

#[test]
fn run_filters_by_outcome_with_no_file() {
    let folder = Folder::new();
    let program = launcher(&folder, "--outcome cancelled").args(command_line(&*MEASURED));
    let summary = program.arg("tour").run().stderr;
    assert!(
        summary.contains("task") && !summary.contains("computes"),
        "{summary}"
    );
}

#[test]
fn record_fires_on_each_panic_until_it_has_enough() {
    let folder = Folder::new();
    let mut host = Host::start(measured(&folder, "fail-on-demand"));
    let words = format!(
        "record --when fails=panicked --repeat 2 -o a.json.gz -p {}",
        host.pid()
    );
    let tool = folder.command(&words).spawn();
    for _ in (0..20).take_while(|_| !folder.join("a-2.json.gz").exists()) {
        host.say("");
        sleep(3000);
    }
    assert!(tool.wait().status.success());
    assert_eq!(folder.names(), ["a-1.json.gz", "a-2.json.gz"]);
    for name in folder.names() {
        assert!(summary_of(&folder, &name).only("fails").panicked > Some(0));
    }
}

#[test]
fn attaching_has_them() {
    let folder = Folder::new();
    let mut host = Host::start(measured(&folder, "tour-when-heard"));
    let tool = folder
        .command(&format!("record -o a.pftrace -p {}", host.pid()))
        .spawn();
    assert_eq!(host.0.read_line(), "done");
    send(tool.id(), libc::SIGINT);
    tool.wait();
    host.end();
    assert_tour(&summary_of(&folder, "a.pftrace"));
}

#[test]
fn a_flight_file_has_them_after_a_crash_also_for_a_range_that_it_has_lapped() {
    let (folder, memory) = (Folder::new(), folder_in_memory());
    let file = memory.path().join("a.flight");
    let program = measured(&folder, "crash").env("ANNOTATE_FLIGHT", "1M");
    program.env("ANNOTATE_FLIGHT_FILE", &file).run_unchecked();
    let summary = summary_of(&folder, text(&file));
    assert_tour(&summary);
    assert!(summary.only("filler").calls < 100_000);
    let main = summary.only("main");
    assert_eq!(main.self_cpu_ns, None);
    assert!(
        main.unfinished == 1 && main.allocated_bytes > Some(1 << 20),
        "{main:?}"
    );
    assert!(
        (30 * MS..main.total_ns - 80 * MS).contains(&main.cpu_ns.unwrap()),
        "{main:?}"
    );
}

// qemu-user refuses a seccomp filter.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_container_may_refuse_perf_and_even_the_clock() {
    let folder = Folder::new();
    let tour = || measured(&folder, "tour").env("ANNOTATE_SUMMARY", "own.csv");
    tour().refusing(libc::SYS_perf_event_open).run().quiet();
    assert_tour(&Summary::read(folder.join("own.csv")));

    tour().without_cpu_clock().run().quiet();
    let Summary(rows) = Summary::read(folder.join("own.csv"));
    assert!(
        rows.iter()
            .all(|it| it.cpu_ns.is_none() && it.self_cpu_ns.is_none())
    );
    assert_eq!(Summary(rows).only("allocates").allocations, Some(5));
}

#[test]
fn cpu_time_agrees_with_the_threads_own_clock_on_a_busy_machine_too() {
    let cores = std::thread::available_parallelism().unwrap().get();
    for rivals in [0, 2 * cores] {
        let folder = Folder::new();
        let program = measured(&folder, &format!("clocks {rivals}"));
        let printed = program.env("ANNOTATE_SUMMARY", "own.csv").run().stdout;
        let summary = Summary::read(folder.join("own.csv"));
        assert_eq!(printed.lines().count(), 6);
        for (name, cpu) in printed.lines().map(|it| it.split_once(',').unwrap()) {
            let (row, cpu) = (summary.only(name), cpu.parse::<i64>().unwrap());
            // Nothing is promised for shorter ranges.
            if row.mean_ns >= 200_000 {
                let error = (row.cpu_ns.unwrap() - cpu).abs();
                assert!(
                    error <= row.total_ns / 20,
                    "{cpu} with {rivals} rivals: {row:?}"
                );
            }
        }
    }
}

#[test]
fn slowest_finds_the_holder_of_a_lock() {
    let folder = Folder::new();
    measured(&folder, "lock")
        .env("ANNOTATE_TRACE", "a.pftrace")
        .run();
    let answer = folder.json("slowest read a.pftrace -n 1");
    let (part, took) = (
        &answer["rows"][0]["parts"][0],
        answer["rows"][0]["duration_ns"].as_u64(),
    );
    assert!(
        part["excess"]["waiting_ns"].as_u64() > took.map(|it| it * 9 / 10),
        "{answer}"
    );
    assert_eq!(part["meanwhile"][0]["path"], "refresh");
    assert_has(
        &folder.answer("slowest read a.pftrace -n 1"),
        &["refresh", "table=\"users\""],
    );
}

#[test]
fn diff_finds_more_cpu_time_among_waits_and_one_more_allocation() {
    let folder = Folder::new();
    for run in 0..3 {
        for (side, words) in [("old", "work 2000 100"), ("new", "work 2400 101")] {
            folder.write(&format!("{side}/{run}.csv"), "");
            measured(&folder, words)
                .env("ANNOTATE_SUMMARY", format!("{side}/{run}.csv"))
                .run();
        }
    }
    assert_eq!(
        folder.rows("diff old new --metric cpu", "verdict"),
        ["slower"]
    );
    let columns = "verdict,old_value,new_value";
    assert_eq!(
        folder.rows("diff old/0.csv new/0.csv --metric allocations", columns),
        ["slower|100|101"]
    );
    assert_eq!(
        folder.rows("diff old/0.csv old/1.csv --metric allocations", columns),
        ["same|100|100"]
    );
}

#[test]
#[ignore = "needs Perfetto's engine: run scripts/real-tools"]
fn perfetto_shows_cpu_time_as_a_slices_thread_duration() {
    for suffix in FORMATS {
        let (folder, name) = (Folder::new(), format!("a.{suffix}"));
        measured(&folder, "tour").env("ANNOTATE_TRACE", &name).run();
        let summary = summary_of(&folder, &name);
        let [rows] = query(folder.join(&name), ["select name, thread_dur from slice"]);
        let rows = rows
            .iter()
            .map(|it| (it["name"].as_str().unwrap(), it["thread_dur"].as_i64()));
        let shown: HashMap<_, _> = rows.collect();
        for name in ["computes", "sleeps"] {
            assert_eq!(shown[name], summary.only(name).cpu_ns, "{name} in {suffix}");
        }
    }
}
