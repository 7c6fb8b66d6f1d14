//! `diff`, and how it judges noise.

use crate::folder::Folder;
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

/// One run, in which each name has calls of these lengths.
fn run(names: &[(&str, Vec<u64>)], pid: u32) -> Vec<u8> {
    let (mut timeline, mut now) = (Timeline::of("app", pid), 0);
    for (name, lengths) in names {
        for length in lengths {
            timeline.call(0, name, now, now + length);
            now += length;
        }
    }
    timeline.bytes("pftrace")
}

fn old_and_new(old: &[(&str, Vec<u64>)], new: &[(&str, Vec<u64>)]) -> Folder {
    let folder = Folder::with("old", run(old, 1));
    folder.write("new", run(new, 2));
    folder
}

#[test]
fn each_verdict() {
    let steady = |length| vec![length; 100];
    let folder = old_and_new(
        &[
            ("up", steady(MS)),
            ("down", steady(MS)),
            ("level", steady(MS)),
            ("lost", steady(MS)),
        ],
        &[
            ("up", steady(3 * MS / 2)),
            ("down", steady(MS / 2)),
            ("level", vec![MS + MS / 20; 300]),
            ("io:lost", steady(MS)),
        ],
    );
    let expected = "\
domain,name,old_calls,new_calls,old_mean_ns,new_mean_ns,change,verdict
app,up,100,100,1000000,1500000,0.5,slower
app,down,100,100,1000000,500000,-0.5,faster
io,lost,0,100,,1000000,,new
app,lost,100,0,1000000,,,gone
app,level,100,300,1000000,1050000,0.05,same
";
    assert_eq!(folder.answer("diff old new --format csv"), expected);
    let answer = folder.answer("diff old new");
    assert!(
        answer.starts_with(
            "1 slower, 1 faster, 1 new, 1 gone, 1 same. up is slower per call: +50%.\n"
        ),
        "{answer}"
    );

    let status = |flags: &str| {
        folder
            .command(&format!("diff old new {flags}"))
            .run_unchecked()
            .status
            .code()
    };
    let flags = [
        "--fail-above 10%",
        "--fail-above 49",
        "--fail-above 51%",
        "--fail-above 1% --domains io",
        "--fail-above 0.1",
    ];
    assert_eq!(flags.map(status), [1, 1, 0, 2, 2].map(Some));
}

#[test]
fn one_run_each_is_judged_by_its_calls() {
    let with_stall = [vec![10_000; 99], vec![30 * MS]].concat();
    let scattered = |scale: u64| Vec::from_iter((1..=20).map(|n| n * n * scale));
    let folder = old_and_new(
        &[
            ("stall", vec![10_000; 100]),
            ("once", vec![MS]),
            ("scattered", scattered(100_000)),
            ("short", vec![1000; 100]),
        ],
        &[
            ("stall", with_stall),
            ("once", vec![3 * MS]),
            ("scattered", scattered(130_000)),
            ("short", vec![1200; 100]),
        ],
    );
    let mut rows = folder.rows("diff old new", "name,verdict");
    rows.sort();
    assert_eq!(
        rows,
        ["once|same", "scattered|same", "short|slower", "stall|same"]
    );
}

#[test]
fn several_runs_each_are_judged_by_how_they_differ() {
    let folder = Folder::new();
    for (number, wobble) in (0..).zip([100, 140, 80, 120, 60]) {
        let side = |steady: u64, noisy: u64| {
            [
                ("steady", vec![steady + wobble; 50]),
                ("noisy", vec![noisy * wobble; 50]),
            ]
        };
        folder.write(&format!("old/{number}"), run(&side(MS, 10_000), 1 + number));
        folder.write(
            &format!("new/{number}"),
            run(&side(MS + MS * 7 / 100, 13_000), 11 + number),
        );
    }
    assert_eq!(
        folder.rows("diff old new", "name,old_calls,verdict"),
        ["steady|250|slower", "noisy|250|same"]
    );
    assert!(
        folder
            .answer("diff old new")
            .ends_with("The noise is measured, from 5 and 5 runs.\n")
    );
}

#[test]
fn the_ranks_of_one_job_are_one_run() {
    let folder = Folder::new();
    for (side, length) in [("old", MS), ("new", MS + MS * 7 / 100)] {
        for rank in 0..4 {
            let mut timeline = Timeline::of_rank(rank);
            (0..50).for_each(|at| _ = timeline.call(0, "step", at * length, (at + 1) * length));
            folder.write(&format!("{side}/{rank}"), timeline.bytes("json"));
        }
    }
    assert_eq!(
        folder.rows("diff old new", "old_calls,verdict"),
        ["200|same"]
    );
}

#[test]
fn the_cause_comes_before_its_callers() {
    let folder = Folder::new();
    for (name, length) in [("old", MS), ("new", 2 * MS)] {
        let mut timeline = Timeline::new();
        for start in (0..50).map(|at| at * 10 * MS) {
            timeline.call(0, "caller", start, start + length + length / 100);
            timeline.call(0, "cause", start, start + length);
        }
        folder.write(name, timeline.bytes("pftrace"));
    }
    assert_eq!(
        folder.rows("diff old new", "name,verdict"),
        ["cause|slower", "caller|slower"]
    );
}

#[test]
fn a_summary_compares_with_a_trace() {
    let folder = old_and_new(
        &[("a\u{1b}b", vec![MS; 100])],
        &[("a\u{1b}b", vec![2 * MS; 100])],
    );
    folder.write("old.csv", folder.answer("report old --format csv"));
    assert_eq!(
        folder.rows("diff old.csv new", "name,change,verdict"),
        ["a␛b|1.0|slower"]
    );
}

#[test]
fn a_gate_does_not_pass_in_silence_what_it_cannot_judge() {
    let folder = old_and_new(&[("once", vec![MS])], &[("once", vec![3 * MS])]);
    folder
        .run("diff old new --fail-above 10%")
        .one_message(&["once: twice as slow or more, but within the noise"]);
    folder.refuses(
        "diff old new --fail-above 10% --domains typo",
        &["nothing to judge"],
    );
}
