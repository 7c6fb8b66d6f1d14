//! `diff`: its verdicts, its forms and its gate.

mod noise;
mod runs;
mod unfinished;

use serde_json::json;

use crate::folder::Folder;
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

/// One run, in which each name has calls of these lengths. Runs of higher numbers come later.
fn run(names: &[(&str, Vec<u64>)], number: u32) -> Vec<u8> {
    let (mut timeline, mut now) = (Timeline::of("app", number).hours_later(number.into()), 0);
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

/// The summary of a run whose rows have a name, a number of calls, and one length for them all.
fn summary(rows: impl IntoIterator<Item = (impl AsRef<str>, u64, u64)>) -> String {
    let rows = rows.into_iter().map(|(name, calls, each)| {
        let (name, total) = (name.as_ref(), calls * each);
        format!("app,{name},app,1,{calls},{total},{total},{each},{each},{each},{each}\n")
    });
    "domain,name,module,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns\n".to_owned()
        + &String::from_iter(rows)
}

/// Runs of one row `work`, with this many calls of this many microseconds in each.
fn runs_of(old: &[(u64, u64)], new: &[(u64, u64)]) -> Folder {
    let folder = Folder::new();
    for (side, runs) in [("old", old), ("new", new)] {
        for (number, &(calls, micros)) in runs.iter().enumerate() {
            let rows = summary([("work", calls, 1000 * micros)]);
            folder.write(&format!("{side}/{number}.csv"), rows);
        }
    }
    folder
}

fn status(folder: &Folder, flags: &str) -> i32 {
    let command = folder.command(&format!("diff old new {flags}"));
    command.run_unchecked().status.code().unwrap()
}

fn headline(folder: &Folder, flags: &str) -> String {
    let answer = folder.json(&format!("diff old new {flags}"));
    answer["headline"].as_str().unwrap().to_owned()
}

fn with_each_verdict() -> Folder {
    let steady = |length| vec![length; 100];
    old_and_new(
        &[
            ("up", steady(MS)),
            ("down", steady(MS)),
            ("level", steady(MS)),
            ("once", vec![10 * MS]),
            ("lost", steady(MS)),
        ],
        &[
            ("up", steady(3 * MS / 2)),
            ("down", steady(MS / 2)),
            ("level", steady(MS + MS / 20)),
            ("once", vec![15 * MS]),
            ("io:lost", steady(MS / 10)),
        ],
    )
}

#[test]
fn each_verdict() {
    let folder = with_each_verdict();
    let expected = "\
domain,name,old_calls,new_calls,old_mean_ns,new_mean_ns,change,verdict,module,metric,old_value,new_value,noise
app,up,100,100,1000000,1500000,0.5,slower,app,mean,1000000,1500000,0.1
app,down,100,100,1000000,500000,-0.5,faster,app,mean,1000000,500000,0.1
app,once,1,1,10000000,15000000,0.5,inconclusive,app,mean,10000000,15000000,1.0
io,lost,0,100,,100000,,new,app,mean,,100000,
app,lost,100,0,1000000,,,gone,app,mean,1000000,,
app,level,100,100,1000000,1050000,0.05,same,app,mean,1000000,1050000,0.145
";
    assert_eq!(folder.answer("diff old new --format csv"), expected);
    let flags = [
        "--fail-above 10%",
        "--fail-above 49",
        "--fail-above 50%",
        "--fail-above 1% --domains io",
        "--strict --domains io",
        "--fail-above 0.1",
    ];
    assert_eq!(flags.map(|it| status(&folder, it)), [1, 1, 0, 2, 2, 2]);
}

#[test]
fn json_holds_all_that_the_table_says() {
    let folder = with_each_verdict();
    let (table, answer) = (folder.answer("diff old new"), folder.json("diff old new"));
    let expected = "1 slower, 1 faster, 1 inconclusive, 1 new, 1 gone, 1 same. up is slower per call: +50%. \
        once is at +50% per call, within noise of 100%; 3 or more runs on each side would measure the noise. \
        lost is gone, with 24% of the self time.";
    assert_eq!(table.lines().next().unwrap(), expected);
    assert_eq!(answer["headline"], expected);
    assert_eq!(answer["method"], table.lines().last().unwrap());
    let members = ["old_runs", "new_runs", "metrics", "threshold", "failed"];
    assert_eq!(
        json!(members.map(|it| &answer[it])),
        json!([1, 1, ["mean", "total"], 0.1, false])
    );
    let members = ["value_change", "noise_is_measured", "remedy"];
    assert_eq!(
        json!(members.map(|it| &answer["rows"][2][it])),
        json!([
            0.5,
            false,
            "3 or more runs on each side would measure the noise"
        ])
    );
    assert_eq!(answer["rows"][4]["self_share"], 0.2439);
}

#[test]
fn the_worse_of_the_mean_and_the_total_decides() {
    for (old, new, expected) in [
        (
            (10, 2000),
            (200, 2000),
            "slower|total|20000000|400000000|0.0",
        ),
        (
            (20, 10_000),
            (1000, 1000),
            "slower|total|200000000|1000000000|-0.9",
        ),
        (
            (1000, 1000),
            (20, 10_000),
            "slower|mean|1000000|10000000|9.0",
        ),
        ((5, 10), (500, 10), "slower|total|50000|5000000|0.0"),
        ((200, 2000), (10, 2000), "same|mean|2000000|2000000|0.0"),
        (
            (100, 2000),
            (200, 1000),
            "same|total|200000000|200000000|-0.5",
        ),
    ] {
        for runs in [1, 5] {
            let folder = runs_of(&vec![old; runs], &vec![new; runs]);
            let rows = folder.rows("diff old new", "verdict,metric,old_value,new_value,change");
            assert_eq!(rows, [expected], "{runs}");
            let is_slower = expected.starts_with("slower");
            assert_eq!(status(&folder, "--fail-above 10%"), i32::from(is_slower));
        }
    }
    assert_eq!(
        headline(&runs_of(&[(200, 2000)], &[(10, 2000)]), ""),
        "1 same. work is faster in total: -95%, and the same per call."
    );
}

#[test]
fn a_metric_is_judged_alone() {
    let tail = [vec![MS; 1900], vec![9 * MS; 100]].concat();
    let folder = old_and_new(&[("work", vec![MS; 1000])], &[("work", tail)]);
    let judged = |metric| {
        let words = format!("diff old new --metric {metric}");
        folder.rows(&words, "metric,verdict,change").concat()
    };
    assert_eq!(
        ["mean", "total", "calls", "p50", "p99"].map(judged),
        [
            "mean|slower|0.4",
            "total|slower|0.4",
            "calls|slower|0.4",
            "p50|same|0.4",
            "p99|slower|0.4"
        ]
    );
    assert_eq!(
        headline(&folder, "--metric calls"),
        "1 slower. work has more calls: +100%."
    );
    let one_more = runs_of(&[(100, 1000); 3], &[(101, 1000); 3]);
    assert_eq!(status(&one_more, "--metric calls --fail-above 0%"), 1);
}

#[test]
fn the_cause_comes_before_its_callers() {
    for (calls, length) in [(1, 2 * MS), (2, MS)] {
        let folder = Folder::new();
        for (name, calls, length) in [("old", 1, MS), ("new", calls, length)] {
            let mut timeline = Timeline::new();
            for start in (0..50).map(|at| at * 10 * MS) {
                timeline.call(0, "caller", start, start + calls * length + length / 100);
                for start in (0..calls).map(|call| start + call * length) {
                    timeline.call(0, "cause", start, start + length);
                }
            }
            folder.write(name, timeline.bytes("pftrace"));
        }
        assert_eq!(
            folder.rows("diff old new", "name,verdict"),
            ["cause|slower", "caller|slower"]
        );
    }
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
fn modules_keep_namesakes_apart_and_a_function_may_move() {
    let folder = Folder::new();
    for (side, home, config, tokens) in [("old", "a", MS, 1000), ("new", "b", 5 * MS, 1000)] {
        let mut timeline = Timeline::new();
        for (thread, module, name, calls, length) in [
            (0, "config", "parse", 50, config),
            (1, "token", "parse", tokens, 50),
            (2, home, "load", 50, MS),
        ] {
            for start in (0..calls).map(|call| call * length) {
                (timeline.in_module(module)).call(thread, name, start, start + length);
            }
        }
        folder.write(side, timeline.bytes("pftrace"));
    }
    let mut rows = folder.rows("diff old new", "module,name,verdict");
    rows.sort();
    assert_eq!(
        rows,
        ["b|load|same", "config|parse|slower", "token|parse|same"]
    );
    assert!(headline(&folder, "").ends_with("parse in config is slower per call: +400%."));
}

#[test]
fn numbered_steps_are_one_row() {
    let steps = |names: [&'static str; 3], length| names.map(|name| (name, vec![length]));
    let folder = old_and_new(
        &steps(["Step#5", "Step#6", "Step#7"], 100 * MS),
        &steps(["Step#8", "Step#9", "Step#10"], 200 * MS),
    );
    assert_eq!(
        folder.rows("diff old new", "name,new_calls,verdict"),
        ["Step|3|slower"]
    );
}

#[test]
fn a_gate_tells_what_it_lets_pass_and_a_strict_one_fails() {
    let kept = ("kept", vec![MS; 100]);
    let once = |length| ("once", vec![length]);
    for (old, new, name, why) in [
        (once(MS), once(3 * MS), "once", "inconclusive: once"),
        (
            ("before", vec![MS]),
            ("renamed", vec![20 * MS]),
            "renamed",
            "new or gone, with over 5.0% of the self time: renamed",
        ),
    ] {
        let folder = old_and_new(&[kept.clone(), old], &[kept.clone(), new]);
        (folder.run("diff old new --fail-above 10%"))
            .one_message(&["would fail with --strict", name]);
        for flags in ["--strict", "--strict --fail-above 10%"] {
            let outcome = folder.command(&format!("diff old new {flags}"));
            let outcome = outcome.run_unchecked().one_message(&[why]);
            assert_eq!(outcome.status.code(), Some(1));
        }
        folder.refuses(
            "diff old new --fail-above 10% --domains typo",
            &["nothing to judge"],
        );
    }
    let small = old_and_new(&[("kept", vec![MS; 100])], &[kept, once(MS)]);
    assert!(!small.answer("diff old new --strict").contains("is new"));
}

#[test]
fn a_number_is_part_of_a_name_that_is_called_again_and_again() {
    let shards = |slow: u64| {
        [
            ("query #0", vec![10 * MS; 30]),
            ("query #1", vec![slow * MS; 30]),
        ]
    };
    let rows = old_and_new(&shards(10), &shards(20)).rows("diff old new", "name,verdict");
    assert_eq!(rows, ["query #1|slower", "query #0|same"]);
}

#[test]
fn another_tools_runs_in_a_container_are_not_one_process() {
    let folder = Folder::new();
    for (side, runs) in [("old", 3), ("new", 5)] {
        for run in 0..runs {
            let start = 1_700_000_000_000_000_u64 + run * 600_000_000;
            let step =
                json!({"ph": "X", "name": "step", "pid": 7, "tid": 1, "ts": start, "dur": 100_000});
            folder.write(&format!("{side}/{run}.json"), json!([step]).to_string());
        }
    }
    let answer = folder.answer("diff old new --fail-above 10%");
    assert!(
        answer.starts_with("1 same") && answer.contains("3 and 5 runs"),
        "{answer}"
    );
}

#[test]
fn the_summaries_of_a_ranks_workers_are_no_further_runs() {
    let folder = Folder::new();
    for (side, first_pid) in [("old", 100), ("new", 200)] {
        let names = ["step", "load", "load"].repeat(3);
        for (pid, name) in (first_pid..).zip(names) {
            let row = json!({"domain": "d", "name": name, "module": "", "line": 0, "calls": 1, "total_ns": 9, "self_ns": 9, "mean_ns": 9, "p50_ns": 9, "p99_ns": 9, "max_ns": 9});
            let summary = json!({"process": "python (rank 0 on node)", "pid": pid, "final": true, "rows": [row]});
            folder.write(&format!("{side}/{pid}.json"), summary.to_string());
        }
    }
    let answer = folder.run("diff old new").stdout;
    assert!(answer.contains("3 and 3 runs"), "{answer}");
}
