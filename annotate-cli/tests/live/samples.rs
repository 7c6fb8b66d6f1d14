//! `--sample` and `stacks -p`, on a release build with no frame pointers, and with no more rights than a user has.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::trace::query;
use annotate_tests::{Build, Program, Running, own_core, sleep, wait_until};

use crate::folder::Folder;
use crate::host::{ANNOTATE, Host, assert_has, text};

const MS: f64 = 1e6;
const LINE_TABLES: &str = "profile.release.package.watched.debug='line-tables-only'";

static SAMPLED: LazyLock<PathBuf> =
    LazyLock::new(|| Build::package("watched").args(["--release"]).bin("sampled"));

/// To the kernel, a root with no capabilities is a user like any other.
fn as_user(program: &str, words: &str) -> Program {
    // SAFETY: it only reads the id.
    let program = match unsafe { libc::geteuid() } {
        0 => Program::tool("setpriv").args(["--bounding-set=-all", program]),
        _ => Program::new(program),
    };
    program.args(words.split(' '))
}

fn annotate(folder: &Folder, words: &str) -> Program {
    as_user(ANNOTATE, words).current_dir(folder.path())
}

fn run(folder: &Folder, output: &str, scenario: &str) -> Program {
    annotate(folder, &format!("run --sample -o {output} --"))
        .arg(&*SAMPLED)
        .args(scenario.split(' '))
}

/// The sum of a column, in the rows of a range whose function begins so.
fn sum(folder: &Folder, source: &str, (range, function): (&str, &str), column: &str) -> f64 {
    let rows = folder.rows(
        &format!("report --samples {source}"),
        &format!("name,function,{column}"),
    );
    let rows = rows
        .iter()
        .filter(|it| it.starts_with(&format!("{range}|{function}")));
    rows.map(|it| it.rsplit('|').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

#[track_caller]
fn assert_three_to_one(folder: &Folder, source: &str) {
    let samples = |range, function| sum(folder, source, (range, function), "samples");
    let [first, second] = [
        ("heavy", "sampled::first_caller"),
        ("light", "sampled::second_caller"),
    ]
    .map(|it| samples(it.0, it.1));
    let all = first + second;
    let error = (0.75 * 0.25 / all).sqrt();
    assert!(
        all > 100.0 && (first / all - 0.75).abs() < 4.0 * error,
        "{first} and {second}"
    );
    assert_eq!(
        [
            samples("heavy", "sampled::second_caller"),
            samples("light", "sampled::first_caller")
        ],
        [0.0; 2]
    );
    assert!(sum(folder, source, ("heavy", "sampled::leaf"), "leaf_samples") > 0.95 * first);
    assert_eq!(
        samples("heavy", "sampled::work") + samples("heavy", "sampled::main"),
        0.0
    );
}

#[test]
#[ignore = "needs perf events, and Perfetto: run scripts/real-tools"]
fn two_callers_of_one_leaf_lie_under_their_own_ranges_in_every_format() {
    let folder = Folder::new();
    let outcome = run(&folder, "a.pftrace", "callers 200 2").run();
    assert_has(
        &outcome.stderr,
        &["is sampled::leaf, inside heavy", "no debug information"],
    );
    assert_three_to_one(&folder, "a.pftrace");
    folder.run("convert a.pftrace -o b.json");
    folder.run("convert b.json -o c.pftrace --lanes thread");
    let csv = |source| {
        folder
            .run(&format!("report --samples {source} --format csv"))
            .stdout
    };
    assert_eq!(
        [csv("b.json"), csv("c.pftrace")],
        [csv("a.pftrace"), csv("a.pftrace")]
    );
    let leaves = sum(&folder, "a.pftrace", ("heavy", "sampled::leaf"), "samples")
        + sum(&folder, "a.pftrace", ("light", "sampled::leaf"), "samples");
    let [slices] = query(
        folder.join("a.pftrace"),
        ["select id from slice where name = 'sampled::leaf'"],
    );
    assert!(
        (0.0..5.0).contains(&(slices.len() as f64 - leaves)),
        "{} of {leaves}",
        slices.len()
    );
}

#[test]
#[ignore = "needs perf events"]
fn waits_the_kernel_and_a_loaded_library_each_have_their_row() {
    let folder = Folder::new();
    run(&folder, "a.pftrace", "tour 5").run();
    let nanos = |range, function| sum(&folder, "a.pftrace", (range, function), "time_ns");
    let summary = folder.rows("report a.pftrace --sort name", "total_ns,cpu_ns");
    let [kernel, library, waits] = [0, 1, 2]
        .map(|at| Vec::from_iter(summary[at].split('|').map(|it| it.parse::<f64>().unwrap())));
    for (found, expected) in [
        (nanos("waits", "sampled::nap"), waits[0]),
        (nanos("in_kernel", "(in the kernel"), kernel[1]),
        (
            sum(
                &folder,
                "a.pftrace",
                ("in_loaded_library", "sampled::in_loaded_library"),
                "own_ns",
            ),
            library[1],
        ),
    ] {
        assert!(
            (found / expected - 1.0).abs() < 0.25,
            "{found} for {expected}"
        );
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_function_whose_name_begins_with_a_bracket_is_no_remark() {
    let outcome = run(&Folder::new(), "a.pftrace", "anonymous").run();
    assert_has(
        &outcome.stderr,
        &["% is (anonymous namespace)::spin(), outside"],
    );
}

#[test]
#[ignore = "needs perf events"]
fn children_exec_and_programs_without_ranges_are_followed() {
    let folder = Folder::new();
    let script = "ANNOTATE_RUN= \"$0\" callers 100 1; exec \"$0\" callers 200 1";
    annotate(&folder, "run --sample -o a.pftrace -- sh -c")
        .args([script, text(&SAMPLED)])
        .run();
    assert_three_to_one(&folder, "a.pftrace");
    assert!(
        sum(
            &folder,
            "a.pftrace",
            ("(no range)", "sampled::heavy"),
            "samples"
        ) > 20.0
    );
}

#[test]
#[ignore = "needs perf events"]
fn record_follows_the_threads_that_start_later() {
    let (folder, host) = (Folder::new(), Host::start(as_user(text(&SAMPLED), "serve")));
    let outcome = annotate(
        &folder,
        &format!("record --sample -d 2s -o a.json -p {}", host.pid()),
    )
    .run();
    assert!(!outcome.stderr.contains("its children"), "{outcome}");
    assert_three_to_one(&folder, "a.json");
    host.end();
}

/// Waits until it has had so much more CPU time.
fn let_run(host: &Host, centiseconds: u64) {
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", host.pid())).unwrap();
        stat.split(' ').nth(13).unwrap().parse::<u64>().unwrap()
    };
    let enough = ticks() + centiseconds;
    wait_until("it has run", || ticks() >= enough);
}

/// It returns once the sampler's thread has started, which is after its events are on.
fn record(folder: &Folder, host: &Host) -> Running {
    let words = format!("record --sample -o a.pftrace -p {}", host.pid());
    let tool = annotate(folder, &words).spawn();
    wait_until("it samples", || {
        let threads = fs::read_dir(format!("/proc/{}/task", tool.id())).unwrap();
        let names = threads.flat_map(|it| fs::read_to_string(it.unwrap().path().join("comm")));
        names.into_iter().any(|it| it == "sampler\n")
    });
    tool
}

#[test]
#[ignore = "needs perf events"]
fn record_follows_an_exec_by_a_later_thread_and_leaves_its_ranges_behind() {
    for attach in ["0", "1"] {
        let program = as_user(text(&SAMPLED), "exec-later").env("ANNOTATE_ATTACH", attach);
        let (folder, mut host) = (Folder::new(), Host::start(program));
        let tool = record(&folder, &host);
        if attach == "1" {
            tool.wait_for_message("recording process");
        }
        host.say("go");
        assert_eq!(host.0.read_line(), "ready");
        tool.signal(libc::SIGINT);
        let outcome = tool.wait();
        assert_eq!(
            outcome.stderr.contains("any ranges after its exec"),
            attach == "1"
        );
        let [inside, outside] = ["waits", "(no range)"]
            .map(|it| sum(&folder, "a.pftrace", (it, "(anonymous"), "samples"));
        assert!(inside == 0.0 && outside > 20.0, "{outcome}");
        host.end();
    }
}

#[test]
#[ignore = "needs perf events"]
fn record_says_that_it_does_not_hear_the_ranges_of_children() {
    let (folder, mut host) = (
        Folder::new(),
        Host::start(as_user(text(&SAMPLED), "parent")),
    );
    let tool = record(&folder, &host);
    tool.wait_for_message("recording process");
    host.say("go");
    assert_eq!(host.0.read_line(), "ready");
    let_run(&host, 50);
    host.end();
    let note = "any ranges of its children (sampled ";
    assert_has(&tool.wait().stderr, &[note]);

    let idle = Host::start(as_user(text(&SAMPLED), "supervisor"));
    let words = format!("record --sample -d 2s -p {}", idle.pid());
    assert_has(&annotate(&folder, &words).run().stderr, &[note]);
    idle.end();
}

/// For a test that stops the command. After 2 s of that, an attached process would end the recording.
fn unattached(program: Program) -> Host {
    Host::start(program.env("ANNOTATE_ATTACH", "0"))
}

#[test]
#[ignore = "needs perf events"]
fn a_full_ring_invents_no_time_in_the_kernel_and_keeps_the_waits_before_it() {
    let (folder, mut host) = (
        Folder::new(),
        unattached(as_user(text(&SAMPLED), "crowd 10")),
    );
    let tool = record(&folder, &host);
    // A wait from before the attach counts once its stack has been read, for which the command takes 5% of a core.
    sleep(5000);
    host.say("go");
    assert_eq!(host.0.read_line(), "ready");
    for (centiseconds, signal) in [(30, libc::SIGSTOP), (100, libc::SIGINT)] {
        let_run(&host, centiseconds);
        tool.signal(signal);
    }
    tool.signal(libc::SIGCONT);
    assert_has(&tool.wait().stderr, &["for which there was no room"]);
    let nanos = |function| sum(&folder, "a.pftrace", ("(no range)", function), "own_ns");
    let in_kernel = nanos("(in the kernel");
    assert!(in_kernel < 100.0 * MS, "{in_kernel}");
    let waits = nanos("sampled::nap") + nanos("(waits too");
    assert!(waits > 10.0 * 4000.0 * MS, "{waits}");
    host.end();
}

#[test]
#[ignore = "needs perf events"]
fn a_child_that_starts_while_the_ring_is_full_is_found() {
    let program = as_user(text(&SAMPLED), "parent").on_core(own_core());
    let (folder, mut host) = (Folder::new(), unattached(program));
    let tool = record(&folder, &host);
    tool.signal(libc::SIGSTOP);
    let_run(&host, 100);
    host.say("go");
    assert_eq!(host.0.read_line(), "ready");
    tool.signal(libc::SIGCONT);
    let_run(&host, 200);
    tool.signal(libc::SIGINT);
    assert_has(&tool.wait().stderr, &["for which there was no room"]);
    assert!(
        sum(
            &folder,
            "a.pftrace",
            ("(no range)", "sampled::a_then_b"),
            "own_ns"
        ) > 0.0
    );
    host.end();
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs perf events, and gcc"]
fn stacks_skip_no_caller_and_have_none_that_has_returned() {
    let folder = Folder::with("frames.c", include_str!("frames.c"));
    for flags in ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"] {
        let compiler = Program::tool("gcc").args(flags.split(' ')).arg("frames.c");
        compiler.current_dir(folder.path()).run();
        annotate(&folder, "run --sample -o a.pftrace -- ./a.out").run();
        let samples = |function| sum(&folder, "a.pftrace", ("(no range)", function), "samples");
        let innermost = ["with_arguments", "aligned"].map(samples);
        assert!(innermost.iter().all(|&it| it > 0.0), "{flags}");
        let all = innermost.iter().sum();
        assert_eq!(
            ["stale", "caller", "shifted"].map(samples),
            [0.0, all, all],
            "{flags}"
        );
    }
}

#[test]
#[ignore = "needs perf events"]
fn threads_that_wait_for_a_core_at_an_attach_are_not_taken_for_blocked() {
    let folder = Folder::new();
    // Its threads must not starve the samplers of other tests.
    let host = as_user(
        "nice",
        &format!("-n 10 {} callers 1000000 32", text(&SAMPLED)),
    )
    .env("ANNOTATE_ATTACH", "0")
    .spawn();
    let threads = || {
        fs::read_dir(format!("/proc/{}/task", host.id()))
            .unwrap()
            .count()
    };
    wait_until("all run", || threads() == 33);
    annotate(
        &folder,
        &format!("record --sample -d 1s -o a.pftrace -p {}", host.id()),
    )
    .run();
    host.signal(libc::SIGKILL);
    host.wait();
    assert_eq!(
        sum(&folder, "a.pftrace", ("(no range)", "(waits too"), "own_ns"),
        0.0
    );
}

#[test]
#[ignore = "needs perf events"]
fn rivals_for_one_core_show_as_preempted() {
    let folder = Folder::new();
    let core = own_core();
    annotate(
        &folder,
        &format!(
            "run --sample -o a.pftrace -- taskset -c {core} {} callers 100 3",
            text(&SAMPLED)
        ),
    )
    .run();
    let [running, preempted] = ["sampled::heavy", "(waiting for a core)"]
        .map(|it| sum(&folder, "a.pftrace", ("heavy", it), "time_ns"));
    let [total, cpu] = ["total_ns", "cpu_ns"].map(|it| {
        folder.rows("report a.pftrace", it)[0]
            .parse::<f64>()
            .unwrap()
    });
    let errors = [running - cpu, preempted - (total - cpu)];
    assert!(
        preempted > 0.0 && errors.iter().all(|it| it.abs() < 0.1 * total),
        "{running} and {preempted}, of {cpu} and {total}"
    );
}

#[test]
#[ignore = "needs perf events"]
fn time_that_no_timer_sees_is_neither_dropped_nor_invented() {
    let folder = Folder::new();
    assert_has(
        &run(&folder, "a.pftrace", "brief").run().stderr,
        &["too brief to sample", "skews the samples"],
    );
    run(&folder, "a.pftrace", "exec").run();
    let in_kernel = sum(
        &folder,
        "a.pftrace",
        ("(no range)", "(in the kernel"),
        "time_ns",
    );
    assert!(in_kernel < 250.0 * MS, "{in_kernel}");
}

#[test]
#[ignore = "needs perf events"]
fn a_program_that_is_overwritten_loses_its_names_and_lends_none() {
    let folder = Folder::new();
    let script =
        "cp \"$0\" x; ./x callers 50 1; cp /bin/true x; ./x; cp \"$0\" y; ./y tour; touch y";
    let outcome = annotate(&folder, "run --sample -o a.pftrace -- sh -c")
        .args([script, text(&SAMPLED)])
        .run();
    assert_has(&outcome.stderr, &["overwrite it", "sampled::nap"]);
    assert!(sum(&folder, "a.pftrace", ("heavy", "x+0x"), "leaf_samples") > 10.0);
}

#[test]
#[ignore = "needs unshare"]
fn the_proc_of_another_pid_namespace_is_refused() {
    let command = Program::tool("unshare").args(["-rpf", ANNOTATE, "run", "--sample", "true"]);
    let outcome = command
        .run_unchecked()
        .one_message(&["another pid namespace"]);
    assert_eq!(outcome.status.code(), Some(2));
}

#[test]
fn without_perf_the_blocked_stacks_still_come_and_every_answer_shows_them() {
    let folder = Folder::new();
    let outcome = run(&folder, "a.pftrace", "tour 10")
        .refusing(libc::SYS_perf_event_open)
        .run();
    assert_eq!(
        outcome.stderr.matches("perf is refused").count(),
        1,
        "{outcome}"
    );
    let napped = |flags| {
        sum(
            &folder,
            &format!("a.pftrace {flags}"),
            ("waits", "sampled::nap"),
            "time_ns",
        )
    };
    assert!(napped("") > 2500.0 * MS, "{outcome}");
    assert!(napped("--where millis=3000") > 2.0 * napped("--where millis=300"));
    assert_eq!(
        napped("--where millis=3000") + napped("--where millis=300"),
        napped("")
    );
    assert_eq!(napped("--inside in_kernel"), 0.0);
    assert_eq!(napped("--threads main"), napped(""));
    let in_window = sum(
        &folder,
        "a.pftrace --from 2000ms --to 2003ms",
        ("waits", "sampled::"),
        "own_ns",
    );
    assert_eq!(in_window, 3.0 * MS);
    assert_has(
        &folder.run("slowest waits a.pftrace -n 1").stdout,
        &["The samples in (itself)", "sampled::nap", "nanosleep"],
    );
    for (output, part) in [
        ("a.folded", "waits;(itself);sampled::waits;sampled::nap;"),
        ("a.html", "sampled::nap"),
        ("a.svg", "sampled::nap"),
    ] {
        folder.run(&format!("convert a.pftrace -o {output}"));
        assert_has(&folder.read(output), &[part]);
    }
    let rows = folder.rows("diff a.pftrace a.pftrace --samples", "name,verdict");
    assert!(
        rows.contains(&"waits > sampled::nap (blocked)|same".to_owned()),
        "{rows:?}"
    );
}

/// The innermost function of the program's in each blocked thread, once all `count` are blocked.
fn blocked_in(folder: &Folder, host: &Host, count: usize) -> Vec<serde_json::Value> {
    let mut frames = Vec::new();
    wait_until("all threads are blocked", || {
        let answer = annotate(folder, &format!("stacks --format json -p {}", host.pid()))
            .run()
            .stdout;
        let answer: serde_json::Value = serde_json::from_str(&answer).unwrap();
        let own = answer["blocked"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|thread| {
                let mut frames = thread["frames"].as_array().unwrap().iter();
                frames
                    .rfind(|it| it["function"].as_str().unwrap().starts_with("sampled"))
                    .cloned()
            });
        frames = own.collect();
        frames.len() == count
    });
    frames
}

#[test]
fn stacks_names_both_sides_of_a_deadlock_with_nothing_set() {
    let (folder, host) = (
        Folder::new(),
        Host::start(as_user(text(&SAMPLED), "deadlock 50")),
    );
    let frames = blocked_in(&folder, &host, 53);
    let count = |name: &str| frames.iter().filter(|it| it["function"] == name).count();
    assert_eq!(
        ["sampled::a_then_b", "sampled::b_then_a", "sampled::nap"].map(count),
        [1, 1, 50]
    );
    let switches = || {
        let threads = fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap();
        let statuses =
            threads.map(|it| fs::read_to_string(it.unwrap().path().join("status")).unwrap());
        Vec::from_iter(statuses.map(|it| it.split_once("voluntary_ctxt").unwrap().1.to_owned()))
    };
    let before = switches();
    let outcome = annotate(&folder, &format!("stacks -p {}", host.pid())).run();
    assert_has(
        &outcome.stdout,
        &[
            "Blocked now: 53 threads",
            "1 thread in futex",
            "on sampled::LOCKS",
            "50 threads in clock_nanosleep",
            "on pipe:",
        ],
    );
    assert_eq!(switches(), before, "no thread was stopped or woken");
    host.end();
}

#[test]
fn names_are_the_best_that_a_file_has_even_once_it_is_deleted() {
    let folder = Folder::new();
    let with_lines = Build::package("watched")
        .args(["--release", "--config", LINE_TABLES])
        .bin("sampled");
    let copy = folder.join("sampled");
    Program::tool("cp").args([&with_lines, &copy]).run();
    let host = Host::start(as_user(text(&copy), "deadlock 0"));
    fs::remove_file(&copy).unwrap();
    let frames = blocked_in(&folder, &host, 3);
    let side = frames
        .iter()
        .find(|it| it["function"] == "sampled::a_then_b")
        .unwrap();
    let source = include_str!("../../../tests/watched/src/bin/sampled.rs");
    let line = source
        .lines()
        .nth(side["line"].as_u64().unwrap() as usize - 1)
        .unwrap();
    assert_has(line, &["LOCKS[1].lock()"]);
    host.end();

    Program::tool("strip")
        .args([text(&SAMPLED), "-o", text(&copy)])
        .run();
    let host = Host::start(as_user(text(&copy), "deadlock 0"));
    blocked_in(&folder, &host, 3);
    let outcome = annotate(&folder, &format!("stacks -p {}", host.pid())).run();
    assert!(
        outcome.stdout.contains("sampled+0x") && outcome.stderr.contains("no symbols"),
        "{outcome}"
    );
    host.end();
}
